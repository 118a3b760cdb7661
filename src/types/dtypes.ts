// The values and arrays of each element type, as TypeScript sees them.
import type { ArrayType, DType, PointerType, ScalarArrays, ScalarType, SpanType, StructType } from './descriptors.js';
import type { DevicePtr, DeviceSpan } from './pointers.js';

export type * from './descriptors.js';

export interface ReadonlyRecordArray<T extends DType = DType> extends Iterable<Value<T>> {
  readonly dtype: T;
  readonly length: number;
  readonly bytes: Readonly<Uint8Array>;
  /** A copy of the element. */
  get(index: number): Value<T>;
}

/** The host array of every element type that is no scalar. */
export interface RecordArray<T extends DType = DType> extends ReadonlyRecordArray<T> {
  readonly bytes: Uint8Array;
  /** Sets all of the element, or none of it if a member does not fit. */
  set(index: number, value: Input<T>): void;
}

/** The array that holds elements of type `T` on the host. */
export type HostArray<T extends DType> = T extends ScalarType ? ScalarArrays<ArrayBufferLike>[T] : RecordArray<T>;

/** The same under a read lease. */
export type ReadonlyHostArray<T extends DType> = T extends ScalarType
  ? Readonly<ScalarArrays<ArrayBufferLike>[T]>
  : ReadonlyRecordArray<T>;

/** A value of type `T`, as it is read. */
export type Value<T extends DType> = T extends 'int64' | 'uint64'
  ? bigint
  : T extends ScalarType
    ? number
    : T extends StructType<infer M>
      ? { -readonly [K in keyof M]: Value<M[K]> }
      : T extends ArrayType<infer Of>
        ? Value<Of>[]
        : T extends PointerType<infer To>
          ? DevicePtr<To>
          : T extends SpanType<infer Of>
            ? DeviceSpan<Of>
            : never;

/** What is accepted for a value of type `T`. */
export type Input<T extends DType> = T extends 'int64' | 'uint64'
  ? bigint | number
  : T extends StructType<infer M>
    ? { readonly [K in keyof M]: Input<M[K]> }
    : T extends ArrayType<infer Of>
      ? ArrayLike<Input<Of>>
      : Value<T>;

/** The element type that a typed array stands for. */
export type DTypeOf<A> = A extends Uint8ClampedArray
  ? 'uint8'
  : { [T in Exclude<ScalarType, 'float16' | 'bfloat16'>]: A extends HostArray<T> ? T : never }[Exclude<
      ScalarType,
      'float16' | 'bfloat16'
    >];
