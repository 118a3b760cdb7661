// Making element types. Each can also be a member, and a kernel's argument by value.
import type { ArrayType, DType, Members, PointerType, SpanType, StructType } from './dtypes.js';
import { elementLayout } from './elements.js';

/** A record with C's layout. */
export function struct<const M extends Members>(members: M): StructType<M> {
  return elementLayout({ kind: 'struct', members }).dtype as StructType<M>;
}

/** `length` values in a row. */
export function array<T extends DType>(dtype: T, length: number): ArrayType<T> {
  return elementLayout({ kind: 'array', of: dtype, length }).dtype as ArrayType<T>;
}

/** A `DevicePtr` to `dtype`: 8 bytes. */
export function pointer<T extends DType>(dtype: T): PointerType<T> {
  return elementLayout({ kind: 'pointer', to: dtype }).dtype as PointerType<T>;
}

/** A `DeviceSpan` of `dtype`: 16 bytes. */
export function span<T extends DType>(dtype: T): SpanType<T> {
  return elementLayout({ kind: 'span', of: dtype }).dtype as SpanType<T>;
}
