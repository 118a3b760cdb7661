// The compiler of `each` functions, and the generator of the kernels of uvec/ops. It is a bundle of its own, loaded on first use, and so imports no code from the rest
// of the library. docs/internals/compiler.md describes it.
import { type Layout, threadsInBlock } from './grid.js';
import type { Kernel, Work } from './ir/ir.js';
import { accessOf, sharingOf, type VectorAccess } from './js/access/access.js';
import { afterRounding, findUpdates, type Update } from './js/access/updates.js';
import { measureBigints } from './js/bigints/widths.js';
import { placeFences } from './js/fences.js';
import type { Functions } from './js/functions.js';
import { type Parameter, type Precision, type Program, usersOf } from './js/graph.js';
import { checkHalves } from './js/halves.js';
import { lower } from './js/lower/lower.js';
import { roundToSingles } from './js/precision.js';
import { translate } from './js/translate/translate.js';
import { CPU_PASSES, improve, PASSES } from './passes/passes.js';
import { keepToRows } from './passes/rows.js';
import { type Bytecode, printBytecode } from './targets/cpu.js';
import { printPtx } from './targets/ptx.js';
import { type Variant, Variants } from './variants.js';

export { ElementFunction } from './arrays/element-function.js';
export { inspector } from './arrays/generate.js';
export { type Indexing, type Missing, planCheck, planGather } from './arrays/indexed.js';
export type * as jobs from './arrays/job.js';
export { planMap } from './arrays/map.js';
export { planReduction } from './arrays/reduce.js';
export type { ReductionName } from './arrays/reducer.js';
export { planScan } from './arrays/scan.js';
export { type Combining, planScatter } from './arrays/scatter.js';
export { planSearch } from './arrays/search.js';
export { type Blocks, blocksOf, type Layout } from './grid.js';
export type { Work } from './ir/ir.js';
export type { Sharing, VectorAccess } from './js/access/access.js';
export type { FunctionText, Outside } from './js/definition.js';
export { Functions } from './js/functions.js';
export type { Parameter, Precision } from './js/graph.js';
export { Refusal } from './refusal.js';
export type { Bytecode } from './targets/cpu.js';
export type { Overlap, Target, Variant } from './variants.js';

export interface KernelText {
  readonly functions: Functions;
  readonly parameters: readonly Parameter[];
  /** Where the number of calls lies among the argument bytes. */
  readonly callsOffset: number;
  readonly precision: Precision;
}

export interface Ptx {
  readonly text: string;
  readonly layout: Layout;
}

export class Compiled {
  readonly program: Program;
  /** An entry for each parameter, which is `undefined` unless it is a vector. */
  readonly access: readonly (VectorAccess | undefined)[];
  readonly updatesOf: ReturnType<typeof sharingOf>;
  /** Whether it has `debugger` or `console.log` in it. */
  readonly isBeingDebugged: boolean;
  /** Whether the order of its `Atomics` may show. */
  readonly hasOrder: boolean;
  readonly variants: Variants;
  /** It is called with the result of each stage. The tests give it the verifier. */
  inspect: (kernel: Kernel) => void = () => {};
  readonly #updates: readonly Update[];
  /** A call may be waiting for another, since what `Atomics` gives is used in a loop. */
  readonly #mayWait: boolean;

  /** Throws a `Refusal` for what is outside the language. The later stages refuse nothing. */
  constructor({ functions, parameters, callsOffset, precision }: KernelText) {
    const program = lower(functions, parameters);
    checkHalves(program);
    const users = usersOf(program);
    const updates = findUpdates(program, users);
    if (precision === 'float32')
      roundToSingles(program, users, new Set(updates.flatMap(({ step }) => step?.combine ?? [])));
    this.#updates = updates.map(afterRounding);
    measureBigints(program);
    this.hasOrder = placeFences(program);
    this.program = program;
    this.access = accessOf(program);
    this.updatesOf = sharingOf(program, this.#updates);
    this.isBeingDebugged = functions.areBeingDebugged;
    this.variants = new Variants(program, this.#updates, users, callsOffset);
    this.#mayWait = this.#updates.some(
      ({ access }) => access.op === 'atomic' && access.depth > Number(access.isNested) && users.has(access),
    );
  }

  /** `readMathPtx` gives generated/math.ptx. */
  *ptx(variant: Variant, name: string, readMathPtx: () => string): Work<Ptx> {
    const { groupSize, assumptions } = variant;
    const { kernel, around, tables } = yield* translate(this.program, this.#updates, variant);
    const parts: Kernel[] = [];
    for (const part of [kernel, ...around]) parts.push(yield* improve(part, PASSES, this.inspect));
    const { text, sharedBytes } = yield* printPtx(parts, {
      ...{ name, readMathPtx, groupSize },
      parameters: this.program.parameters,
      width: assumptions.count.max < 2 ** 31 ? 'i32' : 'i64',
      threads: groupSize > 1 ? threadsInBlock(groupSize) : undefined,
    });
    return { text, layout: { groupSize, sharedBytes, tables } };
  }

  *bytecode(variant: Variant): Work<Bytecode> {
    const passes = [...PASSES, ...(variant.hasWideRows ? [keepToRows] : []), ...CPU_PASSES];
    const kernel = yield* improve(
      (yield* translate(this.program, this.#updates, variant)).kernel,
      passes,
      this.inspect,
    );
    return yield* printBytecode(kernel, variant.groupSize > 1, this.#mayWait && variant.shared.size > 0);
  }
}
