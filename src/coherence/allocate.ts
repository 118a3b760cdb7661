// New storage. Until it is exposed no other thread knows it, so it needs no leases.
import { BUSY, DONE, native, results } from '../device/native.js';
import type { Steps, Wait } from '../device/steps.js';
import { performPrivately } from './acquire.js';
import { Storage } from './storage.js';

export interface StorageSpec {
  readonly device: number;
  readonly byteLength: number;
  readonly capacity: number;
  /** An arena's anchor. */
  readonly arena?: Uint8Array | undefined;
  /** A small buffer of the library's own, which statistics and limits leave out. */
  readonly uncounted?: boolean;
}

/** Undefined if the call was BUSY. Otherwise `results[1]` tells whether the memory is all zero. */
export function tryAllocate({ device, byteLength, capacity, arena, uncounted }: StorageSpec): Storage | undefined {
  const anchor = native.create(device, byteLength, capacity, arena, !uncounted, results);
  return anchor ? new Storage(results[0], anchor) : undefined;
}

export function* allocate(spec: StorageSpec, wait: Wait): Steps<Storage> {
  let storage: Storage | undefined;
  yield* performPrivately(wait, () => {
    storage = tryAllocate(spec);
    return storage ? DONE : BUSY;
  });
  return storage as Storage;
}
