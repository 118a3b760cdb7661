// A kernel that is written once, as an `each` function: having it compiled for GPUs, and running it everywhere else.
import type { Emit } from '../compiler/compiler.js';
import { checkEntries, checkFunction, checkIdentifier, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { load, PACKAGE_ROOT } from '../native/addon.js';
import type { Layout } from '../types/layout.js';
import { SmallFloat } from '../types/small-floats.js';
import type { CpuFunction } from './cpu.js';
import { checkedEach, type EachCall, shuffled } from './each-check.js';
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

const IS_CHECKING = process.env.UVEC_CHECK === '1';

function conversionsOf(format: SmallFloat): [from: (bits: number) => number, to: (value: number) => number] {
  let values: Float32Array | undefined;
  const from = (bits: number): number => {
    values ??= Float32Array.from({ length: 2 ** 16 }, (_, each) => format.fromBits(each));
    return values[bits & 0xffff];
  };
  return [from, (value) => format.toBits(Number(value))];
}

const [fromFloat16, toFloat16] = conversionsOf(new SmallFloat(10));
const [fromBfloat16, toBfloat16] = conversionsOf(new SmallFloat(7));

/** As an index these would name ordinary properties, which would keep what one call stores for the next to read. */
const IGNORED_KEYS: PropertyDescriptorMap = Object.fromEntries(
  ['undefined', 'true', 'false'].map((key) => [key, { get: () => undefined, set: () => {} }]),
);

const kernelClasses = new Map<unknown, Uint8ArrayConstructor>();

/** The same elements, in an array that has IGNORED_KEYS. A subclass gives it those far faster than own properties. */
function forKernel({ constructor: Base, buffer, byteOffset, length }: Uint8Array): Uint8Array {
  let Class = kernelClasses.get(Base);
  if (!Class) {
    Class = class extends (Base as Uint8ArrayConstructor) {} as Uint8ArrayConstructor;
    Object.defineProperties(Class.prototype, IGNORED_KEYS);
    kernelClasses.set(Base, Class);
  }
  return new Class(buffer, byteOffset, length);
}

const textOf = (fn: unknown): string => Function.prototype.toString.call(fn);

function readMathPtx(): string {
  const { readFileSync }: typeof import('node:fs') = load('node:fs');
  return readFileSync(`${PACKAGE_ROOT}src/compiler/generated/math.ptx`, 'utf8');
}

/** It is a bundle of its own, which a program without `each` kernels never loads. */
let compiler: typeof import('../compiler/compiler.js') | undefined;

export class Each {
  /** The kernel's name in its PTX. The prefix keeps it from being one of PTX's own words. */
  readonly entry: string;
  readonly overwrites: Overwrites;
  readonly #signature: Signature;
  readonly #call: EachCall;
  readonly #emit: Emit;
  #ptx: string | undefined;

  /** Throws COMPILE for what is outside the language. */
  constructor(name: string, { each, helpers = {}, precision = 'float64' }: EachDefinition, signature: Signature) {
    this.entry = `each_${checkIdentifier(name, "a kernel's name")}`;
    this.#signature = signature;
    checkFunction(each, 'each');
    const named = checkEntries(helpers, 'helpers', '{ square }');
    for (const [key, helper] of named) checkFunction(helper, `helper ${show(key)}`);
    if (precision !== 'float64' && precision !== 'float32')
      fail('ARGUMENT', `precision must be 'float64' or 'float32', not ${show(precision)}.`);

    const parameters = signature.params.map((param) => {
      const { name, layout, mode } = param;
      const access = mode === undefined ? 'value' : isReadOnly(param) ? 'read' : 'write';
      const { dtype } = mode === undefined ? layout : (layout.target as Layout);
      return { name, dtype, access, size: layout.size, alignment: layout.alignment } as const;
    });
    const texts = { each: textOf(each), helpers: new Map(named.map(([key, helper]) => [key, textOf(helper)])) };
    compiler ??= load(`${PACKAGE_ROOT}dist/commonjs/compiler.cjs`) as NonNullable<typeof compiler>;
    try {
      const { emit, access } = compiler.compile({ ...texts, parameters, precision });
      this.#emit = emit;
      this.overwrites = new Overwrites(signature, access);
    } catch (error) {
      throw error instanceof compiler.Refusal ? fail('COMPILE', `kernel ${name}, ${error.message}`) : error;
    }
    const all = { fromFloat16, toFloat16, fromBfloat16, toBfloat16, ...Object.fromEntries(named) };
    this.#call = IS_CHECKING ? checkedEach(name, texts, all) : { each: each as EachCall['each'], helpers: all };
  }

  get ptx(): string {
    this.#ptx ??= this.#emit(this.entry, readMathPtx);
    return this.#ptx;
  }

  /** Makes all calls of one launch. */
  asCpuFunction(calls: number): CpuFunction {
    const { each, helpers, guard } = this.#call;
    return (args: Record<string, object>) => {
      for (const { name } of this.#signature.vectors) {
        const own = forKernel(args[name] as Uint8Array);
        args[name] = guard?.(own, name) ?? own;
      }
      if (IS_CHECKING) for (const i of shuffled(calls)) each(i, args, helpers);
      else for (let i = 0; i < calls; i++) each(i, args, helpers);
    };
  }
}
