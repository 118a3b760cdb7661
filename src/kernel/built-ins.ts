// What the built-in functions of `each` mean. These run where the function itself does; the compiler has its own of each.
import { BFLOAT16, FLOAT16 } from '../types/small-floats.js';
import { normal, random } from './random.js';

/** Elements of 16-bit floats are their bits. */
export interface HalfConversions {
  fromFloat16(bits: number): number;
  toFloat16(value: number): number;
  fromBfloat16(bits: number): number;
  toBfloat16(value: number): number;
}

/** The third parameter of `each` always has these. */
export interface BuiltIns extends HalfConversions {
  random: typeof random;
  normal: typeof normal;
  parallelFor: typeof parallelFor;
  parallelSum: typeof parallelSum;
  parallelMin: typeof parallelMin;
  parallelMax: typeof parallelMax;
}

export const fromFloat16 = (bits: number): number => FLOAT16.fromBits(bits & 0xffff);
export const toFloat16 = (value: number): number => FLOAT16.toBits(Number(value));
export const fromBfloat16 = (bits: number): number => BFLOAT16.fromBits(bits & 0xffff);
export const toBfloat16 = (value: number): number => BFLOAT16.toBits(Number(value));

/** Makes the inner calls of a nested loop. With `isInOrder` their results are being added up. */
export type InnerCalls = (n: number, call: (j: number) => unknown, isInOrder: boolean) => void;

const plainLoop: InnerCalls = (n, call) => {
  for (let j = 0; j < n; j++) call(j);
};

let makeInnerCalls = plainLoop;

/** For UVEC_CHECK=1, which has to know which inner call is under way. */
export function watchInnerCalls(watcher: InnerCalls = plainLoop): void {
  makeInnerCalls = watcher;
}

function joinTerms(
  n: number,
  term: (j: number) => number,
  first: number,
  join: (a: number, b: number) => number,
): number {
  let result = first;
  const add = (j: number): void => {
    result = join(result, term(j));
  };
  makeInnerCalls(n, add, true);
  return result;
}

/** Calls `body` for each `j` below `n`, in no promised order. In a kernel, a group of threads shares the calls. */
export function parallelFor(n: number, body: (j: number) => void): void {
  makeInnerCalls(n, body, false);
}

/** The sum of `term(j)` for each `j` below `n`, as `parallelFor` calls it. Of no terms it is 0. */
export function parallelSum(n: number, term: (j: number) => number): number {
  return joinTerms(n, term, 0, (a, b) => a + b);
}

/** As `parallelSum`, with `Math.min`. Of no terms it is `Infinity`. */
export function parallelMin(n: number, term: (j: number) => number): number {
  return joinTerms(n, term, Infinity, Math.min);
}

/** As `parallelSum`, with `Math.max`. Of no terms it is `-Infinity`. */
export function parallelMax(n: number, term: (j: number) => number): number {
  return joinTerms(n, term, -Infinity, Math.max);
}

export const BUILT_INS: BuiltIns = {
  ...{ fromFloat16, toFloat16, fromBfloat16, toBfloat16, random, normal },
  ...{ parallelFor, parallelSum, parallelMin, parallelMax },
};

/** Each has its name under this key, by which `uses` knows it, also if it is from another copy of uvec. */
export const BUILT_IN_NAME: unique symbol = Symbol.for('uvec.builtIn');
for (const [name, fn] of Object.entries(BUILT_INS)) fn[BUILT_IN_NAME] = name;
