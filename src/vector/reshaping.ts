// Giving a vector another length or capacity, in place if its mirrors are paged, and otherwise in new storage.

import { type Claim, OVERWRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { Duplicate, EpochOfContents, type Route } from '../residency/duplicate.js';
import { contentsOf } from '../residency/extents.js';
import { capacityOf, homeOfVector, liveKeepOnDevice, makeWholeMirror, roomOf } from '../residency/mirrors.js';
import { isPublished } from '../residency/move.js';
import { type Outcome, refresh } from '../residency/refresh.js';
import { queueFill, ZERO } from './fill.js';

/** What a vector is to become, in bytes. */
export interface TargetSize {
  readonly byteLength: number;
  readonly capacity: number;
  /** The bytes that keep their contents. The rest of the length is new. */
  readonly kept: number;
  readonly zero?: boolean;
  /** The bytes that need memory now, if not the new ones. The rest of a paged vector's capacity is only addresses. */
  readonly backed?: readonly [begin: number, end: number];
  /** A device that the caller has named gets a copy of the contents, even if they stay where they are. */
  readonly bringsContents?: boolean;
}

const backedRange = ({ backed, kept, byteLength }: TargetSize): readonly [number, number] =>
  backed ?? [kept, byteLength];

/** New storage is filled first and then swapped in, so a failure or the thread's death leaves the old. */
export class Reshaping {
  readonly claim: Claim;
  readonly #device: number | undefined;
  readonly #blocking: boolean;
  readonly #next: Duplicate;
  readonly #epoch = new EpochOfContents();
  /** The epoch of the first attempt that had to wait for the copy to the device that the caller named. */
  #heldUpIn: number | undefined;

  /** `claim` is from `claimEverything`. */
  constructor(claim: Claim, device: number | undefined, blocking: boolean) {
    this.claim = claim;
    this.#device = device;
    this.#blocking = blocking;
    this.#next = new Duplicate(!blocking, true);
  }

  /** Under a lease on `claim`. */
  step(size: TargetSize): Outcome {
    const { storage } = this.claim;
    const epoch = this.#epoch.of(this.claim);
    const device = this.#device ?? homeOfVector(storage);
    // Addresses are looked for only once it is clear that there can be memory for them.
    let inPlace = this.stepInPlace(size, device);
    if (inPlace === undefined) {
      const moved = this.relocate(size);
      inPlace = moved === DONE ? this.stepInPlace(size, device) : moved;
    }
    if (inPlace !== undefined) return inPlace;
    const setSize = (resized: Storage): Status => this.#setSize(resized, size, device);
    const [, backedBytes] = backedRange(size);
    if (size.capacity === capacityOf(storage) && backedBytes <= roomOf(storage)) return setSize(storage);
    const arena = native.arenas.arenaOf(storage.id);
    const spec = {
      ...size,
      backedBytes,
      device,
      exportable: isPublished(storage),
      arena: arena ? new Uint8Array(arena) : undefined,
    };
    // Each extent moves within a device that holds it. The old storage goes as soon as the copies are queued, and
    // one that crossed the bus could still fail then. A device that the caller has named gets a second copy.
    const kept = { begin: 0, end: size.kept };
    if (this.#heldUpIn !== undefined && this.#heldUpIn !== epoch) {
      // Another thread took a lease while this waited, which restarts the copy into the new storage, and might do so
      // every time. So bring the data to the device in the old storage first. That progress survives a restart.
      const early = refresh({ storage, ...kept }, device, this.#blocking, 'use');
      if (early !== DONE) return early;
    }
    const keptOn = liveKeepOnDevice(storage);
    const route: Route = (extent) => {
      const holder = extent.valid & (1 << device) ? device : extent.source;
      const alsoKept = keptOn !== undefined && keptOn !== holder && extent.valid & (1 << keptOn);
      return (alsoKept ? [holder, keptOn] : [holder]).map((each) => [each, each]);
    };
    const setUp = (created: Storage): Status => {
      const status = keptOn === undefined ? DONE : makeWholeMirror(created, keptOn, backedBytes);
      return status === DONE ? setSize(created) : status;
    };
    let outcome: Outcome = this.#next.step({ storage, ...kept }, epoch, spec, route, setUp);
    const next = this.#next.storage as Storage;
    if (outcome === DONE && this.#device !== undefined) {
      outcome = refresh({ storage: next, ...kept }, device, this.#blocking, 'use');
      if (isBusy(outcome)) this.#heldUpIn ??= epoch;
    }
    if (outcome !== DONE) return outcome;
    native.storage.swap(storage.id, next.id);
    this.dispose();
    return DONE;
  }

  /** Under a lease on `claim`. Gives paged mirrors the addresses that they need, and is undefined if it cannot. */
  relocate(size: TargetSize): Status | undefined {
    const status = native.storage.relocate(this.claim.storage.id, backedRange(size)[1], size.capacity);
    return status === false ? undefined : status;
  }

  /**
   * Undefined if the vector needs new storage, or other addresses. To grow, a lease on the tail is enough, and for
   * `bringsContents` one for reading the rest.
   */
  stepInPlace(size: TargetSize, device: number): Outcome | undefined {
    const { storage } = this.claim;
    const [begin, end] = backedRange(size);
    const status = native.storage.setCapacity(storage.id, size.capacity, device, begin, end);
    if (status !== DONE) return status === false ? undefined : status;
    if (!size.bringsContents) return this.#setSize(storage, size, device);
    return this.#device === undefined ? DONE : refresh(contentsOf(storage), device, this.#blocking, 'use');
  }

  dispose(): void {
    this.#next.dispose();
  }

  #setSize(storage: Storage, { kept, byteLength, zero }: TargetSize, device: number): Status {
    if (!zero || kept === byteLength) return native.storage.resize(storage.id, kept, byteLength, device);
    return queueFill({ storage, begin: kept, end: byteLength, mode: OVERWRITE }, ZERO, device, this.#blocking, true);
  }
}
