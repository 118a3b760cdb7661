// The compiler of `each` functions. It is a bundle of its own, loaded on first use, and so imports no code from the rest
// of the library. docs/compiler.md describes it.
import type { Kernel, Work } from './ir/ir.js';
import { accessOf, type VectorAccess } from './js/access/access.js';
import { findUpdates, type Update } from './js/access/updates.js';
import { check } from './js/check.js';
import { placeFences } from './js/fences.js';
import { type Parameter, type Precision, type Program, usersOf } from './js/graph.js';
import { checkHalves } from './js/halves.js';
import { lower } from './js/lower/lower.js';
import { parse } from './js/parse.js';
import { roundToSingles } from './js/precision.js';
import { translate } from './js/translate/translate.js';
import { keepInRegisters } from './passes/local-arrays.js';
import { prune } from './passes/prune.js';
import { keepToRows } from './passes/rows.js';
import { findStrides } from './passes/strides.js';
import { unroll } from './passes/unroll.js';
import { type Bytecode, printBytecode } from './targets/cpu.js';
import { printPtx } from './targets/ptx.js';
import { HUGE_COUNTS, ONLY_ON_CPU, SHARED_UPDATES, type VariantOf, Variants, WIDE_ROWS } from './variants.js';

export type { Work } from './ir/ir.js';
export type { VectorAccess } from './js/access/access.js';
export { Refusal } from './refusal.js';
export type { Bytecode } from './targets/cpu.js';
export { ONLY_ON_CPU, SHARED_UPDATES } from './variants.js';

export interface KernelText {
  readonly each: string;
  readonly helpers: ReadonlyMap<string, string>;
  readonly parameters: readonly Parameter[];
  /** Where the number of calls lies among the argument bytes. */
  readonly callsOffset: number;
  readonly precision: Precision;
}

type Pass = (kernel: Kernel) => Work<Kernel>;

const PASSES: readonly Pass[] = [prune, unroll, keepInRegisters, prune];

export class Compiled {
  readonly program: Program;
  /** An entry for each parameter, which is `undefined` unless it is a vector. */
  readonly access: readonly (VectorAccess | undefined)[];
  /** Whether it has `debugger` or `console.log` in it. */
  readonly isBeingDebugged: boolean;
  readonly variantOf: VariantOf;
  /** It is called with the result of each stage. The tests give it the verifier. */
  inspect: (kernel: Kernel) => void = () => {};
  readonly #updates: readonly Update[];
  readonly #variants: Variants;
  /** A call may be waiting for another, since what `Atomics` gives is used in a loop. */
  readonly #mayWait: boolean;

  /** Throws a `Refusal` for what is outside the language. The later stages refuse nothing. */
  constructor({ each, helpers, parameters, callsOffset, precision }: KernelText) {
    const checked = check(parse({ title: 'each', text: each }));
    const named = new Map([...helpers].map(([name, text]) => [name, check(parse({ title: `helper ${name}`, text }))]));
    const program = lower(checked, named, parameters);
    checkHalves(program);
    const users = usersOf(program);
    this.#updates = findUpdates(program, users);
    if (precision === 'float32')
      roundToSingles(program, users, new Set(this.#updates.flatMap(({ step }) => step?.combine ?? [])));
    this.program = placeFences(program);
    this.access = accessOf(program);
    this.isBeingDebugged = [checked, ...named.values()].some((one) => one.isBeingDebugged);
    this.#variants = new Variants(program, this.#updates, callsOffset);
    this.variantOf = this.#variants.of;
    this.#mayWait = this.#updates.some(({ access }) => access.op === 'atomic' && access.depth > 0 && users.has(access));
  }

  /** `readMathPtx` gives generated/math.ptx. */
  *ptx(variant: number, name: string, readMathPtx: () => string): Work<string> {
    const { parameters } = this.program;
    const width = variant & HUGE_COUNTS ? 'i64' : 'i32';
    return yield* printPtx(yield* this.#kernel(variant & ~ONLY_ON_CPU, PASSES), {
      name,
      parameters,
      width,
      readMathPtx,
    });
  }

  *bytecode(variant: number): Work<Bytecode> {
    const kernel = yield* this.#kernel(variant, [
      ...PASSES,
      ...(variant & WIDE_ROWS ? [keepToRows] : []),
      findStrides,
      prune,
    ]);
    return yield* printBytecode(this.#mayWait && variant & SHARED_UPDATES ? { ...kernel, isSequential: true } : kernel);
  }

  *#kernel(variant: number, passes: readonly Pass[]): Work<Kernel> {
    const shared = variant & SHARED_UPDATES ? this.#updates : [];
    let kernel = yield* translate(this.program, this.#variants.assumptionsOf(variant), shared);
    this.inspect(kernel);
    for (const pass of passes) {
      kernel = yield* pass(kernel);
      this.inspect(kernel);
    }
    return kernel;
  }
}
