// Running an `each` function itself, on the CPU and the emulator, so that it can be debugged.
import { isMainThread } from 'node:worker_threads';
import { load } from '../native/addon.js';
import { SmallFloat } from '../types/small-floats.js';
import type { CpuFunction } from './cpu.js';
import { checkedEach, type EachCall, shuffled } from './each-check.js';

const IS_CHECKING = process.env.UVEC_CHECK === '1';

let inspectorUrl: (() => string | undefined) | undefined;

function findInspector(): () => string | undefined {
  if (!process.features.inspector) return () => undefined;
  if (isMainThread) return (load('node:inspector') as typeof import('node:inspector')).url;
  // A worker cannot ask for the address, so it goes by the process's flags.
  const flag = /(^| )--inspect(-brk|-wait)?(=| |$)/.exec(`${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`);
  return () => flag?.[0];
}

/** Whether every `each` function is to run itself. An inspector may come and go. */
export function isDebuggingAll(): boolean {
  inspectorUrl ??= findInspector();
  return IS_CHECKING || inspectorUrl() !== undefined;
}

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

export interface EachFunctions {
  readonly each: EachCall['each'];
  readonly helpers: readonly (readonly [name: string, helper: unknown])[];
  readonly texts: Parameters<typeof checkedEach>[1];
}

/** Gives what makes all calls of one launch. `vectors` are the names of those parameters. */
export function uncompiled(
  kernel: string,
  vectors: readonly string[],
  functions: EachFunctions,
): (calls: number) => CpuFunction {
  const all = { fromFloat16, toFloat16, fromBfloat16, toBfloat16, ...Object.fromEntries(functions.helpers) };
  const { each, helpers, guard }: EachCall = IS_CHECKING
    ? checkedEach(kernel, functions.texts, all)
    : { each: functions.each, helpers: all };
  return (calls) => (args: Record<string, object>) => {
    for (const name of vectors) {
      const own = forKernel(args[name] as Uint8Array);
      args[name] = guard?.(own, name) ?? own;
    }
    if (IS_CHECKING) for (const i of shuffled(calls)) each(i, args, helpers);
    else for (let i = 0; i < calls; i++) each(i, args, helpers);
  };
}
