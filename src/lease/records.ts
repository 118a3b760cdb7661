// This thread's table of records. Readers share no cache line, since each writes only to its own table.
//
//   0 to 7      cached records, which stay in the table between leases
//   8 to 15     the records of requests, and of the fast paths
//   16 to 23    for the fast paths alone, so that they work however many leases the thread holds
//   the rest    further records of requests. Scans leave them out, and the addon's index finds them
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import { NO_RECORD } from './claim.js';
import {
  BEGIN,
  DISPOSED,
  doubles,
  END,
  GRANTED,
  HOLDS_UNTIL,
  loadAcquire,
  RECORD_COUNT,
  RECORD_MASK,
  RECORD_STATE,
  RECORD_WORDS,
  recordsOf,
  SCANNED_RECORDS,
  SLOT_SHIFT,
  STATE,
  storeRelease,
  TICKET,
  thisThread,
  threadIndex,
  WAIT_WORD,
  words,
} from './control-block.js';
import type { Storage } from './storage.js';
import { notifyWaiters } from './wait-words.js';

export const CACHED_RECORDS = 8;
const FOR_REQUESTS = 0xff00;
const FOR_FAST_PATHS = 0xffff00;
export const MOST_LEASES = 32768;

export const FIRST_RECORD: number = recordsOf(threadIndex);
export const AFTER_CACHED: number = FIRST_RECORD + CACHED_RECORDS * RECORD_WORDS;
const FIRST_INDEXED = FIRST_RECORD + SCANNED_RECORDS * RECORD_WORDS;

// The vector of each record in use. This keeps it alive under a lease that its holder has lost track of.
const holders: (Storage | undefined)[] = new Array(SCANNED_RECORDS).fill(undefined);
const freeIndexed: number[] = [];
let scannedInUse = 0;
let lastCached = 0;

/** A record that other threads find by scanning, or NO_RECORD if all are in use. */
export function takeScannedRecord(storage: Storage, allowed = FOR_FAST_PATHS): number {
  const free = allowed & ~scannedInUse;
  if (free === 0) return NO_RECORD;
  const index = 31 - Math.clz32(free & -free);
  scannedInUse |= free & -free;
  storeRelease(thisThread + RECORD_MASK, scannedInUse);
  holders[index] = storage;
  return FIRST_RECORD + index * RECORD_WORDS;
}

export function takeRecord(storage: Storage): number {
  const scanned = takeScannedRecord(storage, FOR_REQUESTS);
  if (scanned !== NO_RECORD) return scanned;
  if (
    freeIndexed.length === 0 &&
    holders.length > MOST_LEASES - SCANNED_RECORDS &&
    hasMoreRecordsThan(MOST_LEASES - 1)
  ) {
    fail('LIMIT', `this thread holds or waits for ${MOST_LEASES} leases, which is the limit. Release or await some.`);
  }
  const index = freeIndexed.pop() ?? holders.length;
  holders[index] = storage;
  words[thisThread + RECORD_COUNT] = holders.length;
  return FIRST_RECORD + index * RECORD_WORDS;
}

/**
 * The cached records are taken in turn, from the ranges that they served. NO_RECORD if a lease is running on the next.
 */
export function takeCachedRecord(): number {
  lastCached = (lastCached + 1) % CACHED_RECORDS;
  scannedInUse |= 1 << lastCached;
  storeRelease(thisThread + RECORD_MASK, scannedInUse);
  const record = FIRST_RECORD + lastCached * RECORD_WORDS;
  return words[record] & GRANTED ? NO_RECORD : record;
}

/** Whether this thread holds or waits for more than `count` leases. */
export function hasMoreRecordsThan(count: number): boolean {
  let inUse = holders.length - SCANNED_RECORDS - freeIndexed.length;
  for (let index = 0; index < SCANNED_RECORDS; index++) {
    if (holders[index] !== undefined || words[FIRST_RECORD + index * RECORD_WORDS] & GRANTED) inUse++;
  }
  return inUse > count;
}

/** Writes all of a record but its key, which the caller stores last. */
export function fillRecord(record: number, state: number, begin: number, end: number, ticket = 0, until = 0): void {
  words[record + TICKET] = ticket;
  words[record + RECORD_STATE] = state;
  words[record + HOLDS_UNTIL] = until;
  doubles[(record + BEGIN) >> 1] = begin;
  doubles[(record + END) >> 1] = end;
}

/** Tells spillers not to wait for this lease, since its holder decides when it ends. */
export function markOpenEnded(record: number): void {
  words[record + TICKET] = 0;
}

/** Shows a filled record to the other threads, or with a key of 0 hides it. */
export function storeKey(record: number, storage: Storage, key: number): void {
  if (record < FIRST_INDEXED) Atomics.store(words, record, key);
  else native.leases.publishRecord(record, storage.key >> SLOT_SHIFT, key);
}

/** Call this when a granted record has ended. It wakes the waiters, and completes a dispose that waited for it. */
export function afterLease({ header, key }: Pick<Storage, 'header' | 'key'>): void {
  notifyWaiters(header + WAIT_WORD);
  if (loadAcquire(header + STATE) & DISPOSED) native.storage.finishDispose(key >> SLOT_SHIFT);
}

export function dropRecord(record: number, storage: Storage): void {
  storeKey(record, storage, 0);
  const index = (record - FIRST_RECORD) / RECORD_WORDS;
  holders[index] = undefined;
  if (index < SCANNED_RECORDS) {
    scannedInUse &= ~(1 << index);
    storeRelease(thisThread + RECORD_MASK, scannedInUse);
  } else freeIndexed.push(index);
  afterLease(storage);
}
