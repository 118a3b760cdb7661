// While `record` runs its function, the calls that can be part of a graph are noted here instead of being made.
import { deviceName } from '../device/devices.js';
import { fail } from '../errors/error.js';
import type { Claim, Operand } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import type { Status } from '../native/calls.js';
import type { Steps, Wait } from '../wait/steps.js';

/** A vector whose length the graph decides: a result that was made inside `record`, or temporary memory. */
export interface FittedVector {
  readonly storage: Storage;
  readonly elementBytes: number;
}

/** For each vector's id, its length in bytes during the next replay. */
export type PlannedLengths = Map<number, number>;

/** Every method but `load` and `dispose` is called under the graph's leases, with the claims resolved. */
export interface RecordedCall {
  readonly claims: readonly Claim[];
  /** It is a `cpu` function, which the addon cannot replay. */
  readonly needsJavaScript?: boolean;
  /** Comes before the first replay, with no lease held. */
  load?(wait: Wait): Steps<unknown>;
  readonly fitted?: readonly FittedVector[];
  /** Plans the lengths of `fitted`, and resolves its claims on them. It changes no vector. */
  fit?(lengths: PlannedLengths): void;
  /** What it touches, and how, if that is not what the claims say. */
  operands?(): readonly Operand[];
  /** Throws if the vectors no longer suit it. It comes before `runNow`, while nothing has changed yet. */
  check?(): void;
  /** Adds its launches to one of the addon's graphs. */
  addTo(graph: number): Status;
  /** Does its work on this thread, on the host's memory or an emulated device's. */
  runNow(): void;
  dispose?(): void;
}

const MOST_CALLS = 100_000;

interface Recorder {
  calls: RecordedCall[] | undefined;
  device: number;
  /** A vector of the graph's own. Its calls run in order, so each may use it for its temporary data. */
  scratch: Storage | undefined;
}

export const recorder: Recorder = { calls: undefined, device: 0, scratch: undefined };

export function checkNotRecording(): void {
  if (recorder.calls === undefined) return;
  fail(
    'ARGUMENT',
    'inside record() only launches, fill, copyFrom between vectors, copyTensor, and the operations of uvec/ops that ' +
      "wait for nothing, as gather does with { outOfRange: 'skip' }, may touch contents. " +
      'Make this call before record(), or after the graph has run.',
  );
}

/** Gives the recording's device, which a call need not name. */
export function recordedDevice(named: number | undefined): number {
  if (named === undefined || named === recorder.device) return recorder.device;
  return fail(
    'ARGUMENT',
    `the graph is recorded for ${deviceName(recorder.device)}, but a call names ${deviceName(named)}.`,
  );
}

export function recordCall(call: RecordedCall): void {
  const calls = recorder.calls as RecordedCall[];
  if (calls.length === MOST_CALLS)
    fail('LIMIT', `a graph has at most ${MOST_CALLS} calls. Record one step, and run it with times.`);
  for (const claim of call.claims) claim.resolve();
  calls.push(call);
}
