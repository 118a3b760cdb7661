// The compiler of `each` functions: parse, check, lower, analyse, unroll, infer types, emit. It is a bundle of its own, loaded on
// first use, and so imports no code from the rest of the library. docs/compiler.md describes it.
import { accessOf, type VectorAccess } from './access/access.js';
import { check } from './check.js';
import { emit } from './emit/emit.js';
import { placeFences } from './fences.js';
import { checkHalves } from './halves.js';
import type { Parameter, Precision } from './ir.js';
import { lower } from './lower/lower.js';
import { parse } from './parse.js';
import { unroll } from './unroll.js';

export type { VectorAccess } from './access/access.js';
export { Refusal } from './refusal.js';

export interface KernelText {
  readonly each: string;
  readonly helpers: ReadonlyMap<string, string>;
  readonly parameters: readonly Parameter[];
  readonly precision: Precision;
}

/** Call it once. It gives the PTX, with an entry of that name. `readMathPtx` gives generated/math.ptx. */
export type Emit = (entry: string, readMathPtx: () => string) => string;

export interface Compiled {
  readonly emit: Emit;
  /** An entry for each parameter, which is `undefined` unless it is a vector. */
  readonly access: readonly (VectorAccess | undefined)[];
}

/** Throws a `Refusal` now for what is outside the language. The later stages refuse nothing, and wait for a GPU. */
export function compile({ each, helpers, parameters, precision }: KernelText): Compiled {
  const checked = check(parse({ title: 'each', text: each }));
  const checkedHelpers = new Map(
    [...helpers].map(([name, text]) => [name, check(parse({ title: `helper ${name}`, text }))]),
  );
  const program = lower(checked, checkedHelpers, parameters, precision);
  checkHalves(program);
  return {
    access: accessOf(program),
    emit: (entry, readMathPtx) => emit(unroll(placeFences(program)), entry, readMathPtx),
  };
}
