// Running an `each` function itself, on the CPU and the emulator, so that it can be debugged.
import { isMainThread } from 'node:worker_threads';
import { overlap, READ } from '../lease/claim.js';
import { load } from '../native/addon.js';
import type { ScalarType, TypedArray } from '../types/descriptors.js';
import type { RecordArray } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { BUILT_INS } from './built-ins.js';
import type { CpuCall, CpuFunction } from './cpu.js';
import { CheckedLaunch } from './each-check.js';
import type { DefinedEach } from './each-definition.js';
import { recordsIn, scalarsIn } from './each-records.js';
import type { CheckedShape } from './launch-shape.js';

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

/** As an index these would name ordinary properties, which would keep what one call stores for the next to read. */
const IGNORED_KEYS: PropertyDescriptorMap = Object.fromEntries(
  ['undefined', 'true', 'false'].map((key) => [key, { get: () => undefined, set: () => {} }]),
);

const kernelClasses = new Map<unknown, Uint8ArrayConstructor>();

/** The same elements, in an array that has IGNORED_KEYS. A subclass gives it those far faster than own properties. */
function forKernel({ constructor: Base, buffer, byteOffset, length }: TypedArray): Uint8Array {
  let Class = kernelClasses.get(Base);
  if (!Class) {
    Class = class extends (Base as Uint8ArrayConstructor) {} as Uint8ArrayConstructor;
    Object.defineProperties(Class.prototype, IGNORED_KEYS);
    kernelClasses.set(Base, Class);
  }
  return new Class(buffer, byteOffset, length);
}

/** Gives what stands for each vector, in the place of its array among `args`. */
function replaceVectors(
  { signature, compiled }: DefinedEach,
  args: Record<string, unknown>,
  ranges: CpuCall['ranges'],
  checks?: CheckedLaunch,
): void {
  const { vectors } = signature;
  const operands = ranges.map(({ storage, begin, end }, at) => ({
    storage,
    begin,
    end,
    mode: vectors[at].mode ?? READ,
  }));
  for (const [at, param] of vectors.entries()) {
    const [{ name }, { dtype, size }, own] = [param, param.layout.target as Layout, operands[at]];
    const isWritten = operands.some((other) => other.mode !== READ && overlap(own, other));
    const written = isWritten ? { id: own.storage.id, begin: own.begin } : undefined;
    const guard = (array: TypedArray, type: ScalarType): object =>
      checks?.guardVector(array, name, size / array.BYTES_PER_ELEMENT, compiled.updatesOf(type, name), written) ??
      forKernel(array);
    if (typeof dtype === 'string') {
      args[name] = guard(args[name] as TypedArray, dtype);
      continue;
    }
    const { bytes, length } = args[name] as RecordArray;
    const views = new Map<ScalarType, { elements: Record<number, unknown>; elementBytes: number }>();
    // They are made ahead, since the classes of typed arrays are replaced while a kernel is checked.
    for (const type of scalarsIn(dtype)) {
      const layout = elementLayout(type);
      const elements = layout.array(bytes.buffer, bytes.byteOffset, bytes.length / layout.size, false) as TypedArray;
      views.set(type, { elements: guard(elements, type) as never, elementBytes: layout.size });
    }
    const memory = {
      elementsOf: (type: ScalarType) => views.get(type) as never,
      outOfBounds: checks?.outOfBounds ?? (() => {}),
    };
    args[name] = recordsIn(memory, dtype, length, size, 0, name);
  }
}

/** Gives what makes all calls of one launch. */
export function callingItself(kernel: DefinedEach, shape: CheckedShape, ranges: CpuCall['ranges']): CpuFunction {
  const [{ name, compiled, each }, helpers, calls] = [kernel, { ...BUILT_INS, ...kernel.helpers }, shape.calls()];
  return (args: Record<string, unknown>) => {
    const checks = IS_CHECKING ? new CheckedLaunch(name, compiled) : undefined;
    replaceVectors(kernel, args, ranges, checks);
    const call = (i: number): unknown => each(compiled.program.rank > 0 ? shape.placeOf(i) : i, args, helpers);
    if (checks) checks.makeCalls(calls, call);
    else for (let i = 0; i < calls; i++) call(i);
  };
}
