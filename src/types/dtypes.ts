// Element types as TypeScript sees them.
import type { DevicePtr, DeviceSpan } from './pointers.js';
import type { ReadonlyRecordArray, RecordArray } from './record-array.js';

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

/** What the elements of a vector, the members of a struct and a kernel's arguments by value can be. */
export type DType = ScalarType | StructType | ArrayType | PointerType | SpanType;

interface Sized {
  readonly size: number;
  readonly alignment: number;
}

export interface Members {
  readonly [name: string]: DType;
}

export interface StructType<M extends Members = Members> extends Sized {
  readonly kind: 'struct';
  readonly members: M;
  readonly offsets: { readonly [K in keyof M]: number };
}

export interface ArrayType<T extends DType = DType> extends Sized {
  readonly kind: 'array';
  readonly of: T;
  readonly length: number;
}

export interface PointerType<T extends DType = DType> extends Sized {
  readonly kind: 'pointer';
  readonly to: T;
}

export interface SpanType<T extends DType = DType> extends Sized {
  readonly kind: 'span';
  readonly of: T;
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
