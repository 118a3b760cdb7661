// `uvec/ops`: mapping, reducing, grouping, ranking, filtering, sorting, converting and multiplying matrices, where the data is.

import type { DType, ScalarType } from '../types/dtypes.js';
import type { AsyncWaitOptions, WaitOptions } from '../wait/steps.js';
import { call, callAsync } from './definition.js';
import { GATHER, SCATTER } from './indexed.js';
import { Lazy } from './lazy.js';
import { CONVERT, MAP } from './map.js';
import type { Inputs, LazyOptions, LazyResult, MapFunction, MapOptions, MapResult } from './map-types.js';
import { MATMUL } from './matmul.js';
import { NEAREST } from './nearest.js';
import type {
  AlongResult,
  ElementOf,
  FloatType,
  IndexOf,
  IndexOption,
  IndexType,
  IntegerType,
  LikeResult,
  MatmulOptions,
  Nearest,
  NearestOptions,
  Only,
  OutOfRangeOption,
  OutOption,
  ProductOf,
  ProductType,
  Reduced,
  ReduceOptions,
  RescaleOptions,
  ScanOf,
  ScanOptions,
  ScatterOptions,
  SearchOptions,
  SortOptions,
  Source,
  SumOf,
  Target,
  TopK,
  TopKOptions,
  Unique,
  UniqueOptions,
  VarianceOptions,
} from './options.js';
import { ARG_MAX, ARG_MIN, MAX, MEAN, MIN, NORMALIZE, SOFTMAX, SUM, VARIANCE } from './reduce.js';
import './rehearsal.js';
import { SCAN } from './scan.js';
import { SEARCH_SORTED } from './search-sorted.js';
import { NONZERO, SELECT } from './select.js';
import { ARG_SORT, SORT } from './sort.js';
import { TOP_K } from './top-k.js';
import { UNIQUE } from './unique.js';

export type { Lazy, LazyTensor } from './lazy.js';
export type { LazyOptions, MapOptions } from './map-types.js';
export type {
  IndexType,
  MatmulOptions,
  Nearest,
  NearestOptions,
  ReduceOptions,
  ScanOptions,
  ScatterOptions,
  SortOptions,
  Source,
  Target,
  TopK,
  TopKOptions,
  Unique,
} from './options.js';
export { scope } from './scope.js';

type None = Record<never, never>;

// Each signature below serves the blocking form of a function and its async form.
type Waits<IsAsync> = IsAsync extends true ? AsyncWaitOptions : WaitOptions;
type Gives<IsAsync, Result> = IsAsync extends true ? Promise<Result> : Result;

type Mapping<A> = <
  I extends Inputs,
  R extends number | bigint | boolean,
  const O extends Only<O, MapOptions & Waits<A>> = None,
>(
  inputs: I,
  fn: MapFunction<I, R>,
  options?: O,
) => Gives<A, MapResult<I, R, O>>;

/** Gives `fn` of each element. It is compiled as an `each` function is, and the inputs broadcast as in NumPy. */
export const map: Mapping<false> = (inputs, fn, options) => call(MAP, options, inputs, fn);
export const mapAsync: Mapping<true> = (inputs, fn, options) => callAsync(MAP, options, inputs, fn);

/** As `map`, but nothing is computed yet. An operation that takes it reads its inputs then. */
export function lazy<
  I extends Inputs,
  R extends number | bigint | boolean,
  const O extends Only<O, LazyOptions> = None,
>(inputs: I, fn: MapFunction<I, R>, options?: O): LazyResult<I, R, O> {
  return new Lazy(inputs, fn, options) as never;
}

type Convert<A> = <S extends Source, T extends ScalarType, const O extends Only<O, OutOption<T> & Waits<A>> = None>(
  source: S,
  dtype: T,
  options?: O,
) => Gives<A, LikeResult<T, S, O>>;

/** Floats round to the nearest, ties to even. To an integer type, values truncate and saturate, and NaN gives 0. */
export const convert: Convert<false> = (source, dtype, options) => call(CONVERT, options, source, dtype);
export const convertAsync: Convert<true> = (source, dtype, options) => callAsync(CONVERT, options, source, dtype);

type Sum<A> = <T extends ScalarType, const O extends Only<O, ReduceOptions<SumOf<T>> & Waits<A>> = None>(
  source: Source<T>,
  options?: O,
) => Gives<A, Reduced<SumOf<T>, O>>;

/** Integers add up exactly, modulo 2⁶⁴, and floats in `float64`. */
export const sum: Sum<false> = (source, options) => call(SUM, options, source);
export const sumAsync: Sum<true> = (source, options) => callAsync(SUM, options, source);

type Average<Own, A> = <const O extends Only<O, ReduceOptions<'float64'> & Partial<Own> & Waits<A>> = None>(
  source: Source,
  options?: O,
) => Gives<A, Reduced<'float64', O>>;

/** Of no elements it is NaN. */
export const mean: Average<None, false> = (source, options) => call(MEAN, options, source);
export const meanAsync: Average<None, true> = (source, options) => callAsync(MEAN, options, source);
/** A large offset of the elements does not spoil it. */
export const variance: Average<VarianceOptions, false> = (source, options) => call(VARIANCE, options, source);
export const varianceAsync: Average<VarianceOptions, true> = (source, options) => callAsync(VARIANCE, options, source);

type Rescale<A> = <
  S extends Source<FloatType>,
  const O extends Only<O, RescaleOptions<ElementOf<S>> & Waits<A>> = None,
>(
  source: S,
  options?: O,
) => Gives<A, LikeResult<ElementOf<S>, S, O>>;

/** Each element's exponential, divided by the sum of those along the axis. */
export const softmax: Rescale<false> = (source, options) => call(SOFTMAX, options, source);
export const softmaxAsync: Rescale<true> = (source, options) => callAsync(SOFTMAX, options, source);
/** Divides by the Euclidean norm along the axis. A row of zeros stays as it is. */
export const normalize: Rescale<false> = (source, options) => call(NORMALIZE, options, source);
export const normalizeAsync: Rescale<true> = (source, options) => callAsync(NORMALIZE, options, source);

type Extreme<A> = <T extends ScalarType, const O extends Only<O, ReduceOptions<T> & Waits<A>> = None>(
  source: Source<T>,
  options?: O,
) => Gives<A, Reduced<T, O>>;

/** NaN wins. */
export const min: Extreme<false> = (source, options) => call(MIN, options, source);
export const minAsync: Extreme<true> = (source, options) => callAsync(MIN, options, source);
/** NaN wins. */
export const max: Extreme<false> = (source, options) => call(MAX, options, source);
export const maxAsync: Extreme<true> = (source, options) => callAsync(MAX, options, source);

type ArgExtreme<A> = <const O extends Only<O, ReduceOptions<IndexType> & IndexOption & Waits<A>> = None>(
  source: Source,
  options?: O,
) => Gives<A, Reduced<IndexOf<O>, O>>;

/** NaN wins, and ties go to the lowest index. */
export const argMin: ArgExtreme<false> = (source, options) => call(ARG_MIN, options, source);
export const argMinAsync: ArgExtreme<true> = (source, options) => callAsync(ARG_MIN, options, source);
/** NaN wins, and ties go to the lowest index. */
export const argMax: ArgExtreme<false> = (source, options) => call(ARG_MAX, options, source);
export const argMaxAsync: ArgExtreme<true> = (source, options) => callAsync(ARG_MAX, options, source);

type Best<A> = <T extends ScalarType, const O extends Only<O, TopKOptions<T> & Waits<A>> = None>(
  source: Source<T>,
  k: number,
  options?: O,
) => Gives<A, TopK<T, O>>;

/** The best first, and ties by the lowest index. NaN is larger than any number. */
export const topK: Best<false> = (source, k, options) => call(TOP_K, options, source, k);
export const topKAsync: Best<true> = (source, k, options) => callAsync(TOP_K, options, source, k);

type Scan<A> = <T extends ScalarType, const O extends Only<O, ScanOptions<T> & Waits<A>> = None>(
  source: Source<T>,
  options?: O,
) => Gives<A, AlongResult<ScanOf<T, O>, O>>;

/** Running sums. Those of 8- and 16-bit integers have 64 bits. Wider integers keep their type, and wrap. */
export const scan: Scan<false> = (source, options) => call(SCAN, options, source);
export const scanAsync: Scan<true> = (source, options) => callAsync(SCAN, options, source);

type Sort<A> = <T extends ScalarType, const O extends Only<O, SortOptions<T> & Waits<A>> = None>(
  source: Source<T>,
  options?: O,
) => Gives<A, AlongResult<T, O>>;

/** Stable. NaN is larger than any number, and -0 equals 0. */
export const sort: Sort<false> = (source, options) => call(SORT, options, source);
export const sortAsync: Sort<true> = (source, options) => callAsync(SORT, options, source);

type ArgSort<A> = <const O extends Only<O, SortOptions<IndexType> & IndexOption & Waits<A>> = None>(
  source: Source,
  options?: O,
) => Gives<A, AlongResult<IndexOf<O>, O>>;

/** The indices that `sort` would take the elements from. */
export const argSort: ArgSort<false> = (source, options) => call(ARG_SORT, options, source);
export const argSortAsync: ArgSort<true> = (source, options) => callAsync(ARG_SORT, options, source);

type Select<A> = <S extends Source<DType>, const O extends Only<O, OutOption<ElementOf<S>> & Waits<A>> = None>(
  source: S,
  mask: Source,
  options?: O,
) => Gives<A, LikeResult<ElementOf<S>, S, O>>;

/** The elements, or a tensor's rows, whose mask is not 0. It waits to learn their number. */
export const select: Select<false> = (source, mask, options) => call(SELECT, options, source, mask);
export const selectAsync: Select<true> = (source, mask, options) => callAsync(SELECT, options, source, mask);

type Nonzero<A> = <const O extends Only<O, OutOption<IndexType> & IndexOption & Waits<A>> = None>(
  mask: Source,
  options?: O,
) => Gives<A, LikeResult<IndexOf<O>, never, O>>;

/** The indices at which the mask is not 0. It waits to learn their number. */
export const nonzero: Nonzero<false> = (mask, options) => call(NONZERO, options, mask);
export const nonzeroAsync: Nonzero<true> = (mask, options) => callAsync(NONZERO, options, mask);

type Gather<A> = <
  S extends Source<DType>,
  I extends Source<IntegerType>,
  const O extends Only<O, OutOption<ElementOf<S>> & OutOfRangeOption & Waits<A>> = None,
>(
  source: S,
  indices: I,
  options?: O,
) => Gives<A, LikeResult<ElementOf<S>, S | I, O>>;

/** The elements, or a tensor's rows, at the indices. It waits to check those. */
export const gather: Gather<false> = (source, indices, options) => call(GATHER, options, source, indices);
export const gatherAsync: Gather<true> = (source, indices, options) => callAsync(GATHER, options, source, indices);

type Scatter<A> = <T extends DType>(
  target: Target<T>,
  indices: Source<IntegerType>,
  source: Source<NoInfer<T>> | (T extends `${string}int64` ? number | bigint : T extends ScalarType ? number : never),
  options?: ScatterOptions & Waits<A>,
) => Gives<A, void>;

/** Sets the elements, or a tensor's rows, at the indices. Without `reduce`, the last of a repeated index wins. It waits to check them. */
export const scatter: Scatter<false> = (target, indices, source, options) =>
  call(SCATTER, options, target, indices, source);
export const scatterAsync: Scatter<true> = (target, indices, source, options) =>
  callAsync(SCATTER, options, target, indices, source);

type Distinct<A> = <S extends Source, const O extends Only<O, UniqueOptions & Waits<A>> = None>(
  source: S,
  options?: O,
) => Gives<A, Unique<S, O>>;

/** The distinct values in ascending order, with all NaNs as one, and how often each occurs. It waits to learn their number. */
export const unique: Distinct<false> = (source, options) => call(UNIQUE, options, source);
export const uniqueAsync: Distinct<true> = (source, options) => callAsync(UNIQUE, options, source);

type Search<A> = <S extends Source, const O extends Only<O, SearchOptions & Waits<A>> = None>(
  sorted: Source,
  values: S,
  options?: O,
) => Gives<A, LikeResult<IndexOf<O>, S, O>>;

/** For each value, the index at which it would have to be inserted into `sorted`, which is ascending. */
export const searchSorted: Search<false> = (sorted, values, options) => call(SEARCH_SORTED, options, sorted, values);
export const searchSortedAsync: Search<true> = (sorted, values, options) =>
  callAsync(SEARCH_SORTED, options, sorted, values);

type Matmul<A> = <
  L extends Source<ProductType>,
  R extends Source<ElementOf<L>>,
  const O extends Only<O, MatmulOptions & Waits<A>> = None,
>(
  a: L,
  b: R,
  options?: O,
) => Gives<A, LikeResult<ProductOf<ElementOf<L>, O>, L | R, O>>;

/** The matrix product, as in NumPy: of vectors, matrices, and batches that broadcast. */
export const matmul: Matmul<false> = (a, b, options) => call(MATMUL, options, a, b);
export const matmulAsync: Matmul<true> = (a, b, options) => callAsync(MATMUL, options, a, b);

type Neighbours<A> = <Q extends Source<ProductType>, const O extends Only<O, NearestOptions & Waits<A>> = None>(
  queries: Q,
  rows: Source<ElementOf<Q>>,
  k: number,
  options?: O,
) => Gives<A, Nearest<Q, O>>;

/** The best `k` rows for each query, the best first, and ties by the lowest index. The search is exhaustive. */
export const nearest: Neighbours<false> = (queries, rows, k, options) => call(NEAREST, options, queries, rows, k);
export const nearestAsync: Neighbours<true> = (queries, rows, k, options) =>
  callAsync(NEAREST, options, queries, rows, k);
