// Allocating as an operation, so that it can wait for a GPU's start or for room.
import { Claim, OVERWRITE, TO_LENGTH } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { type Busy, DONE, isBusy } from '../native/calls.js';
import { EXPOSED, type StorageSpec, tryAllocate } from '../residency/new-storage.js';
import { run, type Steps, Wait } from '../wait/steps.js';
import { runWithoutLease } from './operation.js';
import { type FittedVector, type PlannedLengths, recorder } from './recording.js';

/** Repeats `attempt` until it has the memory, and gives its result. */
export function* obtain<Result>(wait: Wait, attempt: () => Result | Busy): Steps<Result> {
  let result: Result | Busy | undefined;
  yield* runWithoutLease(wait, () => {
    result = attempt();
    return isBusy(result) ? result : DONE;
  });
  return result as Result;
}

/** `onZeroed` is called if the memory is all zero already. */
export function allocate(spec: StorageSpec, wait: Wait, onZeroed?: () => void): Steps<Storage> {
  return obtain<Storage>(wait, () => tryAllocate(spec, undefined, onZeroed));
}

/** The blocking form, without the cost of a generator. */
export function allocateNow(spec: StorageSpec, role?: number, onZeroed?: () => void): Storage {
  let storage: Storage | Busy | undefined;
  run(
    runWithoutLease(Wait.BLOCKING, () => {
      storage = tryAllocate(spec, role, onZeroed);
      return isBusy(storage) ? storage : DONE;
    }),
  );
  return storage as Storage;
}

/** While recording: the graph's temporary vector, of at least this size. The call that uses it disposes it. */
export function recordedScratch(bytes: number): Storage {
  if (!recorder.scratch || recorder.scratch.byteLength < bytes) {
    // It at least doubles, so that all of them together take less than four times the largest need.
    const byteLength = Math.max(bytes, 2 * (recorder.scratch?.byteLength ?? 0));
    recorder.scratch = allocateNow({ device: recorder.device, byteLength, capacity: byteLength }, EXPOSED);
  }
  return recorder.scratch;
}

/** The graph's temporary vector, for a call whose need follows the lengths of its operands. */
export class FittedScratch implements FittedVector {
  readonly storage: Storage;
  readonly elementBytes = 1;
  readonly claim: Claim;

  constructor(bytes: number) {
    this.storage = recordedScratch(bytes);
    this.claim = new Claim(this.storage, 0, TO_LENGTH, OVERWRITE);
  }

  /** Other calls use the vector too, so it never shrinks. */
  fit(lengths: PlannedLengths, bytes: number): void {
    const { id } = this.storage;
    lengths.set(id, Math.max(lengths.get(id) as number, bytes));
    this.claim.resolve(bytes);
  }
}
