// `uvec/ops`: reducing, ranking, filtering, sorting and converting, where the data is.
import type { DType, ScalarType } from '../types/dtypes.js';
import type { DeviceOption } from '../vector/device-option.js';
import { type AsyncWaitOptions, run, runAsync, type WaitOptions } from '../wait/steps.js';
import { convert as converted } from './convert.js';
import { gather as gathered, scatter as scattered } from './indexed.js';
import type {
  AlongResult,
  AxisOption,
  ElementOf,
  IndexOf,
  IndexOption,
  IndexType,
  IntegerType,
  LikeResult,
  Only,
  OutOfRangeOption,
  OutOption,
  ScanOf,
  ScanOptions,
  SortOptions,
  Source,
  SumOf,
  Target,
  TopK,
  TopKOptions,
} from './options.js';
import { reduce } from './reduce.js';
import { scan as scanned } from './scan.js';
import { nonzero as indicesOfSet, select as selected } from './select.js';
import { sort as sorted } from './sort.js';
import { topK as best } from './top-k.js';

export type { IndexType, ScanOptions, SortOptions, Source, Target, TopK, TopKOptions } from './options.js';

type None = Record<never, never>;

/** Floats round to the nearest, ties to even. To an integer type, values truncate and saturate, and NaN gives 0. */
export function convert<
  S extends Source,
  T extends ScalarType,
  const O extends Only<O, OutOption<T> & WaitOptions> = None,
>(source: S, dtype: T, options?: O): LikeResult<T, S, O> {
  return run(converted(source, dtype, options, true)) as never;
}

export function convertAsync<
  S extends Source,
  T extends ScalarType,
  const O extends Only<O, OutOption<T> & AsyncWaitOptions> = None,
>(source: S, dtype: T, options?: O): Promise<LikeResult<T, S, O>> {
  return runAsync(() => converted(source, dtype, options, false)) as never;
}

/** Integers add up exactly, modulo 2⁶⁴, and floats in `float64`. */
export function sum<
  T extends ScalarType,
  const O extends Only<O, OutOption<SumOf<T>> & AxisOption & WaitOptions> = None,
>(source: Source<T>, options?: O): AlongResult<SumOf<T>, O> {
  return run(reduce('sum', source, options, true)) as never;
}

export function sumAsync<
  T extends ScalarType,
  const O extends Only<O, OutOption<SumOf<T>> & AxisOption & AsyncWaitOptions> = None,
>(source: Source<T>, options?: O): Promise<AlongResult<SumOf<T>, O>> {
  return runAsync(() => reduce('sum', source, options, false)) as never;
}

/** NaN wins. */
export function min<T extends ScalarType, const O extends Only<O, OutOption<T> & AxisOption & WaitOptions> = None>(
  source: Source<T>,
  options?: O,
): AlongResult<T, O> {
  return run(reduce('min', source, options, true)) as never;
}

export function minAsync<
  T extends ScalarType,
  const O extends Only<O, OutOption<T> & AxisOption & AsyncWaitOptions> = None,
>(source: Source<T>, options?: O): Promise<AlongResult<T, O>> {
  return runAsync(() => reduce('min', source, options, false)) as never;
}

/** NaN wins. */
export function max<T extends ScalarType, const O extends Only<O, OutOption<T> & AxisOption & WaitOptions> = None>(
  source: Source<T>,
  options?: O,
): AlongResult<T, O> {
  return run(reduce('max', source, options, true)) as never;
}

export function maxAsync<
  T extends ScalarType,
  const O extends Only<O, OutOption<T> & AxisOption & AsyncWaitOptions> = None,
>(source: Source<T>, options?: O): Promise<AlongResult<T, O>> {
  return runAsync(() => reduce('max', source, options, false)) as never;
}

/** NaN wins, and ties go to the lowest index. */
export function argMin<const O extends Only<O, OutOption<IndexType> & AxisOption & IndexOption & WaitOptions> = None>(
  source: Source,
  options?: O,
): AlongResult<IndexOf<O>, O> {
  return run(reduce('argMin', source, options, true)) as never;
}

export function argMinAsync<
  const O extends Only<O, OutOption<IndexType> & AxisOption & IndexOption & AsyncWaitOptions> = None,
>(source: Source, options?: O): Promise<AlongResult<IndexOf<O>, O>> {
  return runAsync(() => reduce('argMin', source, options, false)) as never;
}

/** NaN wins, and ties go to the lowest index. */
export function argMax<const O extends Only<O, OutOption<IndexType> & AxisOption & IndexOption & WaitOptions> = None>(
  source: Source,
  options?: O,
): AlongResult<IndexOf<O>, O> {
  return run(reduce('argMax', source, options, true)) as never;
}

export function argMaxAsync<
  const O extends Only<O, OutOption<IndexType> & AxisOption & IndexOption & AsyncWaitOptions> = None,
>(source: Source, options?: O): Promise<AlongResult<IndexOf<O>, O>> {
  return runAsync(() => reduce('argMax', source, options, false)) as never;
}

/** The best first, and ties by the lowest index. NaN is larger than any number. */
export function topK<T extends ScalarType, const O extends Only<O, TopKOptions<T> & WaitOptions> = None>(
  source: Source<T>,
  k: number,
  options?: O,
): TopK<T, O> {
  return run(best(source, k, options, true)) as never;
}

export function topKAsync<T extends ScalarType, const O extends Only<O, TopKOptions<T> & AsyncWaitOptions> = None>(
  source: Source<T>,
  k: number,
  options?: O,
): Promise<TopK<T, O>> {
  return runAsync(() => best(source, k, options, false)) as never;
}

/** Running sums. Those of 8- and 16-bit integers have 64 bits. Wider integers keep their type, and wrap. */
export function scan<T extends ScalarType, const O extends Only<O, ScanOptions<T> & WaitOptions> = None>(
  source: Source<T>,
  options?: O,
): AlongResult<ScanOf<T, O>, O> {
  return run(scanned(source, options, true)) as never;
}

export function scanAsync<T extends ScalarType, const O extends Only<O, ScanOptions<T> & AsyncWaitOptions> = None>(
  source: Source<T>,
  options?: O,
): Promise<AlongResult<ScanOf<T, O>, O>> {
  return runAsync(() => scanned(source, options, false)) as never;
}

/** Stable. NaN is larger than any number, and -0 equals 0. */
export function sort<T extends ScalarType, const O extends Only<O, SortOptions<T> & WaitOptions> = None>(
  source: Source<T>,
  options?: O,
): AlongResult<T, O> {
  return run(sorted('sort', source, options, true)) as never;
}

export function sortAsync<T extends ScalarType, const O extends Only<O, SortOptions<T> & AsyncWaitOptions> = None>(
  source: Source<T>,
  options?: O,
): Promise<AlongResult<T, O>> {
  return runAsync(() => sorted('sort', source, options, false)) as never;
}

/** The indices that `sort` would take the elements from. */
export function argSort<const O extends Only<O, SortOptions<IndexType> & IndexOption & WaitOptions> = None>(
  source: Source,
  options?: O,
): AlongResult<IndexOf<O>, O> {
  return run(sorted('argSort', source, options, true)) as never;
}

export function argSortAsync<const O extends Only<O, SortOptions<IndexType> & IndexOption & AsyncWaitOptions> = None>(
  source: Source,
  options?: O,
): Promise<AlongResult<IndexOf<O>, O>> {
  return runAsync(() => sorted('argSort', source, options, false)) as never;
}

/** The elements, or a tensor's rows, whose mask is not 0. It waits to learn their number. */
export function select<S extends Source<DType>, const O extends Only<O, OutOption<ElementOf<S>> & WaitOptions> = None>(
  source: S,
  mask: Source,
  options?: O,
): LikeResult<ElementOf<S>, S, O> {
  return run(selected(source, mask, options, true)) as never;
}

export function selectAsync<
  S extends Source<DType>,
  const O extends Only<O, OutOption<ElementOf<S>> & AsyncWaitOptions> = None,
>(source: S, mask: Source, options?: O): Promise<LikeResult<ElementOf<S>, S, O>> {
  return runAsync(() => selected(source, mask, options, false)) as never;
}

/** The indices at which the mask is not 0. It waits to learn their number. */
export function nonzero<const O extends Only<O, OutOption<IndexType> & IndexOption & WaitOptions> = None>(
  mask: Source,
  options?: O,
): LikeResult<IndexOf<O>, never, O> {
  return run(indicesOfSet(mask, options, true)) as never;
}

export function nonzeroAsync<const O extends Only<O, OutOption<IndexType> & IndexOption & AsyncWaitOptions> = None>(
  mask: Source,
  options?: O,
): Promise<LikeResult<IndexOf<O>, never, O>> {
  return runAsync(() => indicesOfSet(mask, options, false)) as never;
}

/** The elements, or a tensor's rows, at the indices. It waits to check those. */
export function gather<
  S extends Source<DType>,
  I extends Source<IntegerType>,
  const O extends Only<O, OutOption<ElementOf<S>> & OutOfRangeOption & WaitOptions> = None,
>(source: S, indices: I, options?: O): LikeResult<ElementOf<S>, S | I, O> {
  return run(gathered(source, indices, options, true)) as never;
}

export function gatherAsync<
  S extends Source<DType>,
  I extends Source<IntegerType>,
  const O extends Only<O, OutOption<ElementOf<S>> & OutOfRangeOption & AsyncWaitOptions> = None,
>(source: S, indices: I, options?: O): Promise<LikeResult<ElementOf<S>, S | I, O>> {
  return runAsync(() => gathered(source, indices, options, false)) as never;
}

/** Sets the elements, or a tensor's rows, at the indices. Of a repeated index the last wins. It waits to check them. */
export function scatter<T extends DType>(
  target: Target<T>,
  indices: Source<IntegerType>,
  source: Source<NoInfer<T>>,
  options?: DeviceOption & OutOfRangeOption & WaitOptions,
): void {
  run(scattered(target, indices, source, options, true));
}

export async function scatterAsync<T extends DType>(
  target: Target<T>,
  indices: Source<IntegerType>,
  source: Source<NoInfer<T>>,
  options?: DeviceOption & OutOfRangeOption & AsyncWaitOptions,
): Promise<void> {
  await runAsync(() => scattered(target, indices, source, options, false));
}
