// A kernel that is written once, as an `each` function: having it compiled for GPUs and for the CPU.
import type { Blocks, Bytecode, Compiled, Overlap, Ptx, Variant, Work } from '../compiler/compiler.js';
import { checkIdentifier } from '../errors/checks.js';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { CpuCall, CpuFunction } from './cpu.js';
import { callingItself, isDebuggingAll } from './each-debug.js';
import { type DefinedEach, defineEach, type EachDefinition, loadCompiler } from './each-definition.js';
import { Overwrites } from './each-operands.js';
import type { CheckedShape } from './launch-shape.js';
import type { Signature } from './params.js';
import { gpuOf, loadBytecode, readMathPtx, targetOf } from './targets.js';

/** How long an async call compiles before the event loop gets its turn, and the pieces between two looks at the clock. */
const SLICE_MS = 6;
const PIECES_PER_LOOK = 16;

/** One variant for one target. Any call that needs it goes on from where another has left off. */
class Translation<Result> {
  readonly #work: Work<Result>;
  #done: { value: Result } | undefined;

  constructor(work: Work<Result>) {
    this.#work = work;
  }

  get result(): Result {
    while (!this.#done) this.#advance();
    return this.#done.value;
  }

  /** Timeouts leave this time out, as they do the driver's. */
  *finish(wait: Wait): Steps<void> {
    const start = now();
    while (!this.#done) {
      if (!wait.blocking && isTurnDue(SLICE_MS)) yield* yieldToEventLoop(wait);
      this.#advance();
    }
    if (wait.mayGiveUp) wait.extend(now() - start);
  }

  #advance(): void {
    for (let pieces = 0; pieces < PIECES_PER_LOOK && !this.#done; pieces++) {
      const step = this.#work.next();
      if (step.done) this.#done = step;
    }
  }
}

/** A variant that the addon has loaded for the host and the emulator. */
export interface CpuKernel {
  readonly id: number;
  /** For each call, about as many bytes as a copy would move in its time. */
  readonly cost: number;
}

const unusedPrograms = new FinalizationRegistry((id: number) => native.kernels.forgetProgram(id));

export class Each {
  /** The kernel's name in its PTX. The prefix keeps it from being one of PTX's own words. */
  readonly entry: string;
  readonly signature: Signature;
  /** The length of the pattern that it takes first, or 0. */
  readonly rank: number;
  readonly overwrites: Overwrites;
  readonly #itself: DefinedEach;
  readonly #compiled: Compiled;
  /** These are by variant. */
  readonly #ptx: Translation<Ptx>[] = [];
  readonly #bytecode: Translation<Bytecode>[] = [];
  readonly #onCpu: CpuKernel[] = [];

  constructor(name: string, definition: EachDefinition) {
    this.entry = `each_${checkIdentifier(name, "a kernel's name")}`;
    this.#itself = defineEach(name, definition);
    this.#compiled = this.#itself.compiled;
    this.signature = this.#itself.signature;
    this.rank = this.#compiled.program.rank;
    this.overwrites = new Overwrites(this.signature, this.#compiled.access);
  }

  /** Whether the function itself is to run on the CPU and the emulator. */
  get isBeingDebugged(): boolean {
    return this.#compiled.isBeingDebugged || isDebuggingAll();
  }

  /** `args` must have the lengths and the number of calls. */
  variantOf(args: DataView, device: number, overlap: Overlap): Variant {
    return this.#compiled.variants.of(args, overlap, targetOf(device));
  }

  usualVariant(device: number): Variant {
    return this.#compiled.variants.usual(targetOf(device));
  }

  /** Does the work of `ptx` or `onCpu` ahead, which an async call spreads over turns of the event loop. */
  translate(variant: Variant, wait: Wait): Steps<void> {
    return (variant.target === 'cpu' ? this.#bytecodeOf(variant) : this.#ptxOf(variant)).finish(wait);
  }

  ptx(variant: Variant = this.#compiled.variants.usual('gpu')): Ptx {
    return this.#ptxOf(variant).result;
  }

  /** For a launch on a GPU, of a variant that has been loaded. */
  blocksOf(variant: Variant, args: DataView, shape: CheckedShape, device: number, maxBlockThreads: number): Blocks {
    const limits = { ...gpuOf(device), maxBlockThreads };
    return loadCompiler().blocksOf(this.ptx(variant).layout, args, shape.calls(), limits, shape.blockThreads);
  }

  onCpu(variant: Variant): CpuKernel {
    if (this.#onCpu[variant.id]) return this.#onCpu[variant.id];
    const bytecode = this.#bytecodeOf(variant).result;
    const id = loadBytecode(bytecode, this.signature.byteLength);
    unusedPrograms.register(this, id);
    this.#onCpu[variant.id] = { id, cost: bytecode.cost };
    return this.#onCpu[variant.id];
  }

  /** Makes all calls of one launch. */
  asCpuFunction(shape: CheckedShape, { ranges }: CpuCall): CpuFunction {
    return callingItself(this.#itself, shape, ranges);
  }

  #ptxOf(variant: Variant): Translation<Ptx> {
    this.#ptx[variant.id] ??= new Translation(this.#compiled.ptx(variant, this.entry, readMathPtx));
    return this.#ptx[variant.id];
  }

  #bytecodeOf(variant: Variant): Translation<Bytecode> {
    this.#bytecode[variant.id] ??= new Translation(this.#compiled.bytecode(variant));
    return this.#bytecode[variant.id];
  }
}
