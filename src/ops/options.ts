// The types of the operations' arguments and results.

import type { DeviceOption } from '../device/devices.js';
import type { ReadonlyTensor, Tensor } from '../tensor/tensor.js';
import type { DType, ScalarType } from '../types/dtypes.js';
import type { ReadonlyUVec, UVec } from '../vector/uvec.js';
import type { Lazy } from './lazy.js';

export type Source<T extends DType = ScalarType> = ReadonlyUVec<T> | ReadonlyTensor<T> | Lazy<T & ScalarType>;
export type Target<T extends DType = DType> = UVec<T> | Tensor<T>;
export type IndexType = 'uint32' | 'uint64';
export type FloatType = Extract<ScalarType, `${string}float${string}`>;
export type IntegerType = Exclude<ScalarType, FloatType>;

export interface OutOption<T extends DType> extends DeviceOption {
  /** Takes the result, and is returned, instead of a new vector. */
  out?: Target<T>;
}

export interface AxisOption {
  /** Work along this axis, and give tensors. A negative one counts from the end. Without it a tensor is taken as flat. */
  axis?: number;
}

export interface ReduceOptions<T extends DType> extends OutOption<T> {
  /** Reduce along this axis or these, and give a tensor. A negative one counts from the end. By default it is all of them. */
  axis?: number | readonly number[];
  /** The result is a tensor that keeps those axes, with a size of 1, so that it broadcasts against the source. */
  keepDims?: boolean;
}

export interface VarianceOptions extends ReduceOptions<'float64'> {
  /** The sum of squares is divided by the count minus this. It is 0 by default, and 1 for the variance of a sample. */
  ddof?: number;
}

export interface RescaleOptions<T extends DType> extends OutOption<T> {
  /** The last by default. */
  axis?: number | readonly number[];
}

export interface ScatterOptions extends DeviceOption, OutOfRangeOption {
  /** How a value is combined with the element that is there. Without this it replaces that. */
  reduce?: 'add' | 'min' | 'max';
}

export interface UniqueOptions extends DeviceOption, IndexOption {
  /** Also give each element's place among the values. */
  inverse?: boolean;
}

export interface SearchOptions extends OutOption<IndexType>, IndexOption {
  /** Whether a value goes before the elements that equal it, which is the default, or after them. */
  side?: 'left' | 'right';
}

export interface IndexOption {
  /** `'uint32'` by default. `'uint64'` is required from 2³² elements. */
  indexType?: IndexType;
}

export interface ScanOptions<T extends DType = ScalarType> extends OutOption<T | ScalarType>, AxisOption {
  /** The type of the sums. By default it is that of `out`, 64 bits for 8- and 16-bit integers, or else the source's. */
  dtype?: ScalarType;
  /** Each sum leaves its own element out. */
  exclusive?: boolean;
}

export interface SortOptions<T extends DType> extends OutOption<T>, AxisOption {
  descending?: boolean;
}

export interface TopKOptions<T extends DType> extends DeviceOption, AxisOption, IndexOption {
  /** True by default. */
  largest?: boolean;
  out?: { values?: Target<T>; indices?: Target<IndexType> };
}

export type ProductType = FloatType | 'int8' | 'uint8';

export interface MatmulOptions extends OutOption<ScalarType> {
  /** By default it is that of `out`, or else that of the operands, but `int32` for integers. */
  dtype?: ScalarType;
  /** It is added before the result is rounded, and broadcasts to the result's shape. */
  bias?: Source;
}

export interface NearestOptions extends DeviceOption, IndexOption {
  /** The default is `'l2'`, the squared distance. For the other two, larger is better. */
  metric?: 'l2' | 'dot' | 'cosine';
  /** Only the rows that it has, and where it is not 0, count. */
  mask?: Source;
  out?: { scores?: Target<'int32' | 'float32' | 'float64'>; indices?: Target<IndexType> };
}

export interface OutOfRangeOption {
  /** With `'skip'` the call does not wait, and such a row is gathered as zeros, or not scattered. */
  outOfRange?: 'error' | 'skip';
}

export type SumOf<T extends ScalarType> = T extends `int${string}`
  ? 'int64'
  : T extends `uint${string}`
    ? 'uint64'
    : 'float64';
export type ScanOf<T extends ScalarType, O> = O extends { dtype: infer D extends ScalarType }
  ? D
  : T extends `${string}int${8 | 16}`
    ? SumOf<T>
    : T;
export type IndexOf<O> = O extends { indexType: infer I extends IndexType } ? I : 'uint32';

/** The constraint of options `O`. TypeScript looks for unknown keys by itself only where a type is not inferred. */
export type Only<O, Known> = Known & { [Key in Exclude<keyof O, keyof Known | 'signal'>]?: undefined };

/** `out` if the options have it, else `New`. */
export type OutOr<O, New> = O extends { out: infer Out extends object } ? Out : New;

/** The result of an operation that works along `{ axis }`. */
export type AlongResult<T extends DType, O> = OutOr<O, O extends { axis: number } ? Tensor<T> : UVec<T>>;

export type Reduced<T extends DType, O> = OutOr<
  O,
  O extends { axis: number | readonly number[] } | { keepDims: true } ? Tensor<T> : UVec<T>
>;

/** The result of one that gives a tensor if one of its sources `S` is. */
export type LikeResult<T extends DType, S, O> = OutOr<
  O,
  [Extract<S, { shape: unknown }>] extends [never] ? UVec<T> : Tensor<T>
>;

type Named<O, Name extends string> = O extends { out: Record<Name, infer Out> } ? { out: Out } : Omit<O, 'out'>;

export interface TopK<T extends DType, O> {
  values: AlongResult<T, Named<O, 'values'>>;
  indices: AlongResult<IndexOf<O>, Named<O, 'indices'>>;
  /** Frees both parts, but for one that was given as `out`. */
  dispose(): void;
  [Symbol.dispose](): void;
}

export type ProductOf<T, O> = O extends { dtype: infer D extends ScalarType } ? D : T extends FloatType ? T : 'int32';

type ScoreOf<T, O> = T extends 'float64'
  ? T
  : T extends FloatType
    ? 'float32'
    : O extends { metric: infer M }
      ? M extends 'cosine'
        ? 'float32'
        : 'int32'
      : 'int32';

export interface Nearest<Q, O> {
  scores: LikeResult<ScoreOf<ElementOf<Q>, O>, Q, Named<O, 'scores'>>;
  indices: LikeResult<IndexOf<O>, Q, Named<O, 'indices'>>;
  /** Frees both parts, but for one that was given as `out`. */
  dispose(): void;
  [Symbol.dispose](): void;
}

export type Unique<S, O> = {
  values: UVec<ElementOf<S>>;
  counts: UVec<IndexOf<O>>;
  /** Frees all parts. */
  dispose(): void;
  [Symbol.dispose](): void;
} & (O extends { inverse: true } ? { inverse: LikeResult<IndexOf<O>, S, unknown> } : unknown);

export type ElementOf<S> = S extends { dtype: infer T extends DType } ? T : never;

/** The options that are particular to operations, before their values have been checked. */
export type OwnOptions = Partial<
  Record<
    | 'out'
    | 'dtype'
    | 'axis'
    | 'indexType'
    | 'exclusive'
    | 'descending'
    | 'largest'
    | 'outOfRange'
    | 'keepDims'
    | 'ddof'
    | 'reduce'
    | 'side'
    | 'inverse'
    | 'precision'
    | 'uses'
    | 'bias'
    | 'metric'
    | 'mask'
    | 'first',
    unknown
  >
>;
