// New storage. Until it is exposed no other thread knows it, so it needs no leases.
import { BUSY, DONE, native, results, type Status } from '../device/native.js';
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
  readonly label?: string | undefined;
}

// As in native/bindings/storage.cc.
const BUFFER = 0;
const UNFINISHED = 1;
const EXPOSED = 2;

/** Undefined if the call was BUSY. */
export function tryAllocate(
  spec: StorageSpec,
  role: number = spec.uncounted ? BUFFER : UNFINISHED,
): Storage | undefined {
  const { device, byteLength, capacity, arena } = spec;
  const spare = spareAnchors.at(-1);
  const anchor = native.create(device, byteLength, capacity, arena, role, results, spare?.number);
  if (!anchor) return undefined;
  if (spare) spareAnchors.pop();
  if (spec.label) native.setLabel(results[0], spec.label);
  return new Storage(results[0], spare?.anchor ?? (anchor as SharedArrayBuffer), results[1] | 0);
}

/** Right after an allocation: whether its memory is all zero. */
export function wasZeroed(): boolean {
  return results[2] === 1;
}

export function* allocate(spec: StorageSpec, wait: Wait): Steps<Storage> {
  let storage: Storage | undefined;
  yield* performPrivately(wait, () => {
    storage = tryAllocate(spec);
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
  run(performPrivately(Wait.BLOCKING, step));
  return storage as Storage;
}
