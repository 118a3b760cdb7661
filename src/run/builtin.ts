// Running the addon's built-in kernels on ranges of vectors. docs/contributing.md shows how to add one.
import { HOST } from '../device/devices.js';
import { type Claim, writeOperands } from '../lease/claim.js';
import { DONE, native, OPERAND_NUMBERS, type Status } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { type Outcome, whenFresh } from '../residency/refresh.js';
import type { Steps, Wait } from '../wait/steps.js';
import { runOperation } from './operation.js';

/** A block has 256 threads. */
export interface BuiltinLaunch {
  readonly kernel: string;
  /** What follows the operands in the kernel's struct of parameters, padding included. */
  readonly scalars: Uint8Array;
  /** A GPU gets up to one thread for this many bytes of the largest operand, and each strides over the work. */
  readonly bytesPerThread?: number;
  /** Instead of `bytesPerThread`, for a kernel that needs exactly this grid. */
  readonly blocks?: number;
  readonly sharedBytes?: number;
}

/** Gives the launches for a device. It runs under the leases, so the claims' ranges are settled. */
export type Plan = (device: number) => readonly BuiltinLaunch[];

const kernelIds = new Map<string, number>();
const HEAD_NUMBERS = 3;
const LAUNCH_NUMBERS = 5;
let packet = new Float64Array(128);
let packetBytes = new Uint8Array(packet.buffer);

/** Everything goes in one array, as `builtin` in native/bindings/operations.cc reads it. */
function callAddon(claims: readonly Claim[], launches: readonly BuiltinLaunch[], device: number, wait: Wait): Status {
  let at = HEAD_NUMBERS + claims.length * OPERAND_NUMBERS;
  for (let i = 0; i < launches.length; i++) {
    const { kernel, scalars, bytesPerThread = 0, blocks = 0, sharedBytes = 0 } = launches[i];
    const end = at + LAUNCH_NUMBERS + Math.ceil(scalars.length / 8);
    if (end >= packet.length) {
      packet = new Float64Array(2 * end);
      packetBytes = new Uint8Array(packet.buffer);
      return callAddon(claims, launches, device, wait);
    }
    packet[at] = kernelIds.get(kernel) ?? findKernel(kernel);
    packet[at + 1] = bytesPerThread;
    packet[at + 2] = blocks;
    packet[at + 3] = sharedBytes;
    packet[at + 4] = scalars.length;
    packetBytes.set(scalars, 8 * (at + LAUNCH_NUMBERS));
    at = end;
  }
  packet[at] = 0;
  packet[0] = device;
  packet[1] = wait.blocking ? 0 : 1;
  packet[2] = claims.length;
  writeOperands(claims, packet, HEAD_NUMBERS);
  return native.operations.builtin(packet);
}

function findKernel(name: string): number {
  const id = native.operations.findBuiltin(name);
  kernelIds.set(name, id);
  return id;
}

/** A step of an operation that holds the leases: it copies in what is stale, and queues the launches. */
export function queueBuiltin(
  claims: readonly Claim[],
  launches: readonly BuiltinLaunch[],
  device: number,
  wait: Wait,
): Outcome {
  if (launches.length === 0) return DONE;
  return whenFresh(claims, device, wait.blocking, () => callAddon(claims, launches, device, wait));
}

/** A whole operation, which also takes the leases. Without a device it follows the data. */
export function runBuiltin(claims: readonly Claim[], plan: Plan, device: number | undefined, wait: Wait): Steps<void> {
  return runOperation(claims, device, wait, () => {
    const on = device ?? busiestGpu(claims) ?? HOST;
    return queueBuiltin(claims, plan(on), on, wait);
  });
}
