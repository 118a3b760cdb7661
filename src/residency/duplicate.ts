// Copying a range into new storage, extent by extent, in a step that may be called several times.

import type { Claim } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { needsJob } from '../wait/steps.js';
import { type ByteRange, type Extent, extentsOf } from './extents.js';
import { type StorageSpec, tryAllocate } from './new-storage.js';

/** The devices that an extent is copied to and from. After the first pair, the two of each are the same. */
export type Route = (extent: Extent) => [to: number, from: number][];

/**
 * The epoch since which the contents under a write claim are unchanged. The async form gives its lease up to wait, and
 * taking it again bumps the epoch once. That must not count, or a step that waits for its own copies would never end.
 */
export class EpochOfContents {
  #last: number | undefined;
  #unchangedSince = 0;

  /** Call this exactly once in each step. */
  of({ epoch }: Claim): number {
    const last = this.#last;
    if (last === undefined || (epoch !== last && epoch !== ((last + 1) | 0))) this.#unchangedSince = epoch;
    this.#last = epoch;
    return this.#unchangedSince;
  }
}

export class Duplicate {
  storage: Storage | undefined;
  readonly #background: boolean;
  readonly #carriesDamage: boolean;
  #spec: StorageSpec | undefined;
  /** The copies that are still to be queued, the next one last, and the epoch that they were planned in. */
  #pending: { epoch: number; copies: (() => Status)[] } | undefined;

  /** With `carriesDamage`, what is poisoned or lost in the source becomes so in the copy, instead of being an error. */
  constructor(background: boolean, carriesDamage = false) {
    this.#carriesDamage = carriesDamage;
    this.#background = background;
  }

  /**
   * Call it under a lease that was granted in `epoch`. If that differs from the last call's, all copies start over.
   * `first` prepares the new storage ahead of them. Coming after them it might wait, and so start them over for ever.
   */
  step(
    source: ByteRange,
    epoch: number,
    spec: StorageSpec,
    route: Route,
    first?: (storage: Storage) => Status,
  ): Status {
    const old = this.#spec;
    if (old?.byteLength !== spec.byteLength || old.capacity !== spec.capacity || old.exportable !== spec.exportable)
      this.dispose();
    const storage = this.storage ?? tryAllocate({ backedBytes: 0, ...spec }); // each copy backs its own range
    if (isBusy(storage)) return storage;
    this.storage = storage;
    this.#spec = spec;
    const planned = (): (() => Status)[] => [...this.#plan(storage, source, route), () => first?.(storage) ?? DONE];
    const copies = this.#pending?.epoch === epoch ? this.#pending.copies : planned();
    this.#pending = undefined; // after an error, the plan may name a GPU that is lost
    let status: Status = DONE;
    while (copies.length > 0 && status === DONE) {
      status = copies[copies.length - 1]();
      if (status === DONE) copies.pop();
    }
    if (status === DONE || isBusy(status)) this.#pending = { epoch, copies };
    return status;
  }

  /** The storage becomes the caller's. */
  take(): Storage {
    const storage = this.storage as Storage;
    this.storage = this.#spec = this.#pending = undefined;
    return storage;
  }

  dispose(): void {
    if (this.storage) this.take().dispose();
  }

  #plan({ id }: Storage, source: ByteRange, route: Route): (() => Status)[] {
    const origin = source.storage.id;
    const copiesOf = (extent: Extent): (() => Status)[] => {
      const at = extent.begin - source.begin;
      const bytes = extent.end - extent.begin;
      const carriesPoison = this.#carriesDamage && extent.poisoned;
      const isLost = this.#carriesDamage && extent.valid === 0;
      // The mirrors of a poisoned range may differ, if a borrower that was cut off has gone on writing to one.
      const pairs = isLost ? [] : route(extent).slice(0, carriesPoison ? 1 : undefined);
      const copies = pairs.map(([to, from], index) => (): Status => {
        const args = [id, at, to, origin, extent.begin, from, bytes, this.#background && needsJob(bytes)] as const;
        if (at === 0 && index === 0 && !carriesPoison) return native.operations.copy(...args);
        return native.operations.copy(...args, { adds: index > 0, acceptsPoison: carriesPoison });
      });
      const markDamage = (): Status => {
        native.residency.markDamaged(id, at, at + bytes, carriesPoison, isLost);
        return DONE;
      };
      return isLost || carriesPoison ? [...copies, markDamage] : copies;
    };
    return extentsOf(source).flatMap(copiesOf).reverse();
  }
}
