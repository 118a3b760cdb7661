// Running a kernel's `cpu` function, on the host's memory or on an emulated device's.

import { deviceName, HOST } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Claim, Operand } from '../lease/claim.js';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { reportLaunch } from '../residency/observation.js';
import { UserLease } from '../run/user-lease.js';
import { isObserved } from '../trace/reports.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { checkArrayLength, elementLayout } from '../types/elements.js';
import { DeviceSpan } from '../types/pointers.js';
import { spanOf } from '../vector/lease.js';
import type { Region } from '../vector/region.js';
import { unaudited } from '../wait/blocking-audit.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { Bound, Signature } from './params.js';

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

function emulatedArray(region: Region, claim: Claim, device: number): HostArray<DType> {
  try {
    return memoryOf(spanOf(region, claim, device), device);
  } catch (error) {
    spanOf(region, claim, device); // throws if the memory has just gone with its device
    throw error;
  }
}

function cpuArguments(signature: Signature, { packet, regions, claims }: Bound, device: number): never {
  const args: Record<string, unknown> = {};
  let vector = 0;
  for (const { name, layout, offset, mode } of signature.params) {
    if (mode === undefined) {
      args[name] = layout.read(packet.view, offset);
      continue;
    }
    const [region, claim] = [regions[vector], claims[vector++]];
    args[name] = device === HOST ? region.hostArray(claim) : emulatedArray(region, claim, device);
  }
  return args as never;
}

/** Under a lease on its vectors that is open on the device. */
export function callCpuFunction(
  name: string,
  fn: CpuFunction,
  signature: Signature,
  bound: Bound,
  device: number,
): void {
  const since = isObserved() ? now() : undefined;
  for (const { layout, length } of bound.regions) checkArrayLength(layout, length);
  const args = cpuArguments(signature, bound, device);
  const result = unaudited(() => fn(args, { memory: (span) => memoryOf(span, device) }));
  if (result instanceof Promise) fail('ARGUMENT', "a kernel's cpu function must not return a promise.");
  if (since !== undefined) reportLaunch(name, device, bound.claims, { since });
}

class KernelLease extends UserLease {
  protected override readonly operands: () => readonly Operand[];

  constructor(claims: readonly Claim[], operands: () => readonly Operand[], device: number, blocking: boolean) {
    super(claims, device, false, blocking);
    this.operands = operands;
  }
}

/** On this thread, once the device's stream has drained. `operands` is called under the leases. */
export function* runOnCpu(
  name: string,
  fn: CpuFunction,
  signature: Signature,
  bound: Bound,
  operands: () => readonly Operand[],
  device: number,
  wait: Wait,
): Steps<void> {
  for (const { layout, length } of bound.regions) checkArrayLength(layout, length);
  const userLease = new KernelLease(bound.claims, operands, device, wait.blocking);
  yield* userLease.open(wait, device === HOST ? undefined : () => native.emulator.admitLaunch(device));
  let ending: 'done' | 'failed' = 'failed';
  try {
    callCpuFunction(name, fn, signature, bound, device);
    ending = 'done';
  } finally {
    userLease.close(ending);
  }
}
