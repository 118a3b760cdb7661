// How an element type is named: a scalar by a string, and a record by plain data that describes it.

export interface ScalarArrays<B extends ArrayBufferLike> {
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
