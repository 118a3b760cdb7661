// Copies between vectors and users' own arrays. No mirror is made for them.
//
// The addon touches a user's array only during a call, since the array may be detached or its thread terminated at
// any other time. So a large async copy goes in slices, and through a private vector: the lease then covers one
// copy between two vectors, and never waits on the event loop. A large blocking upload with a timeout goes through a
// private vector too, so that it can give up half way and leave its target as it was.

import { HOST } from '../device/devices.js';
import { fail, isError } from '../errors/error.js';
import { Claim, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, STALE, type Status } from '../native/calls.js';
import { Duplicate } from '../residency/duplicate.js';
import {
  type ByteRange,
  contentsOf,
  deviceOfData,
  type Extent,
  extentsOf,
  lowestDevice,
  uniformlyValid,
} from '../residency/extents.js';
import { type StorageSpec, tryAllocate } from '../residency/new-storage.js';
import { probe, whenFresh } from '../residency/refresh.js';
import { isTurnDue, needsJob, type Steps, Wait, yieldToEventLoop } from '../wait/steps.js';
import { allocate, obtain } from './allocate.js';
import { runOperation, runWithoutLease } from './operation.js';

type Memory = NodeJS.TypedArray;

/** What the addon queues without waiting, and copies in well under a millisecond. */
export const SLICE_BYTES: number = 2 ** 21;

export function checkSameLength(claim: Claim, bytes: number, elementBytes: number): void {
  if (claim.bytes === bytes) return;
  const [own, other] = [claim.bytes / elementBytes, bytes / elementBytes];
  fail('LENGTH', `the vector has ${own} elements and the other side has ${other}. Copy through a view.`);
}

export function awaitQueuedWrites({ storage, begin, end }: ByteRange, device: number, wait: Wait): Steps<void> {
  return runWithoutLease(wait, () => {
    const status = probe([{ storage, begin, end, mode: READ }], device);
    return status === STALE ? DONE : status; // it has been spilled since it was written
  });
}

/** Before the slice at `at` is uploaded. It bounds the staging memory of the slices that are on their way. */
function awaitEarlierSlices(storage: Storage, at: number, device: number, wait: Wait): Steps<void> {
  const [begin, end] = [8, 7].map((slices) => Math.max(at - slices * SLICE_BYTES, 0));
  return awaitQueuedWrites({ storage, begin, end }, device, wait);
}

/** Fills a vector that no other thread knows yet, or `bytes` of it from `begin`. */
export function* fillFromArray(
  storage: Storage,
  device: number,
  memory: Memory,
  wait: Wait,
  begin = 0,
  bytes: number = storage.byteLength,
): Steps<void> {
  const slice = wait.blocking ? bytes : SLICE_BYTES;
  for (let at = 0; at < bytes; at += slice) {
    if (begin + at > 0) {
      if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
      if (device !== HOST) yield* awaitEarlierSlices(storage, begin + at, device, wait);
    }
    const count = Math.min(slice, bytes - at);
    yield* runWithoutLease(wait, () =>
      native.operations.copyIn(storage.id, begin + at, device, memory, at, count, wait.copyLimitMs()),
    );
  }
}

function temporary(device: number, bytes: number): StorageSpec {
  return { device, byteLength: bytes, capacity: bytes, uncounted: bytes <= SLICE_BYTES };
}

/** Undefined if there is no room. The call that wants it can do without, so nothing is spilled or collected for it. */
function allocateIfRoom(spec: StorageSpec, wait: Wait): Steps<Storage | undefined> {
  return obtain<Storage | undefined>(wait, () => {
    try {
      return tryAllocate(spec);
    } catch (error) {
      if (isError(error, 'OUT_OF_MEMORY')) return undefined;
      throw error;
    }
  });
}

/**
 * Gives `use` a step that writes all of `memory` to the start of a range. `near` guesses that range's device, for the
 * temporary.
 */
export function* withArraySource<R>(
  memory: Memory,
  near: () => number,
  wait: Wait,
  use: (write: (target: ByteRange, device: number) => Status) => Steps<R>,
): Steps<R> {
  const bytes = memory.byteLength;
  const directly = (limitMs: number): Steps<R> =>
    use(({ storage, begin }, device) => native.operations.copyIn(storage.id, begin, device, memory, 0, bytes, limitMs));
  if (wait.blocksToTheEnd) return yield* directly(Infinity);
  if (bytes <= SLICE_BYTES) return yield* directly(0); // which is only queued

  function* through(staged: Storage, stagedOn: number): Steps<R> {
    try {
      yield* fillFromArray(staged, stagedOn, memory, wait);
      return yield* use(({ storage, begin }, device) =>
        native.operations.copy(storage.id, begin, device, staged.id, 0, stagedOn, bytes, needsJob(bytes)),
      );
    } finally {
      staged.dispose();
    }
  }

  const device = near();
  if (device !== HOST) {
    try {
      const staged = yield* allocateIfRoom(temporary(device, bytes), wait);
      if (staged) return yield* through(staged, device);
    } catch (error) {
      if (!isError(error, 'OUT_OF_MEMORY')) throw error; // the temporary may have taken the target's own room
    }
  }
  return yield* wait.blocking ? directly(Infinity) : through(yield* allocate(temporary(HOST, bytes), wait), HOST);
}

/** `check` runs under the lease, and may refuse the copy. */
export function copyFromArray(
  target: Claim,
  memory: Memory,
  device: number | undefined,
  wait: Wait,
  check: () => void,
): Steps<void> {
  const where = (): number => device ?? deviceOfData([target]);
  return withArraySource(memory, where, wait, (write) =>
    runOperation([target], device, wait, () => {
      check();
      return write(target, where());
    }),
  );
}

/** Copies a range that nobody can write meanwhile into `memory` in slices, between which the event loop turns. */
export function* drain(range: ByteRange, memory: Memory, wait: Wait): Steps<void> {
  const { storage } = range;
  let bounce: Storage | undefined;
  try {
    for (const { begin, end, source: device } of extentsOf(range)) {
      if (device !== HOST) bounce ??= yield* allocate(temporary(HOST, SLICE_BYTES), wait);
      for (let at = begin; at < end; at += SLICE_BYTES) {
        const [bytes, offset] = [Math.min(SLICE_BYTES, end - at), at - range.begin];
        const readWith = (call: () => Status): Steps<void> =>
          runWithoutLease(wait, () => whenFresh([new Claim(storage, at, at + bytes, READ)], device, false, call));
        if (offset > 0) yield* yieldToEventLoop(wait);
        if (bounce && device !== HOST) {
          const { id } = bounce;
          yield* readWith(() => native.operations.copy(id, 0, HOST, storage.id, at, device, bytes, needsJob(bytes)));
          yield* runWithoutLease(wait, () => native.operations.copyOut(id, 0, HOST, memory, offset, bytes, Infinity));
        } else yield* readWith(() => native.operations.copyOut(storage.id, at, HOST, memory, offset, bytes, Infinity));
      }
    }
  } finally {
    bounce?.dispose();
  }
}

/**
 * A private copy of a range. Each extent is copied within its device, or to the host if the range is small or the
 * device is full.
 */
class Snapshot extends Duplicate {
  #onHost = false;

  capture(source: Claim, first: Extent): Status {
    this.#onHost ||= source.bytes <= SLICE_BYTES;
    try {
      const spec = temporary(this.#onHost ? HOST : first.source, source.bytes);
      return this.step(source, source.epoch, spec, (extent) => [[this.#onHost ? HOST : extent.source, extent.source]]);
    } catch (error) {
      if (this.#onHost || !isError(error, 'OUT_OF_MEMORY')) throw error;
      this.#onHost = true;
      return this.capture(source, first);
    }
  }
}

function copyOut({ storage, begin: origin }: Claim, extents: readonly Extent[], memory: Memory, wait: Wait): Status {
  for (const { begin, end, source } of extents) {
    const [offset, bytes] = [begin - origin, end - begin];
    const status = native.operations.copyOut(storage.id, begin, source, memory, offset, bytes, wait.copyLimitMs());
    if (status !== DONE) return status;
  }
  return DONE;
}

/** A step that blocks until the range is at the start of `memory`. */
export function copyOutNow(source: Claim, memory: Memory): Status {
  const valid = uniformlyValid(source.storage);
  const only = lowestDevice(valid);
  if (valid !== 1 << only) return copyOut(source, extentsOf(source), memory, Wait.BLOCKING);
  return native.operations.copyOut(source.storage.id, source.begin, only, memory, 0, source.bytes, Infinity);
}

/** `provide` runs under the lease, perhaps several times, and gives memory for the range as it then is. */
export function* copyToArray(source: Claim, wait: Wait, provide: () => Memory): Steps<void> {
  let snapshot: Snapshot | undefined;
  let pending: Memory | undefined;
  try {
    yield* runOperation([source], undefined, wait, () => {
      const memory = provide();
      const extents = extentsOf(source);
      // A direct download looks at the time only between chunks if no memory can be pinned, so a small one with a
      // timeout goes the long way too.
      const direct =
        source.bytes <= SLICE_BYTES
          ? wait.blocksToTheEnd || extents.every((extent) => extent.source === HOST)
          : wait.blocking;
      pending = direct ? undefined : memory;
      if (direct) return copyOut(source, extents, memory, wait);
      snapshot ??= new Snapshot(true);
      return snapshot.capture(source, extents[0]);
    });
    if (pending && snapshot?.storage) yield* drain(contentsOf(snapshot.storage), pending, wait);
  } finally {
    snapshot?.dispose();
  }
}
