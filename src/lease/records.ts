// This thread's table of records. Readers share no cache line, since each writes only to its own table.

import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import {
  BEGIN,
  DISPOSED,
  doubles,
  END,
  HOLDS_UNTIL,
  loadAcquire,
  RECORD_COUNT,
  RECORD_STATE,
  RECORD_WORDS,
  RECORDS_PER_THREAD,
  recordsOf,
  SLOT_SHIFT,
  STATE,
  storeRelease,
  TICKET,
  thisThread,
  threadIndex,
  words,
} from './control-block.js';
import type { Storage } from './storage.js';
import { notifyWaiters } from './wait-words.js';

const FIRST_RECORD = recordsOf(threadIndex);

// The vector of each record in use. This also keeps it alive under a lease that its holder has lost track of.
const holders: (Storage | undefined)[] = [];
let lowestFree = 0;
let count = 0;

/** Gives the lowest free record, so that other threads have few to scan. */
export function takeRecord(storage: Storage): number {
  let index = lowestFree;
  while (index < count && holders[index] !== undefined) index++;
  if (index === count) {
    if (count === RECORDS_PER_THREAD) {
      fail('LIMIT', `this thread holds or waits for ${count} leases, which is the limit. Release or await some.`);
    }
    storeRelease(thisThread + RECORD_COUNT, ++count);
  }
  holders[index] = storage;
  lowestFree = index + 1;
  return FIRST_RECORD + index * RECORD_WORDS;
}

/** Writes all of a record but its key, which the caller stores last. */
export function fillRecord(record: number, state: number, begin: number, end: number, ticket = 0, until = 0): void {
  words[record + TICKET] = ticket;
  words[record + RECORD_STATE] = state;
  words[record + HOLDS_UNTIL] = until;
  doubles[(record + BEGIN) >> 1] = begin;
  doubles[(record + END) >> 1] = end;
}

/** To follow the end of a granted record: wakes its waiters, and completes a dispose that waited for it. */
export function afterLease({ header, key }: Storage): void {
  notifyWaiters(header);
  if (loadAcquire(header + STATE) & DISPOSED) native.storage.finishDispose(key >> SLOT_SHIFT);
}

export function dropRecord(record: number, storage: Storage): void {
  Atomics.store(words, record, 0);
  const index = (record - FIRST_RECORD) / RECORD_WORDS;
  holders[index] = undefined;
  if (index < lowestFree) lowestFree = index;
  while (count > 0 && holders[count - 1] === undefined) count--;
  storeRelease(thisThread + RECORD_COUNT, count);
  afterLease(storage);
}
