// Fast paths for a lease on a range that this object has leased before. They allocate nothing and never wait. If
// anything has changed or conflicts, they give NO_RECORD, and the caller falls back to a LeaseRequest.
//
// A read needs no lock while the epoch is that of the last one. A write leaves its record in the table, biased:
//
//   BIASED             no lease. Its thread takes one, to write or to read, with a single compare-and-swap
//   BIASED, GRANTED    its thread holds the lease
//   GRANTED            the same, but another request has cleared the bias, so the next lease takes the header lock
//
// Every other lease on any of those bytes clears the bias first, and a new bias comes with a new epoch. So a biased
// write need not bump the epoch, and threads that write disjoint ranges share no cache line.
import { type Mode, NO_RECORD, READ } from './claim.js';
import { findObstacle, type Requester, THREAD_BIT } from './conflicts.js';
import {
  BIASED,
  BYTE_LENGTH,
  bumpEpoch,
  DIRTY,
  doubles,
  EPOCH,
  ERA,
  GRANTED,
  INTERESTED,
  loadAcquire,
  RECORD_WORDS,
  STATE,
  storeRelease,
  WRITES,
  words,
} from './control-block.js';
import { tryLock, unlock } from './locks.js';
import {
  afterLease,
  dropRecord,
  FIRST_RECORD,
  FIRST_UNBIASED,
  fillRecord,
  takeBiasedRecord,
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

/** For each biased record, by its distance from the first: the serial number of the CachedLease that it serves. */
const biasedTo: number[] = new Array((FIRST_UNBIASED - FIRST_RECORD) / RECORD_WORDS).fill(0);
let lastSerial = 0;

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
  epoch = 0;
  era = -1;
  #biasIndex = 0;
  readonly #serial = ++lastSerial;

  constructor(storage: Storage, begin: number, end: number, byteLength: number) {
    this.storage = storage;
    this.begin = begin;
    this.end = end;
    this.byteLength = byteLength;
  }

  /** Gives the record for `releaseFast`. With `dirty`, the thread's death would poison the range. */
  tryLease(mode: Mode, dirty: boolean): number {
    const { storage } = this;
    const key = storage.key | GRANTED | (mode === READ ? 0 : dirty ? WRITES | DIRTY : WRITES);
    const idle = storage.key | BIASED;
    const record = FIRST_RECORD + this.#biasIndex * RECORD_WORDS;
    this.mode = mode;
    if (
      biasedTo[this.#biasIndex] !== this.#serial ||
      Atomics.compareExchange(words, record, idle, key | BIASED) !== idle
    ) {
      return mode === READ ? this.tryShare() : this.#unlessChanged(this.#tryUnderLock(key));
    }
    return this.#unlessChanged(record);
  }

  /** A read lease that does not use the bias. Afterwards this is a CachedRead, unless it went ahead of a writer. */
  tryShare(): number {
    const record = tryFastRead(this.storage, this);
    this.mode = READ;
    return record === NO_RECORD ? this.#unlessChanged(this.#tryUnderLock(this.storage.key | GRANTED)) : record;
  }

  /** The addon disposes and resizes without the header lock, so this looks only once the record is published. */
  #unlessChanged(record: number): number {
    if (record === NO_RECORD) return NO_RECORD;
    const { header, state } = this.storage;
    if (loadAcquire(header + STATE) === state && doubles[(header + BYTE_LENGTH) >> 1] === this.byteLength)
      return record;
    this.era = -1;
    releaseFast(record, this.storage);
    return NO_RECORD;
  }

  #tryUnderLock(key: number): number {
    const { storage, begin, end } = this;
    const { header } = storage;
    if (words[header + STATE] !== storage.state || !tryLock(header)) return NO_RECORD;
    try {
      const epoch = key & WRITES ? bumpEpoch(header) : Atomics.load(words, header + EPOCH);
      words[header + INTERESTED] |= THREAD_BIT;
      newcomer.overtook = false;
      newcomer.predecessor = newcomer.queueHead = NO_RECORD;
      newcomer.queueLength = 0;
      if (findObstacle(header, key, begin, end, newcomer) !== NO_RECORD) return NO_RECORD;
      // A lease that went ahead of an urgent request leaves no right behind, or its repeats would starve that request.
      const biased = key & WRITES && !newcomer.overtook ? this.#takeBias() : NO_RECORD;
      const record = biased === NO_RECORD ? takeScannedRecord(storage) : biased;
      if (record === NO_RECORD) return NO_RECORD;
      fillRecord(record, storage.state, begin, end);
      storeRelease(record, biased === NO_RECORD ? key : key | BIASED);
      this.epoch = epoch;
      this.era = key & WRITES || newcomer.overtook ? -1 : words[header + ERA];
      return record;
    } finally {
      unlock(header);
    }
  }

  #takeBias(): number {
    const last = FIRST_RECORD + this.#biasIndex * RECORD_WORDS;
    const record = biasedTo[this.#biasIndex] === this.#serial ? last : takeBiasedRecord();
    if (record === NO_RECORD) return NO_RECORD;
    this.#biasIndex = (record - FIRST_RECORD) / RECORD_WORDS;
    biasedTo[this.#biasIndex] = this.#serial;
    return record;
  }
}

/** Ends a lease that one of the fast paths gave. */
export function releaseFast(record: number, storage: Storage): void {
  if (record >= FIRST_UNBIASED) {
    dropRecord(record, storage);
    return;
  }
  Atomics.and(words, record, ~(GRANTED | WRITES | DIRTY));
  afterLease(storage);
}
