// A case of the survey is plain data, which uvec's side and every peer read alike.
import type { Device, ScalarType } from 'uvec';

/**
 * Every side makes the same elements, on the case's device. Element `i` of the storage is, by `values`:
 *
 *   random    u * scale + shift, where u is from 0 up to 1, and comes from a hash of `i` and of the input's position
 *   rising    i * scale + shift
 *   distinct  i * 15485863 % scale, a permutation if `scale` is the length
 *
 * That is rounded to `float32` or truncated to `int32`, and then converted to `dtype`.
 */
export interface Input {
  dtype: ScalarType;
  values: 'random' | 'rising' | 'distinct';
  scale: number;
  shift: number;
  /** Of the storage. */
  length: number;
  shape: number[];
  /** In elements. Without them it is row-major. */
  strides?: number[];
  offset: number;
}

/** `early` is the mean of a new process's calls after its first. `first` is that call, with no kernel cached on disk. */
export type Via = 'blocking' | 'async' | 'recorded' | 'early' | 'first';

export interface Task {
  /** A work gets its inputs and arguments by name. An input called `out` is its result, and starts as zeros. */
  inputs: Record<string, Input>;
  args?: Record<string, number | string | boolean | null>;
  /** By how much results may differ, as a share of the largest. Without it they must agree. */
  tolerance?: number;
}

export interface Case extends Task {
  /** The area, and the case's number in it. */
  id: string;
  /** The name of an entry in works.ts, and of a method of the peers. */
  work: string;
  device: Device;
  via: Via;
  /** Those in a graph, or those that are early. */
  calls: number;
}

/** A result, small enough to send. Sum `k` is of the elements whose row-major index is `k` modulo `SUMS`. */
export interface Digest {
  length: number;
  sums: number[];
  /** Only uvec gives it. */
  dtype?: string;
}

export const SUMS = 251;
/** What adding up in another order can change. */
const ROUNDING = 1e-11;

export const needsNewProcess = ({ via }: Case): boolean => via === 'early' || via === 'first';

/** How two results differ, if they do. */
export function difference(found: Digest, expected: Digest, tolerance = ROUNDING): string | undefined {
  if (found.length !== expected.length) return `${found.length} elements against ${expected.length}`;
  const allowed = tolerance * Math.max(...expected.sums.map(Math.abs));
  const at = expected.sums.findIndex((sum, k) => !(Math.abs(found.sums[k] - sum) <= allowed));
  return at < 0 ? undefined : `elements ${at} modulo ${SUMS} add up to ${found.sums[at]} against ${expected.sums[at]}`;
}

export function titleOf({ work, device, via, inputs, args = {} }: Case): string {
  const [{ dtype, shape, strides, offset, values }] = Object.values(inputs);
  const details = { strides, offset: offset || null, values: values === 'random' ? null : values, ...args };
  const given = Object.entries(details).flatMap(([name, value]) =>
    (value ?? false) === false ? [] : `${name}=${value}`,
  );
  return [work, dtype, shape.join('×'), ...given, `(${device}, ${via})`].join(' ');
}
