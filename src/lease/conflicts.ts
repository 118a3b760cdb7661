// Scanning the threads' records for a lease or an announcement that conflicts with a request.
//
// A record may be reused by its thread while it is being read. That can show a conflict which has just ended, and
// then the wait word has been notified, so the request tries again. It cannot hide a conflict. The scan runs under the
// header lock, and the only leases that are granted without that lock are fast reads, which check the epoch afterwards.
import { now } from '../native/clock.js';
import { type Claim, NO_RECORD } from './claim.js';
import {
  BEGIN,
  doubles,
  END,
  GRANTED,
  HOLDS_UNTIL,
  INTERESTED,
  isOlder,
  loadAcquire,
  NODE_THREAD_ID,
  OVERWRITES,
  RECORD_COUNT,
  RECORD_WORDS,
  recordsOf,
  SLOT_SHIFT,
  THREAD_COUNT,
  TICKET,
  threadAt,
  threadIndex,
  threadOfRecord,
  WRITES,
  words,
} from './control-block.js';

export const THREAD_BIT: number = 1 << (threadIndex % 32);

export function endOfRecords(thread: number): number {
  return recordsOf(thread) + loadAcquire(threadAt(thread) + RECORD_COUNT) * RECORD_WORDS;
}

/** Whether a record is on the vector of `key`, shares a byte with the range, and one of the two writes. */
export function clashes(record: number, key: number, begin: number, end: number): boolean {
  const other = loadAcquire(record);
  return (
    other !== 0 &&
    (other ^ key) >> SLOT_SHIFT === 0 &&
    ((other | key) & WRITES) !== 0 &&
    Math.max(begin, doubles[(record + BEGIN) >> 1]) < Math.min(end, doubles[(record + END) >> 1])
  );
}

/** A lease of `thread` that clashes with the range, or NO_RECORD. */
export function leaseAgainst(thread: number, key: number, begin: number, end: number): number {
  for (let record = recordsOf(thread), stop = endOfRecords(thread); record < stop; record += RECORD_WORDS) {
    if (loadAcquire(record) & GRANTED && clashes(record, key, begin, end)) return record;
  }
  return NO_RECORD;
}

export function leaseAgainstRecord(thread: number, record: number): number {
  return leaseAgainst(thread, loadAcquire(record), doubles[(record + BEGIN) >> 1], doubles[(record + END) >> 1]);
}

export interface Requester {
  /** 0 until it has had to wait, which makes it younger than all that have. */
  readonly ticket: number;
  readonly blocking: boolean;
  /** Set when it goes ahead of an announcement that is holding others back. */
  overtook: boolean;
}

function isHeldBackBy(announcement: number, requester: Requester): boolean {
  const ticket = words[announcement + TICKET];
  if (ticket === requester.ticket || ((words[announcement + HOLDS_UNTIL] - now()) | 0) <= 0) return false;
  const yields = requester.ticket === 0 || isOlder(ticket, requester.ticket);
  // A thread that blocks must not yield to its own async requests, or to one that waits for a lease that it holds.
  // Neither could go on while it is blocked.
  const inVain =
    requester.blocking &&
    (threadOfRecord(announcement) === threadIndex || leaseAgainstRecord(threadIndex, announcement) !== NO_RECORD);
  if (yields && !inVain) return true;
  requester.overtook = true;
  return false;
}

/**
 * Call this under the header lock. It gives a lease that conflicts with the claim, else an announcement that the claim
 * must yield to, else NO_RECORD. For a writer it also clears the INTERESTED bits of threads that have no record. That
 * is safe because the writer has bumped the epoch, so those threads must take the lock, and set their bit, next time.
 */
export function findObstacle(claim: Claim, requester: Requester): number {
  const { key, begin, end } = claim;
  const { header } = claim.storage;
  const threads = loadAcquire(THREAD_COUNT);
  let announcement = NO_RECORD;
  let stillInterested = THREAD_BIT;
  for (let left = words[header + INTERESTED]; left !== 0; left &= left - 1) {
    const bit = left & -left;
    for (let thread = 31 - Math.clz32(bit); thread < threads; thread += 32) {
      for (let record = recordsOf(thread), stop = endOfRecords(thread); record < stop; record += RECORD_WORDS) {
        const other = loadAcquire(record);
        if (other === 0 || (other ^ key) >> SLOT_SHIFT !== 0) continue;
        stillInterested |= bit;
        if (!clashes(record, key, begin, end)) continue;
        if (other & GRANTED) return record;
        if (announcement === NO_RECORD && isHeldBackBy(record, requester)) announcement = record;
      }
    }
  }
  if (key & WRITES) words[header + INTERESTED] = stillInterested;
  return announcement;
}

/** For a message: "thread 3 holds a write lease on bytes 0 to 16". */
export function describeRecord(record: number): string {
  const key = loadAcquire(record);
  const thread = threadOfRecord(record);
  const id = words[threadAt(thread) + NODE_THREAD_ID];
  const note = thread === threadIndex ? ' (this thread)' : id === 0 ? ' (the main thread)' : '';
  if (key === 0) return `thread ${id}${note} held a lease`;
  const mode = key & OVERWRITES ? 'an overwrite' : key & WRITES ? 'a write' : 'a read';
  const range = `bytes ${doubles[(record + BEGIN) >> 1]} to ${doubles[(record + END) >> 1]}`;
  return `thread ${id}${note} ${key & GRANTED ? 'holds' : 'is first in line for'} ${mode} lease on ${range}`;
}
