// Allocating new storage as an operation, so that it can wait for a GPU's start or for room.
import type { Storage } from '../lease/storage.js';
import { BUSY, DONE, type Status } from '../native/calls.js';
import { EXPOSED, type StorageSpec, tryAllocate } from '../residency/new-storage.js';
import { run, type Steps, Wait } from '../wait/steps.js';
import { runWithoutLease } from './operation.js';

/** `onZeroed` is called if the memory is all zero already. */
export function* allocate(spec: StorageSpec, wait: Wait, onZeroed?: () => void): Steps<Storage> {
  let storage: Storage | undefined;
  yield* runWithoutLease(wait, () => {
    storage = tryAllocate(spec, undefined, onZeroed);
    return storage ? DONE : BUSY;
  });
  return storage as Storage;
}

/** Storage that needs no contents, and so is exposed from the start. It blocks, without the cost of a generator. */
export function allocateExposed(spec: StorageSpec): Storage {
  let storage: Storage | undefined;
  const step = (): Status => {
    storage = tryAllocate(spec, EXPOSED);
    return storage ? DONE : BUSY;
  };
  run(runWithoutLease(Wait.BLOCKING, step));
  return storage as Storage;
}
