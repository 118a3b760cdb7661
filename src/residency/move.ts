// Moving a vector to new memory on the same devices: into memory that other processes can map, or out of their reach.
import { HOST } from '../device/devices.js';
import { type Claim, claimEverything } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, type Status } from '../native/calls.js';
import { Duplicate, EpochOfContents, type Route } from './duplicate.js';
import { ALL_DEVICES, contentsOf, devicesIn, extentsOf } from './extents.js';
import { capacityOf, homeOfVector, liveKeepOnDevice, makeWholeMirror } from './mirrors.js';

// As `sharingOf` in native/bindings/storage.cc.
const PUBLISHED = 1;
const HAS_EXPORTABLE_MIRROR = 2;
const NEEDS_MOVE = 4;

const LEAST_TRIMMED_BYTES = 2 ** 26;

const has = ({ id }: Storage, flag: number): boolean => (native.storage.sharingOf(id) & flag) !== 0;

export const isPublished = (storage: Storage): boolean => has(storage, PUBLISHED);
/** Another process may have mapped it, so its memory must never become another vector's. */
export const mayBeMapped = (storage: Storage): boolean => has(storage, HAS_EXPORTABLE_MIRROR);
/** A loan on it was cut off, or it is published and not yet exportable. */
export const needsMove = (storage: Storage): boolean => has(storage, NEEDS_MOVE);

export class Move {
  readonly claim: Claim;
  readonly #next: Duplicate;
  readonly #epoch = new EpochOfContents();

  constructor(storage: Storage, blocking: boolean) {
    this.claim = claimEverything(storage);
    this.#next = new Duplicate(!blocking, true);
  }

  /** A step under a lease on `claim`, which fills the new memory. `keeper` is the vector that is to have it in the end. */
  prepare(keeper: Storage): Status {
    const { storage } = this.claim;
    const [contents, keptOn] = [contentsOf(storage), liveKeepOnDevice(keeper)];
    // The new mirrors may be backed whole, so a device that holds only a part gets none unless it has to.
    const whole = extentsOf(contents).reduce((mask, { valid }) => (valid ? mask & valid : mask), ALL_DEVICES);
    const wanted = whole | (keptOn === undefined ? 0 : 1 << keptOn);
    const route: Route = ({ valid, source }) => devicesIn(valid & wanted || 1 << source).map((each) => [each, each]);
    const home = homeOfVector(storage);
    const spec = {
      device: whole === 0 || whole & (1 << home) ? home : devicesIn(whole)[0],
      byteLength: contents.end,
      capacity: capacityOf(storage),
      exportable: isPublished(keeper),
    };
    return this.#next.step(contents, this.#epoch.of(this.claim), spec, route, (created) =>
      keptOn === undefined ? DONE : makeWholeMirror(created, keptOn),
    );
  }

  /** Swaps the new memory in. Call it in the step in which `prepare` was DONE. */
  commit(): void {
    const { storage } = this.claim;
    const isCached = !mayBeMapped(storage) && storage.byteLength >= LEAST_TRIMMED_BYTES;
    const holders = isCached ? extentsOf(contentsOf(storage)).reduce((mask, { valid }) => mask | valid, 0) : 0;
    native.storage.swap(storage.id, (this.#next.storage as Storage).id);
    this.dispose();
    // Other processes need the GPU too, and cannot use what this one has cached.
    for (const device of devicesIn(holders)) if (device !== HOST) native.memory.trimSoon(device);
  }

  dispose(): void {
    this.#next.dispose();
  }
}
