// Running the addon's built-in kernels on ranges of vectors. docs/contributing.md shows how to add one.
import { deviceName } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { type Claim, type Mode, NO_RECORD, type Operand, writeOperands } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, SUMMARY, words } from '../lease/control-block.js';
import { type CachedLease, releaseFast } from '../lease/fast-paths.js';
import { DONE, native, OPERAND_NUMBERS, type Status } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { type Outcome, whenFresh } from '../residency/refresh.js';
import { FINISHED, type Steps, type Wait } from '../wait/steps.js';
import { mayTakeFastPath, throwUnlessRecoverable } from './fast-operation.js';
import { runOperation } from './operation.js';
import { type RecordedCall, recordCall, recordedDevice, recorder } from './recording.js';

/** Bytes of one of the operands, from its start. */
export interface Part {
  readonly operand: number;
  readonly begin: number;
  readonly end: number;
}

export interface BuiltinLaunch {
  readonly kernel: string;
  /** The spans that begin the kernel's struct of parameters. By default they are the operands. */
  readonly parts?: readonly Part[];
  /** How many parts, from the first, it may write. They are poisoned if a later launch is refused. All by default. */
  readonly writtenParts?: number;
  /** What follows the spans in the kernel's struct of parameters, padding included. */
  readonly scalars: Uint8Array;
  /** A GPU gets up to one thread for this many bytes of the largest operand, and each strides over the work. */
  readonly bytesPerThread?: number;
  /** Instead of `bytesPerThread`, for a kernel that needs exactly this grid. */
  readonly blocks?: number;
  /** In a block. 256 by default. */
  readonly threads?: number | undefined;
  readonly sharedBytes?: number;
}

/** Gives the launches for a device. It runs under the leases, so the claims' ranges are settled. */
export type Plan = (device: number) => readonly BuiltinLaunch[];

const kernelIds = new Map<string, number>();
const HEAD_NUMBERS = 3;
const LAUNCH_NUMBERS = 8;
const PART_NUMBERS = 3;
const NO_PARTS: readonly Part[] = [];
let packet = new Float64Array(128);
let packetBytes = new Uint8Array(packet.buffer);

// As Schedule in native/operations/builtin.h.
export const QUEUE = 0;
export const BACKGROUND = 1;
export const INLINE = 2;

/** As BuiltinPacket in native/bindings/packets.h. The array is good until the next call. */
function toPacket(
  claims: readonly Operand[],
  launches: readonly BuiltinLaunch[],
  device: number,
  schedule: number,
): Float64Array {
  let at = HEAD_NUMBERS + claims.length * OPERAND_NUMBERS;
  for (let i = 0; i < launches.length; i++) {
    const {
      kernel,
      parts = NO_PARTS,
      writtenParts = parts.length || claims.length,
      scalars,
      bytesPerThread = 0,
      blocks = 0,
      threads = 0,
      sharedBytes = 0,
    } = launches[i];
    const end = at + LAUNCH_NUMBERS + parts.length * PART_NUMBERS + Math.ceil(scalars.length / 8);
    if (end >= packet.length) {
      packet = new Float64Array(2 * end);
      packetBytes = new Uint8Array(packet.buffer);
      return toPacket(claims, launches, device, schedule);
    }
    packet[at] = kernelIds.get(kernel) ?? findKernel(kernel);
    packet[at + 1] = bytesPerThread;
    packet[at + 2] = blocks;
    packet[at + 3] = threads;
    packet[at + 4] = sharedBytes;
    packet[at + 5] = scalars.length;
    packet[at + 6] = parts.length;
    packet[at + 7] = writtenParts;
    at += LAUNCH_NUMBERS;
    for (let part = 0; part < parts.length; part++) {
      packet[at++] = parts[part].operand;
      packet[at++] = parts[part].begin;
      packet[at++] = parts[part].end;
    }
    packetBytes.set(scalars, 8 * at);
    at = end;
  }
  packet[at] = 0;
  packet[0] = device;
  packet[1] = schedule;
  packet[2] = claims.length;
  writeOperands(claims, packet, HEAD_NUMBERS);
  return packet;
}

function findKernel(name: string): number {
  const id = native.operations.findBuiltin(name);
  kernelIds.set(name, id);
  return id;
}

/** A step of an operation that holds the leases: it copies in what is stale, and queues the launches. */
export function queueBuiltin(
  claims: readonly Operand[],
  launches: readonly BuiltinLaunch[],
  device: number,
  wait: Wait,
): Outcome {
  if (launches.length === 0) return DONE;
  return whenFresh(claims, device, wait.blocking, () =>
    native.operations.builtin(toPacket(claims, launches, device, wait.blocking ? QUEUE : BACKGROUND)),
  );
}

/** Adds launches to one of the addon's graphs. */
export function addBuiltin(
  graph: number,
  operands: readonly Operand[],
  launches: readonly BuiltinLaunch[],
  device: number,
): Status {
  return launches.length === 0 ? DONE : native.graphs.addBuiltin(graph, toPacket(operands, launches, device, INLINE));
}

/** Notes it in the graph that is being recorded. */
export function recordBuiltin(
  claims: readonly Claim[],
  plan: Plan,
  named: number | undefined,
  more?: Pick<RecordedCall, 'fitted' | 'fit' | 'dispose'>,
): void {
  const device = recordedDevice(named);
  recordCall({
    ...more,
    claims,
    check: () => plan(device),
    addTo: (graph) => addBuiltin(graph, claims, plan(device), device),
    runNow() {
      const launches = plan(device);
      if (launches.length > 0 && native.operations.builtin(toPacket(claims, launches, device, INLINE)) !== DONE)
        fail('DEVICE_LOST', `${deviceName(device)} was lost during the replay.`);
    },
  });
}

/** The fast path for one range that this object has leased before. False if the operation has to be run instead. */
export function tryFastBuiltin(
  lease: CachedLease,
  mode: Mode,
  launches: readonly BuiltinLaunch[],
  device: number | undefined,
  wait: Wait,
): boolean {
  if (wait.stream || !mayTakeFastPath(wait.blocking)) return false;
  const record = lease.tryLease(mode, false);
  if (record === NO_RECORD) return false;
  try {
    const operands = [lease];
    if (words[lease.storage.header + SUMMARY] & HAS_KEEP_ON_COPY) return false; // OperationRequest refreshes that
    return queueBuiltin(operands, launches, device ?? deviceOfData(operands), wait) === DONE;
  } catch (error) {
    throwUnlessRecoverable(error);
    return false;
  } finally {
    releaseFast(record, lease.storage);
  }
}

/** A whole operation, which also takes the leases. Without a device it follows the data. */
export function runBuiltin(claims: readonly Claim[], plan: Plan, device: number | undefined, wait: Wait): Steps<void> {
  if (recorder.calls !== undefined) {
    recordBuiltin(claims, plan, device);
    return FINISHED;
  }
  return runOperation(claims, device, wait, () => {
    const on = device ?? deviceOfData(claims);
    return queueBuiltin(claims, plan(on), on, wait);
  });
}
