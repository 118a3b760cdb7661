// New storage. Until it is exposed no other thread knows it, so it needs no leases.
import { BUSY, DONE, native, results } from '../device/native.js';
import { run, type Steps, Wait } from '../device/steps.js';
import { performPrivately } from './acquire.js';
import { Storage, spareAnchors } from './storage.js';

export interface StorageSpec {
  readonly device: number;
  readonly byteLength: number;
  readonly capacity: number;
  /** An arena's anchor. */
  readonly arena?: Uint8Array | undefined;
  /** A small buffer of the library's own, which statistics and limits leave out. */
  readonly uncounted?: boolean;
}

/** Undefined if the call was BUSY. */
export function tryAllocate({ device, byteLength, capacity, arena, uncounted }: StorageSpec): Storage | undefined {
  const spare = spareAnchors.at(-1);
  const anchor = native.create(device, byteLength, capacity, arena, !uncounted, results, spare?.number);
  if (!anchor) return undefined;
  if (spare) spareAnchors.pop();
  return new Storage(results[0], spare?.anchor ?? (anchor as SharedArrayBuffer), results[1] | 0);
}

/** Right after an allocation: whether its memory is all zero. */
export function wasZeroed(): boolean {
  return results[2] === 1;
}

function allocating(spec: StorageSpec, wait: Wait, made: { storage: Storage | undefined }): Steps<void> {
  return performPrivately(wait, () => {
    made.storage = tryAllocate(spec);
    return made.storage ? DONE : BUSY;
  });
}

export function* allocate(spec: StorageSpec, wait: Wait): Steps<Storage> {
  const made = { storage: undefined as Storage | undefined };
  yield* allocating(spec, wait, made);
  return made.storage as Storage;
}

/** The blocking form, without the cost of a generator. */
export function allocateNow(spec: StorageSpec): Storage {
  const made = { storage: undefined as Storage | undefined };
  run(allocating(spec, Wait.BLOCKING, made));
  return made.storage as Storage;
}
