// A kernel that is written once, as an `each` function: having it compiled for GPUs and for the CPU.
import { isMainThread } from 'node:worker_threads';
import type { Bytecode, Compiled, Work } from '../compiler/compiler.js';
import { checkEntries, checkFunction, checkIdentifier, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { load, PACKAGE_ROOT } from '../native/addon.js';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import type { Layout } from '../types/layout.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { CpuFunction } from './cpu.js';
import { type EachFunctions, isDebuggingAll, uncompiled } from './each-debug.js';
import { Overwrites } from './each-operands.js';
import { isReadOnly, type Signature } from './params.js';

/** A function of numbers and vectors, in the language of `each`. */
export type Helpers = Record<string, (...args: never[]) => unknown>;

/** The third parameter of `each` always has these. Elements of 16-bit floats are their bits. */
export interface HalfConversions {
  fromFloat16(bits: number): number;
  toFloat16(value: number): number;
  fromBfloat16(bits: number): number;
  toBfloat16(value: number): number;
}

export interface EachDefinition {
  each?: unknown;
  helpers?: Helpers;
  precision?: 'float64' | 'float32';
}

const textOf = (fn: unknown): string => Function.prototype.toString.call(fn);

function readMathPtx(): string {
  const { readFileSync }: typeof import('node:fs') = load('node:fs');
  return readFileSync(`${PACKAGE_ROOT}src/compiler/generated/math.ptx`, 'utf8');
}

/** It is a bundle of its own, which a program without `each` kernels never loads. */
let compiler: typeof import('../compiler/compiler.js') | undefined;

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
let hasPrograms = false;

export class Each {
  /** The kernel's name in its PTX. The prefix keeps it from being one of PTX's own words. */
  readonly entry: string;
  readonly overwrites: Overwrites;
  readonly #name: string;
  readonly #signature: Signature;
  readonly #functions: EachFunctions;
  readonly #compiled: Compiled;
  /** These are by variant. */
  readonly #ptx: Translation<string>[] = [];
  readonly #bytecode: Translation<Bytecode>[] = [];
  readonly #onCpu: CpuKernel[] = [];
  #uncompiled: ((calls: number) => CpuFunction) | undefined;

  /** Throws COMPILE for what is outside the language. */
  constructor(name: string, { each, helpers = {}, precision = 'float64' }: EachDefinition, signature: Signature) {
    this.entry = `each_${checkIdentifier(name, "a kernel's name")}`;
    this.#name = name;
    this.#signature = signature;
    checkFunction(each, 'each');
    const named = checkEntries(helpers, 'helpers', '{ square }');
    for (const [key, helper] of named) checkFunction(helper, `helper ${show(key)}`);
    if (precision !== 'float64' && precision !== 'float32')
      fail('ARGUMENT', `precision must be 'float64' or 'float32', not ${show(precision)}.`);

    const parameters = signature.params.map((param) => {
      const { name, layout, offset, mode } = param;
      const access = mode === undefined ? 'value' : isReadOnly(param) ? 'read' : 'write';
      const { dtype } = mode === undefined ? layout : (layout.target as Layout);
      return { name, dtype, access, offset, size: layout.size, alignment: layout.alignment } as const;
    });
    const texts = { each: textOf(each), helpers: new Map(named.map(([key, helper]) => [key, textOf(helper)])) };
    compiler ??= load(`${PACKAGE_ROOT}dist/commonjs/compiler.cjs`) as NonNullable<typeof compiler>;
    try {
      this.#compiled = new compiler.Compiled({
        ...texts,
        parameters,
        callsOffset: signature.callsOffset as number,
        precision,
      });
    } catch (error) {
      throw error instanceof compiler.Refusal ? fail('COMPILE', `kernel ${name}, ${error.message}`) : error;
    }
    this.overwrites = new Overwrites(signature, this.#compiled.access);
    this.#functions = { each: each as EachFunctions['each'], helpers: named, texts };
  }

  /** Whether the function itself is to run on the CPU and the emulator. */
  get isBeingDebugged(): boolean {
    return this.#compiled.isBeingDebugged || isDebuggingAll();
  }

  /** `args` must have the lengths and the number of calls. */
  variantOf(args: DataView, isForGpu: boolean, mayShareMemory: boolean): number {
    const variant = this.#compiled.variantOf(args, mayShareMemory);
    return isForGpu ? variant & ~(compiler?.ONLY_ON_CPU as number) : variant;
  }

  /** Does the work of `ptx` or `onCpu` ahead, which an async call spreads over turns of the event loop. */
  translate(variant: number, isForGpu: boolean, wait: Wait): Steps<void> {
    return (isForGpu ? this.#ptxOf(variant) : this.#bytecodeOf(variant)).finish(wait);
  }

  ptx(variant: number): string {
    return this.#ptxOf(variant).result;
  }

  onCpu(variant: number): CpuKernel {
    if (this.#onCpu[variant]) return this.#onCpu[variant];
    const bytecode = this.#bytecodeOf(variant).result;
    const staysOnOneCore = (variant & (compiler?.SHARED_UPDATES as number)) !== 0;
    const id = native.kernels.loadProgram({ ...bytecode, argumentBytes: this.#signature.byteLength, staysOnOneCore });
    unusedPrograms.register(this, id);
    // A worker that runs out of work has not died, so what it has queued is not stopped.
    if (!hasPrograms && !isMainThread) process.on('beforeExit', () => native.kernels.letKernelsFinish());
    hasPrograms = true;
    this.#onCpu[variant] = { id, cost: bytecode.cost };
    return this.#onCpu[variant];
  }

  /** Makes all calls of one launch. */
  asCpuFunction(calls: number): CpuFunction {
    this.#uncompiled ??= uncompiled(
      this.#name,
      this.#signature.vectors.map(({ name }) => name),
      this.#functions,
    );
    return this.#uncompiled(calls);
  }

  #ptxOf(variant: number): Translation<string> {
    this.#ptx[variant] ??= new Translation(this.#compiled.ptx(variant, this.entry, readMathPtx));
    return this.#ptx[variant];
  }

  #bytecodeOf(variant: number): Translation<Bytecode> {
    this.#bytecode[variant] ??= new Translation(this.#compiled.bytecode(variant));
    return this.#bytecode[variant];
  }
}
