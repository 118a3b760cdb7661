// Allocating as an operation, so that it can wait for a GPU's start or for room.
import { rehearseWhile } from '../device/rehearsals.js';
import type { Storage } from '../lease/storage.js';
import { type Busy, DONE, isBusy, native } from '../native/calls.js';
import { FIRST_CUDA } from '../native/device-names.js';
import { type StorageSpec, tryAllocate } from '../residency/new-storage.js';
import { run, type Steps, Wait } from '../wait/steps.js';
import { runWithoutLease } from './operation.js';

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
  if (spec.device >= FIRST_CUDA) rehearseWhile(() => native.devices.startDevice(spec.device));
  let storage: Storage | Busy | undefined;
  run(
    runWithoutLease(Wait.BLOCKING, () => {
      storage = tryAllocate(spec, role, onZeroed);
      return isBusy(storage) ? storage : DONE;
    }),
  );
  return storage as Storage;
}
