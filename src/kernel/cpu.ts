// Running a kernel's `cpu` function, on the host's memory or on an emulated device's.

import { deviceName, HOST } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Mode, Operand } from '../lease/claim.js';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import type { ByteRange } from '../residency/extents.js';
import { reportLaunch } from '../residency/observation.js';
import { isObserved } from '../trace/reports.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { checkArrayLength, elementLayout } from '../types/elements.js';
import { DeviceSpan } from '../types/pointers.js';
import { spanOf } from '../vector/lease.js';
import type { Region } from '../vector/region.js';
import { unaudited } from '../wait/blocking-audit.js';
import type { BoundValues, Signature } from './params.js';

const bufferOffset = new Float64Array(1);

export interface CpuContext {
  /** The typed array behind a span of this device. */
  memory<T extends DType>(span: DeviceSpan<T>): HostArray<T>;
}

export type CpuFunction = (args: never, context: CpuContext) => unknown;

function memoryOf<T extends DType>(span: DeviceSpan<T>, device: number): HostArray<T> {
  if (!(span instanceof DeviceSpan)) fail('ARGUMENT', `memory() takes a DeviceSpan, not ${show(span)}.`);
  const layout = elementLayout(span.dtype);
  if (span.length === 0) return layout.array(new SharedArrayBuffer(0), 0, 0, !span.writable) as HostArray<T>;
  const buffer = native.emulator.bufferAt(device, span.ptr.address, span.byteLength, bufferOffset);
  if (!buffer) fail('RANGE', `the span ${span} is not within memory that uvec holds on ${deviceName(device)}.`);
  if (bufferOffset[0] % layout.alignment !== 0) fail('RANGE', `the span ${span} is not aligned for ${layout.name}.`);
  checkArrayLength(layout, span.length);
  return layout.array(buffer, bufferOffset[0], span.length, !span.writable) as HostArray<T>;
}

/** The elements of a range during a launch, on the host or on an emulated device. */
export function arrayOn(device: number, region: Region, range: Operand & { mode: Mode }): HostArray<DType> {
  if (device === HOST) return region.hostArray(range);
  try {
    return memoryOf(spanOf(region, range, device), device);
  } catch (error) {
    spanOf(region, range, device); // throws if the memory has just gone with its device
    throw error;
  }
}

/** The arguments of a launch, and where its vectors' elements are during it. */
export interface CpuCall extends BoundValues {
  readonly device: number;
  readonly ranges: readonly ByteRange[];
}

function cpuArguments({ params }: Signature, { args, regions, ranges, device }: CpuCall): never {
  const named: Record<string, unknown> = {};
  let vector = 0;
  for (const { name, layout, offset, mode } of params) {
    if (mode === undefined) {
      named[name] = layout.read(args, offset);
      continue;
    }
    const [region, { storage, begin, end }] = [regions[vector], ranges[vector++]];
    named[name] = arrayOn(device, region, { storage, begin, end, mode });
  }
  return named as never;
}

/** The addon calls back for this, in the place of launching a kernel. */
export function callCpuFunction(name: string, fn: CpuFunction, signature: Signature, call: CpuCall): void {
  const { device, ranges } = call;
  const since = isObserved() ? now() : undefined;
  const args = cpuArguments(signature, call);
  const result = unaudited(() => fn(args, { memory: (span) => memoryOf(span, device) }));
  if (result instanceof Promise) fail('ARGUMENT', "a kernel's cpu function must not return a promise.");
  if (since !== undefined) reportLaunch(name, device, ranges, { since });
}
