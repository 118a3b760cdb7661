// Copying a range into new storage, extent by extent, in a step that may be called several times.
import { BUSY, DONE, native, type Status } from '../device/native.js';
import { type StorageSpec, tryAllocate } from './allocate.js';
import { type ByteRange, type Extent, extentsOf } from './extents.js';
import type { Storage } from './storage.js';

/** The devices that an extent is copied to and from. After the first pair, the two of each are the same. */
export type Route = (extent: Extent) => [to: number, from: number][];

export class Duplicate {
  storage: Storage | undefined;
  readonly #background: boolean;
  #spec: StorageSpec | undefined;
  /** The copies that are still to be queued, the next one last, and the epoch that they were planned in. */
  #pending: { epoch: number; copies: (() => Status)[] } | undefined;

  constructor(background: boolean) {
    this.#background = background;
  }

  /** Under a lease that was granted in `epoch`. If it has been given up in between, everything is copied anew. */
  step(source: ByteRange, epoch: number, spec: StorageSpec, route: Route): Status {
    if (this.#spec?.byteLength !== spec.byteLength || this.#spec.capacity !== spec.capacity) this.dispose();
    this.storage ??= tryAllocate(spec);
    if (!this.storage) return BUSY;
    this.#spec = spec;

    const copies = this.#pending?.epoch === epoch ? this.#pending.copies : this.#plan(this.storage, source, route);
    this.#pending = undefined; // after an error, the plan may name a GPU that is lost
    let status: Status = DONE;
    while (copies.length > 0 && status === DONE) {
      status = copies[copies.length - 1]();
      if (status === DONE) copies.pop();
    }
    if (status === DONE || status === BUSY) this.#pending = { epoch, copies };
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
      const { begin } = extent;
      const [at, bytes] = [begin - source.begin, extent.end - begin];
      return route(extent).map(
        ([to, from], index) =>
          () =>
            index === 0
              ? native.copy(id, at, to, origin, begin, from, bytes, this.#background)
              : native.copyAlso(id, at, origin, begin, to, bytes, this.#background),
      );
    };
    return extentsOf(source).flatMap(copiesOf).reverse();
  }
}
