// What a UVec object is underneath: a typed range of a storage, and the rights to it.

import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { Claim, type Mode, type Operand, OVERWRITE, READ, TO_LENGTH } from '../lease/claim.js';
import { CachedLease, type CachedRead } from '../lease/fast-paths.js';
import type { HostMirror, Storage } from '../lease/storage.js';
import { contentsOf } from '../residency/extents.js';
import { AFTER_RELEASE, CHECKING, checkGuardCopies } from '../residency/guard-copies.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { checkArrayLength, LONGEST_ARRAY } from '../types/elements.js';
import type { Layout } from '../types/layout.js';

export const REGION: unique symbol = Symbol('region');

const NO_BYTES = new SharedArrayBuffer(0);

/** A region's arrays over the host mirror, and the last read that found it valid there. */
export class HostMemo implements CachedRead {
  readonly mirror: HostMirror | undefined;
  readonly begin: number;
  readonly end: number;
  epoch = 0;
  /** -1 until it has been read. */
  era = -1;
  readonly #layout: Layout;
  /** Each is made by `arrayFor` when it is first needed. */
  forReading: HostArray<DType> | undefined;
  forWriting: HostArray<DType> | undefined;

  constructor(layout: Layout, mirror: HostMirror | undefined, begin: number, end: number) {
    this.#layout = layout;
    this.mirror = mirror;
    this.begin = begin;
    this.end = end;
  }

  arrayFor(mode: Mode): HostArray<DType> {
    return (mode === READ ? this.forReading : this.forWriting) ?? this.#makeArray(mode);
  }

  #makeArray(mode: Mode): HostArray<DType> {
    const { mirror, begin, end } = this;
    const [buffer, byteOffset] = mirror ? [mirror.buffer, mirror.byteOffset + begin] : [NO_BYTES, 0];
    const array = this.#layout.array(buffer, byteOffset, (end - begin) / this.#layout.size, mode === READ);
    if (mode === READ) this.forReading = array;
    else this.forWriting = array;
    return array;
  }
}

export class Region {
  /** Undefined once this object has let go. */
  storage: Storage | undefined;
  readonly layout: Layout;
  /** In bytes. `end` is TO_LENGTH for a whole vector. */
  readonly begin: number;
  readonly end: number;
  readonly writable: boolean;
  owner = false;
  /** Made at its first lease on the host. */
  memo: HostMemo | undefined;
  /** The last that `cachedLease` gave. */
  lease: CachedLease | undefined;
  #spanLease: CachedLease | undefined;
  #lastByteLength: number;

  constructor(storage: Storage, layout: Layout, begin: number, end: number, writable: boolean) {
    this.storage = storage;
    this.layout = layout;
    this.begin = begin;
    this.end = end;
    this.writable = writable;
    this.#lastByteLength = (end === TO_LENGTH ? storage.byteLength : end) - begin;
  }

  get whole(): boolean {
    return this.end === TO_LENGTH;
  }

  get disposed(): boolean {
    return this.storage?.disposed ?? true;
  }

  /** After disposal, the last that this object saw. */
  get byteLength(): number {
    if (this.whole && this.storage) {
      const { byteLength } = this.storage;
      if (!this.storage.disposed) this.#lastByteLength = byteLength;
    }
    return this.#lastByteLength;
  }

  get length(): number {
    return this.byteLength / this.layout.size;
  }

  /** The storage, which its owner may yet have disposed. */
  held(): Storage {
    return this.storage ?? fail('DISPOSED', 'this vector object has been disposed.');
  }

  live(): Storage {
    const storage = this.held();
    storage.checkAlive();
    return storage;
  }

  checkWritable(): void {
    if (!this.writable) fail('READONLY', 'the vector is read-only. Write through one that readonly() did not make.');
  }

  claim(mode: Mode): Claim {
    if (mode !== READ) this.checkWritable();
    return new Claim(this.held(), this.begin, this.end, mode, this);
  }

  /**
   * A claim for a user's callback, lease or kernel. That code was written for the length that the vector has now, so
   * what it overwrites leaves out the elements that are appended before it runs.
   */
  userClaim(mode: Mode): Claim {
    return mode === OVERWRITE ? this.claim(mode).capAtLength() : this.claim(mode);
  }

  /** A `userClaim` that is to be shown as one array. If it is too long for that, it is refused before anything changes. */
  hostClaim(mode: Mode): Claim {
    const claim = this.userClaim(mode);
    if ((this.whole ? claim.storage.byteLength : this.end - this.begin) > LONGEST_ARRAY) {
      checkArrayLength(this.layout, claim.resolve().bytes / this.layout.size);
    }
    return claim;
  }

  /** For the fast paths. Undefined if the range is empty, or if a Claim would be refused. */
  cachedLease(): CachedLease | undefined {
    const { storage } = this;
    if (storage === undefined) return undefined;
    const { byteLength } = storage;
    if (this.lease?.byteLength === byteLength) return this.lease;
    const end = this.end === TO_LENGTH ? byteLength : this.end;
    this.lease =
      this.begin < end && end <= byteLength ? new CachedLease(storage, this.begin, end, byteLength) : undefined;
    return this.lease;
  }

  /** The same for its elements from `first` up to `last`. */
  cachedLeaseOn(first: number, last: number): CachedLease | undefined {
    const { storage } = this;
    if (storage === undefined) return undefined;
    const { byteLength } = storage;
    const begin = this.begin + first * this.layout.size;
    const end = this.begin + last * this.layout.size;
    const known = this.#spanLease;
    if (known?.byteLength === byteLength && known.begin === begin && known.end === end) return known;
    this.#spanLease = begin < end && end <= byteLength ? new CachedLease(storage, begin, end, byteLength) : undefined;
    return this.#spanLease;
  }

  /** Its range as it is now, for a question that needs no lease. */
  range(): Claim {
    return this.claim(READ).resolve();
  }

  /** As `range().bytes`, without making a claim unless that would be refused. */
  #checkedByteLength(): number {
    const storage = this.held();
    const { byteLength } = storage;
    storage.checkAlive();
    return this.end > byteLength ? this.range().bytes : (this.whole ? byteLength : this.end) - this.begin;
  }

  /** Elements `begin` to `end` of it. */
  slice(begin: number, end?: number): Region {
    const bytes = this.#checkedByteLength();
    const storage = this.held();
    const { size } = this.layout;
    checkInteger(begin, 'begin', 0, bytes / size);
    const last = end === undefined ? bytes / size : checkInteger(end, 'end', begin, bytes / size);
    return new Region(storage, this.layout, this.begin + begin * size, this.begin + last * size, this.writable);
  }

  /** The claim on one element. It does not check that the region is writable. */
  elementClaim(index: number, mode: Mode): Claim {
    const bytes = this.#checkedByteLength();
    const storage = this.held();
    const { size } = this.layout;
    if (checkInteger(index, 'the index', 0) >= bytes / size)
      fail('RANGE', `index ${index} is outside ${bytes / size} elements.`);
    return new Claim(storage, this.begin + index * size, this.begin + (index + 1) * size, mode);
  }

  /** The array over the host mirror, under a lease on the range. */
  hostArray({ storage, begin, end, mode }: Operand & { mode: Mode }): HostArray<DType> {
    const mirror = begin === end ? undefined : storage.hostMirror();
    if (this.memo?.end === end && this.memo.mirror === mirror) return this.memo.arrayFor(mode);
    const memo = new HostMemo(this.layout, mirror, begin, end);
    if (storage === this.storage) this.memo = memo;
    return memo.arrayFor(mode);
  }

  dispose(): void {
    const { storage, owner } = this;
    this.#lastByteLength = this.byteLength;
    this.owner = false;
    this.storage = this.memo = this.lease = this.#spanLease = undefined;
    if (!owner || !storage) return;
    try {
      if (CHECKING) checkGuardCopies([contentsOf(storage)], AFTER_RELEASE);
    } finally {
      storage.dispose();
    }
  }
}

export function asRegion(value: unknown): Region | undefined {
  const region = (value as { [REGION]?: unknown } | null | undefined)?.[REGION];
  return region instanceof Region ? region : undefined;
}

export function regionOf(value: unknown, name: string): Region {
  return (
    asRegion(value) ?? fail('ARGUMENT', `${name} must be a UVec, not ${show(value)}. A handle needs UVec.attach().`)
  );
}
