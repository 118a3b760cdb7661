// Element types as TypeScript sees them.
import type { DevicePtr, DeviceSpan } from './pointers.js';

interface ScalarArrays<B extends ArrayBufferLike> {
  int8: Int8Array<B>;
  uint8: Uint8Array<B>;
  int16: Int16Array<B>;
  uint16: Uint16Array<B>;
  int32: Int32Array<B>;
  uint32: Uint32Array<B>;
  int64: BigInt64Array<B>;
  uint64: BigUint64Array<B>;
  float16: Uint16Array<B>;
  bfloat16: Uint16Array<B>;
  float32: Float32Array<B>;
  float64: Float64Array<B>;
}

export type ScalarType = keyof ScalarArrays<ArrayBufferLike>;
export type TypedArray = ScalarArrays<ArrayBufferLike>[ScalarType];

/** What the elements of a vector can be. */
export type DType = ScalarType;

export interface PointerType<T extends DType = DType> {
  readonly kind: 'pointer';
  readonly to: T;
}

export interface SpanType<T extends DType = DType> {
  readonly kind: 'span';
  readonly of: T;
}

/** What can be passed to a kernel by value. */
export type ValueType = DType | PointerType | SpanType;

/** The array that holds elements of type `T` on the host. */
export type HostArray<T extends DType> = ScalarArrays<ArrayBufferLike>[T];

/** A value of type `T`, as it is read. */
export type Value<T extends ValueType> = T extends 'int64' | 'uint64'
  ? bigint
  : T extends ScalarType
    ? number
    : T extends PointerType<infer To>
      ? DevicePtr<To>
      : T extends SpanType<infer Of>
        ? DeviceSpan<Of>
        : never;

/** What is accepted for a value of type `T`. */
export type Input<T extends ValueType> = T extends 'int64' | 'uint64' ? bigint | number : Value<T>;

/** The element type that a typed array stands for. */
export type DTypeOf<A> = A extends Uint8ClampedArray
  ? 'uint8'
  : { [T in Exclude<ScalarType, 'float16' | 'bfloat16'>]: A extends HostArray<T> ? T : never }[Exclude<
      ScalarType,
      'float16' | 'bfloat16'
    >];
