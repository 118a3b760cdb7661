// Giving a vector another length or capacity, as a step under a lease on all of it.

import { HOST } from '../device/devices.js';
import { statusOf } from '../device/status.js';
import { type Claim, claimEverything } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { Duplicate, type Route } from '../residency/duplicate.js';
import { type ByteRange, deviceOfData, uniformlyValid } from '../residency/extents.js';
import { type Outcome, refresh } from '../residency/refresh.js';
import { workingKeptDevice } from './keep-on.js';

const capacityAndHome = new Float64Array(2);

/** What a vector is to become, in bytes. */
export interface TargetSize {
  readonly byteLength: number;
  readonly capacity: number;
  /** The bytes that keep their contents. The rest of the length is new. */
  readonly kept: number;
  readonly zero?: boolean;
}

export function capacityOf({ id }: Storage): number {
  native.storage.describeStorage(id, capacityAndHome);
  return capacityAndHome[0];
}

/**
 * The device on which a vector grows: the one that holds most of it. An empty vector stays where it was made, unless
 * that GPU is lost.
 */
export function homeOf(range: ByteRange): number {
  if (range.end > range.begin) return deviceOfData([range]);
  native.storage.describeStorage(range.storage.id, capacityAndHome);
  const home = capacityAndHome[1];
  return statusOf(home) === 'lost' ? (workingKeptDevice(range.storage) ?? HOST) : home;
}

/** Of a vector with more extents, only the last are weighed, so that an append costs the same however many it has. */
const MOST_WEIGHED_EXTENTS = 64;

export function homeOfVector(storage: Storage): number {
  const begin = uniformlyValid(storage) ? 0 : native.residency.beginOfLastExtents(storage.id, MOST_WEIGHED_EXTENTS);
  return homeOf({ storage, begin, end: Math.max(begin, storage.byteLength) });
}

/** New storage is filled first and then swapped in, so a failure or the thread's death leaves the old. */
export class Reshaping {
  readonly claim: Claim;
  readonly #device: number | undefined;
  readonly #blocking: boolean;
  readonly #next: Duplicate;
  #lastEpoch: number | undefined;
  #unchangedSince = 0;
  /** The epoch of the first attempt that had to wait for the copy to the device that the caller named. */
  #heldUpIn: number | undefined;

  constructor(storage: Storage, device: number | undefined, blocking: boolean) {
    this.claim = claimEverything(storage);
    this.#device = device;
    this.#blocking = blocking;
    this.#next = new Duplicate(!blocking, true);
  }

  /** Under a lease on `claim`. */
  step(size: TargetSize): Outcome {
    const { storage } = this.claim;
    const epoch = this.#epochOfContents();
    const device = this.#device ?? homeOfVector(storage);
    const setSize = ({ id }: Storage): Status =>
      native.storage.resize(id, size.kept, size.byteLength, device, size.zero ?? false, !this.#blocking);
    if (size.capacity === capacityOf(storage)) return setSize(storage);
    const arena = native.arenas.arenaOf(storage.id);
    const spec = { ...size, device, arena: arena ? new Uint8Array(arena) : undefined };
    // Each extent moves within a device that holds it. The old storage goes as soon as the copies are queued, and
    // one that crossed the bus could still fail then. A device that the caller has named gets a second copy.
    const kept = { begin: 0, end: size.kept };
    if (this.#heldUpIn !== undefined && this.#heldUpIn !== epoch) {
      // Another thread took a lease while this waited, which restarts the copy into the new storage, and might do so
      // every time. So bring the data to the device in the old storage first. That progress survives a restart.
      const early = refresh({ storage, ...kept }, device, this.#blocking, 'use');
      if (early !== DONE) return early;
    }
    const keptOn = workingKeptDevice(storage);
    const route: Route = (extent) => {
      const holder = extent.valid & (1 << device) ? device : extent.source;
      const alsoKept = keptOn !== undefined && keptOn !== holder && extent.valid & (1 << keptOn);
      return (alsoKept ? [holder, keptOn] : [holder]).map((each) => [each, each]);
    };
    const setUp = (created: Storage): Status => {
      const status = keptOn === undefined ? DONE : native.residency.makeMirror(created.id, keptOn);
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

  dispose(): void {
    this.#next.dispose();
  }

  /**
   * The async form gives its lease up to wait, and taking it again bumps the epoch once. That must not count as a
   * change, or a step that has to wait for its own copies would start over for ever.
   */
  #epochOfContents(): number {
    const { epoch } = this.claim;
    const last = this.#lastEpoch;
    if (last === undefined || (epoch !== last && epoch !== ((last + 1) | 0))) this.#unchangedSince = epoch;
    this.#lastEpoch = epoch;
    return this.#unchangedSince;
  }
}
