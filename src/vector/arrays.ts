// Copies between vectors and users' own arrays. No mirror is made for them.
//
// The addon touches a user's array only during a call, since the array may be detached or its thread terminated at
// any other time. So a large async copy goes in slices, and through a private vector: the lease then covers one
// copy between two vectors, and never waits on the event loop.
import { perform } from '../coherence/acquire.js';
import { Claim, READ, toOperands } from '../coherence/claim.js';
import { busiestGpu, type Extent, extentsOf, sourceOf } from '../coherence/extents.js';
import { allocate, type Storage, tryAllocate } from '../coherence/storage.js';
import { persist } from '../device/blockers.js';
import { HOST } from '../device/devices.js';
import { BUSY, DONE, native, type Status } from '../device/native.js';
import { breathe, type Steps, type Wait } from '../device/steps.js';
import { fail, isError } from '../errors/error.js';

type Memory = NodeJS.TypedArray;

/** What the addon queues without waiting, and copies in well under a millisecond. */
const SLICE_BYTES = 2 ** 21;

export function checkSameLength(claim: Claim, bytes: number, elementBytes: number): void {
  if (claim.bytes === bytes) return;
  const [own, other] = [claim.bytes / elementBytes, bytes / elementBytes];
  fail('LENGTH', `the vector has ${own} elements and the other side has ${other}. Copy through a view.`);
}

function settled(storage: Storage, begin: number, end: number, device: number, wait: Wait): Steps<void> {
  return persist(wait, () => native.probe(device, toOperands([new Claim(storage, begin, end, READ)]), 1));
}

/** Fills a vector that no other thread knows yet. */
export function* fillFromArray(storage: Storage, device: number, memory: Memory, wait: Wait): Steps<void> {
  const { id, byteLength } = storage;
  const slice = wait.blocking ? byteLength : SLICE_BYTES;
  for (let at = 0; at < byteLength; at += slice) {
    if (at > 0) {
      yield* breathe(wait);
      yield* settled(storage, Math.max(at - 8 * slice, 0), Math.max(at - 7 * slice, 0), device, wait);
    }
    yield* persist(wait, () => native.copyIn(id, at, device, memory, at, Math.min(slice, byteLength - at)));
  }
}

/** A private vector on `device`, or on the host if there is no room for it there. */
function* allocateNear(device: number, bytes: number, wait: Wait): Steps<[Storage, number]> {
  try {
    return [yield* allocate(device, bytes, bytes, wait), device];
  } catch (error) {
    if (device === HOST || !isError(error, 'OUT_OF_MEMORY')) throw error;
    return yield* allocateNear(HOST, bytes, wait);
  }
}

/** `check` runs under the lease, and may refuse the copy. */
export function* copyFromArray(
  target: Claim,
  memory: Memory,
  device: number | undefined,
  wait: Wait,
  check: () => void,
): Steps<void> {
  const bytes = memory.byteLength;
  const where = (): number => device ?? busiestGpu([target]) ?? HOST;
  if (wait.blocking || bytes <= SLICE_BYTES) {
    return yield* perform([target], device, wait, () => {
      check();
      return native.copyIn(target.storage.id, target.begin, where(), memory, 0, bytes);
    });
  }
  target.resolve();
  check();
  const [staged, stagedOn] = yield* allocateNear(where(), bytes, wait);
  try {
    yield* fillFromArray(staged, stagedOn, memory, wait);
    yield* perform([target], device, wait, () => {
      check();
      return native.copy(target.storage.id, target.begin, where(), staged.id, 0, stagedOn, bytes, true);
    });
  } finally {
    staged.dispose();
  }
}

function forEachExtent(extents: readonly Extent[], call: (extent: Extent, source: number) => Status): Status {
  for (const extent of extents) {
    const status = call(extent, sourceOf(extent));
    if (status !== DONE) return status;
  }
  return DONE;
}

/** Empties a private vector into `memory`. */
function* drain(storage: Storage, memory: Memory, wait: Wait): Steps<void> {
  let bounce: Storage | undefined;
  try {
    for (const extent of extentsOf({ storage, begin: 0, end: storage.byteLength })) {
      const device = sourceOf(extent);
      if (device !== HOST) bounce ??= yield* allocate(HOST, SLICE_BYTES, SLICE_BYTES, wait);
      for (let at = extent.begin; at < extent.end; at += SLICE_BYTES) {
        const bytes = Math.min(SLICE_BYTES, extent.end - at);
        const [{ id }, begin] = bounce && device !== HOST ? [bounce, 0] : [storage, at];
        if (device !== HOST) yield* persist(wait, () => native.copy(id, 0, HOST, storage.id, at, device, bytes, true));
        if (at > 0) yield* breathe(wait);
        yield* persist(wait, () => native.copyOut(id, begin, HOST, memory, at, bytes));
      }
    }
  } finally {
    bounce?.dispose();
  }
}

/** Each extent stays on its device, unless the whole is small or there is no room. */
class Snapshot {
  storage: Storage | undefined;
  #onHost = false;

  take(source: Claim, extents: readonly Extent[]): Status {
    this.#onHost ||= source.bytes <= SLICE_BYTES;
    try {
      return this.#copy(source, extents);
    } catch (error) {
      if (this.#onHost || !isError(error, 'OUT_OF_MEMORY')) throw error;
      this.#onHost = true;
      return this.#copy(source, extents);
    }
  }

  #copy({ storage, begin, bytes }: Claim, extents: readonly Extent[]): Status {
    if (this.storage?.byteLength !== bytes) {
      this.storage?.dispose();
      this.storage = undefined;
      this.storage = tryAllocate(this.#onHost ? HOST : sourceOf(extents[0]), bytes, bytes);
    }
    const id = this.storage?.id;
    if (id === undefined) return BUSY;
    return forEachExtent(extents, (extent, from) => {
      const size = extent.end - extent.begin;
      return native.copy(
        id,
        extent.begin - begin,
        this.#onHost ? HOST : from,
        storage.id,
        extent.begin,
        from,
        size,
        true,
      );
    });
  }
}

/** `provide` runs under the lease, perhaps several times, and gives memory for the range as it then is. */
export function* copyToArray(source: Claim, wait: Wait, provide: () => Memory): Steps<void> {
  const snapshot = new Snapshot();
  let pending: Memory | undefined;
  try {
    yield* perform([source], undefined, wait, () => {
      const memory = provide();
      const extents = extentsOf(source);
      const direct = wait.blocking || (source.bytes <= SLICE_BYTES && extents.every((each) => sourceOf(each) === HOST));
      pending = direct ? undefined : memory;
      if (!direct) return snapshot.take(source, extents);
      return forEachExtent(extents, ({ begin, end }, from) =>
        native.copyOut(source.storage.id, begin, from, memory, begin - source.begin, end - begin),
      );
    });
    if (pending && snapshot.storage) yield* drain(snapshot.storage, pending, wait);
  } finally {
    snapshot.storage?.dispose();
  }
}
