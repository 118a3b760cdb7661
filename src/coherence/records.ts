// This thread's table of records. Readers share no cache line, since each writes only to its own table.
import { native } from '../device/native.js';
import { fail } from '../errors/error.js';
import {
  BEGIN,
  DISPOSED,
  doubles,
  END,
  EPOCH,
  ERA,
  GRANTED,
  HOLDS_UNTIL,
  RECORD_COUNT,
  RECORD_STATE,
  RECORD_WORDS,
  RECORDS_PER_THREAD,
  recordsOf,
  SLOT_SHIFT,
  STATE,
  thisThread,
  threadIndex,
  words,
} from './board.js';
import { NO_RECORD } from './claim.js';
import { ring } from './sleep.js';
import type { Storage } from './storage.js';

const FIRST_RECORD = recordsOf(threadIndex);

// The vector of each record in use. This also keeps it alive under a lease that its holder has lost track of.
const holders: (Storage | undefined)[] = [];
let lowestFree = 0;
let count = 0;

/** The lowest free one, so that other threads have few to scan. */
export function takeRecord(storage: Storage): number {
  let index = lowestFree;
  while (index < count && holders[index] !== undefined) index++;
  if (index === count) {
    if (count === RECORDS_PER_THREAD) {
      fail('LIMIT', `this thread holds or waits for ${count} leases, which is the limit. Release or await some.`);
    }
    words[thisThread + RECORD_COUNT] = ++count;
  }
  holders[index] = storage;
  lowestFree = index + 1;
  return FIRST_RECORD + index * RECORD_WORDS;
}

export function publish(record: number, key: number, state: number, begin: number, end: number, until: number): void {
  words[record + RECORD_STATE] = state;
  words[record + HOLDS_UNTIL] = until;
  doubles[(record + BEGIN) >> 1] = begin;
  doubles[(record + END) >> 1] = end;
  Atomics.store(words, record, key);
}

/** To follow the end of a granted record: wakes its waiters, and completes a dispose that waited for it. */
export function afterLease({ header, key }: Storage): void {
  ring(header);
  if (words[header + STATE] & DISPOSED) native.finishDispose(key >> SLOT_SHIFT);
}

export function dropRecord(record: number, storage: Storage): void {
  Atomics.store(words, record, 0);
  const index = (record - FIRST_RECORD) / RECORD_WORDS;
  holders[index] = undefined;
  if (index < lowestFree) lowestFree = index;
  while (count > 0 && holders[count - 1] === undefined) count--;
  words[thisThread + RECORD_COUNT] = count;
  afterLease(storage);
}

/** A range that this thread has read on the host, and that it can read again for as long as the epoch lasts. */
export interface Pass {
  readonly epoch: number;
  readonly era: number;
  readonly begin: number;
  readonly end: number;
}

/** The fast path: a read lease with no lock and no native call, or NO_RECORD. */
export function readAgain(storage: Storage, pass: Pass): number {
  const { header } = storage;
  if (words[header + EPOCH] !== pass.epoch || words[header + ERA] !== pass.era) return NO_RECORD;
  // In this order. A writer bumps the epoch and then scans, so it sees this record or we see its epoch.
  const record = takeRecord(storage);
  publish(record, storage.key | GRANTED, storage.state, pass.begin, pass.end, 0);
  if (Atomics.load(words, header + EPOCH) === pass.epoch) return record;
  dropRecord(record, storage);
  return NO_RECORD;
}
