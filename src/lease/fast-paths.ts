// Fast paths for a lease on a range that this object has leased before. They never wait. Each first tries
// without a lock, then once under the header lock. After a conflict it gives NO_RECORD, and the caller falls back to a
// LeaseRequest.
//
// A read needs no lock while the epoch is that of the last one. A write leaves its record in the table, biased:
//
//   BIASED             no lease. Its thread takes one, to write or to read, with a single compare-and-swap
//   BIASED, GRANTED    its thread holds the lease
//   GRANTED            the same, but another request has cleared the bias, so the next lease takes the header lock
//
// Every other lease on any of those bytes clears the bias first, and a new bias comes with a new epoch. So a biased
// write need not bump the epoch, and threads that write disjoint ranges share no cache line.
import * as layout from '../native/generated/layout.js';
import { type Mode, NO_RECORD, READ } from './claim.js';
import { findObstacle, type Requester, THREAD_BIT } from './conflicts.js';
import {
  BIASED,
  BYTE_LENGTH,
  bumpEpoch,
  DIRTY,
  DISPOSED,
  doubles,
  EPOCH,
  ERA,
  GRANTED,
  INTERESTED,
  loadAcquire,
  RECORD_WORDS,
  recordsOf,
  STATE,
  SUMMARY,
  storeRelease,
  WAIT_WORD,
  WRITES,
  words,
} from './control-block.js';
import { tryLock, unlock } from './locks.js';
import {
  AFTER_CACHED,
  afterLease,
  CACHED_RECORDS,
  dropRecord,
  FIRST_RECORD,
  fillRecord,
  takeCachedRecord,
  takeScannedRecord,
} from './records.js';
import type { Storage } from './storage.js';

/** A range that this thread has read, and that it can read again for as long as the epoch lasts. */
export interface CachedRead {
  readonly epoch: number;
  readonly era: number;
  readonly begin: number;
  readonly end: number;
}

/** Grants a read lease without the header lock, and gives its record. */
export function tryFastRead(storage: Storage, lastRead: CachedRead): number {
  const { header } = storage;
  if (words[header + EPOCH] !== lastRead.epoch || words[header + ERA] !== lastRead.era) return NO_RECORD;
  const record = takeScannedRecord(storage);
  if (record === NO_RECORD) return NO_RECORD;
  // Publish the record, then check the epoch again. A writer bumps the epoch, then scans the records. So either the
  // writer sees this record and waits, or this thread sees the new epoch and withdraws.
  fillRecord(record, storage.state, lastRead.begin, lastRead.end);
  Atomics.store(words, record, storage.key | GRANTED);
  if (Atomics.load(words, header + EPOCH) === lastRead.epoch) return record;
  dropRecord(record, storage);
  return NO_RECORD;
}

/** For each cached record: the serial number of the CachedLease that it serves. */
const cachedFor: number[] = new Array(CACHED_RECORDS).fill(0);
let lastSerial = 0;
/** Grows whenever a cached record is given to a range. */
let cachedVersion = 0;

const newcomer: Requester = {
  ticket: 0,
  blocking: true,
  urgent: false,
  overtook: false,
  predecessor: NO_RECORD,
  queueHead: NO_RECORD,
  queueLength: 0,
};

/** What a thread remembers of its leases on one range, for as long as the vector keeps its length. */
export class CachedLease implements CachedRead {
  readonly storage: Storage;
  readonly begin: number;
  readonly end: number;
  readonly byteLength: number;
  /** Of the last lease that was tried. */
  mode: Mode = READ;
  /**
   * The vector's epoch and era when it last took a lease under the header lock. While they last, it may read without the
   * lock. The era is -1 if it may not, because that lease was a write or went ahead of a waiting writer.
   */
  epoch = 0;
  era = -1;
  readonly serial: number = ++lastSerial;
  /** Which cached record serves it, if `cachedFor` still says so, and that record's key between leases. */
  cachedIndex = 0;
  idleKey = 0;

  constructor(storage: Storage, begin: number, end: number, byteLength: number) {
    this.storage = storage;
    this.begin = begin;
    this.end = end;
    this.byteLength = byteLength;
  }

  /**
   * Gives the record for `releaseFast`. With `dirty`, the thread's death would poison what it writes. A read that is not
   * biased keeps its record too, without any flag, and takes it again as `tryFastRead` would a new one.
   */
  tryLease(mode: Mode, dirty: boolean): number {
    const { storage, cachedIndex, idleKey } = this;
    const { header } = storage;
    const flags = mode === READ ? GRANTED : dirty ? GRANTED | WRITES | DIRTY : GRANTED | WRITES;
    const record = FIRST_RECORD + cachedIndex * RECORD_WORDS;
    this.mode = mode;
    const mayReuse = cachedFor[cachedIndex] === this.serial && (mode === READ || idleKey & BIASED);
    if (mayReuse && Atomics.compareExchange(words, record, idleKey, idleKey | flags) === idleKey) {
      const isCurrent =
        idleKey & BIASED
          ? Atomics.load(words, header + STATE) === storage.state &&
            doubles[(header + BYTE_LENGTH) >> 1] === this.byteLength
          : Atomics.load(words, header + EPOCH) === this.epoch && words[header + ERA] === this.era;
      if (isCurrent) return record;
      releaseFast(record, storage);
    }
    return this.#tryUnderLock(storage.key | flags, true);
  }

  /** A read lease that does not use the bias. Afterwards this is a CachedRead, unless it went ahead of a writer. */
  tryShare(): number {
    const record = tryFastRead(this.storage, this);
    this.mode = READ;
    return record === NO_RECORD ? this.#tryUnderLock(this.storage.key | GRANTED, false) : record;
  }

  #tryUnderLock(key: number, keeps: boolean): number {
    const { storage, begin, end } = this;
    const { header, state } = storage;
    if (words[header + STATE] !== state || !tryLock(header)) return NO_RECORD;
    let record = NO_RECORD;
    try {
      const epoch = key & WRITES ? bumpEpoch(header) : Atomics.load(words, header + EPOCH);
      words[header + INTERESTED] |= THREAD_BIT;
      newcomer.overtook = false;
      newcomer.predecessor = newcomer.queueHead = NO_RECORD;
      newcomer.queueLength = 0;
      if (findObstacle(header, key, begin, end, newcomer) !== NO_RECORD) return NO_RECORD;
      // A lease that went ahead of an urgent request leaves no right behind, or its repeats would starve that request.
      if (keeps && !newcomer.overtook) record = this.#keepRecord(key & WRITES ? storage.key | BIASED : storage.key);
      const bias = record === NO_RECORD ? 0 : this.idleKey & BIASED;
      if (record === NO_RECORD) record = takeScannedRecord(storage);
      if (record === NO_RECORD) return NO_RECORD;
      fillRecord(record, state, begin, end);
      storeRelease(record, key | bias);
      this.epoch = epoch;
      this.era = key & WRITES || newcomer.overtook ? -1 : words[header + ERA];
    } finally {
      unlock(header);
    }
    // The addon disposes and resizes without the header lock, so this looks only once the record is published.
    if (loadAcquire(header + STATE) === state && doubles[(header + BYTE_LENGTH) >> 1] === this.byteLength)
      return record;
    this.era = -1;
    releaseFast(record, storage);
    return NO_RECORD;
  }

  #keepRecord(idleKey: number): number {
    const last = FIRST_RECORD + this.cachedIndex * RECORD_WORDS;
    const record = cachedFor[this.cachedIndex] === this.serial ? last : takeCachedRecord();
    if (record === NO_RECORD || words[record] & GRANTED) return NO_RECORD;
    this.cachedIndex = (record - FIRST_RECORD) / RECORD_WORDS;
    if (cachedFor[this.cachedIndex] !== this.serial) cachedVersion++;
    this.idleKey = idleKey;
    cachedFor[this.cachedIndex] = this.serial;
    return record;
  }
}

/** Ends a lease that one of the fast paths gave. */
export function releaseFast(record: number, storage: Storage): void {
  if (record >= AFTER_CACHED) {
    dropRecord(record, storage);
    return;
  }
  Atomics.and(words, record, ~(GRANTED | WRITES | DIRTY));
  const { header } = storage;
  if (loadAcquire(header + WAIT_WORD) & 1 || loadAcquire(header + STATE) & DISPOSED) afterLease(storage);
}

/**
 * Leases on cached records that were held at once. While their vectors are unchanged, a native call can take them again
 * by itself. native/lease/retaken_leases.h describes the numbers.
 */
export class CachedLeaseSet {
  readonly numbers: Float64Array;
  readonly #headers: number[] = [];
  #version = -1;

  static numbersFor(count: number): number {
    return 1 + count * layout.CACHED_LEASE_NUMBERS;
  }

  constructor(numbers: Float64Array) {
    this.numbers = numbers;
  }

  /** To be called while they are held. */
  remember(leases: readonly CachedLease[], records: readonly number[]): void {
    const { numbers } = this;
    this.#version = -1;
    for (let i = 0, at = 1; i < leases.length; i++, at += layout.CACHED_LEASE_NUMBERS) {
      const { storage, idleKey, mode, byteLength, epoch, era } = leases[i];
      const { header } = storage;
      this.#headers[i] = header;
      numbers[at + layout.CACHED_LEASE_RECORD] = (records[i] - recordsOf(0)) / RECORD_WORDS;
      numbers[at + layout.CACHED_LEASE_IDLE_KEY] = idleKey;
      numbers[at + layout.CACHED_LEASE_FLAGS] = mode === READ ? GRANTED : GRANTED | WRITES;
      numbers[at + layout.CACHED_LEASE_EPOCH] = idleKey & BIASED ? Atomics.load(words, header + EPOCH) : epoch;
      numbers[at + layout.CACHED_LEASE_ERA] = idleKey & BIASED ? words[header + ERA] : era;
      numbers[at + layout.CACHED_LEASE_SUMMARY] = words[header + SUMMARY];
      // Only now, since the addon bumps the epoch after it has changed these.
      if (records[i] >= AFTER_CACHED || storage.disposed || storage.byteLength !== byteLength) return;
    }
    this.#version = cachedVersion;
  }

  forget(): void {
    this.#version = -1;
  }

  /** False once any of this thread's cached records has been given to another range. */
  isRemembered(): boolean {
    return this.#version === cachedVersion;
  }

  /** Due after a native call that has set the first number. */
  afterLeases(): void {
    this.numbers[0] = 0;
    for (const [i, header] of this.#headers.entries())
      afterLease({ header, key: this.numbers[1 + i * layout.CACHED_LEASE_NUMBERS + layout.CACHED_LEASE_IDLE_KEY] });
  }
}
