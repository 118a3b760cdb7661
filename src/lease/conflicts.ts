// Searching the threads' records for a lease or an announcement that conflicts with a request.
//
// A record may be reused by its thread while it is being read. That can show a conflict which has just ended, and the
// request then tries again. It cannot hide a conflict. The search runs under the header lock, and of the leases that
// are granted without that lock, fast reads check the epoch afterwards and biased records are in the table all along.
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { NO_RECORD } from './claim.js';
import {
  ANNOUNCED,
  BEGIN,
  BIASED,
  doubles,
  END,
  GRANTED,
  HOLDS_UNTIL,
  INDEX_SHARDS,
  INDEXED_COUNTS,
  INTERESTED,
  isOlder,
  loadAcquire,
  RECORD_MASK,
  RECORD_WORDS,
  recordsOf,
  SLOT_SHIFT,
  THREAD_COUNT,
  TICKET,
  threadAt,
  threadIndex,
  threadOfRecord,
  URGENT,
  WRITES,
  words,
} from './control-block.js';

export const THREAD_BIT: number = 1 << (threadIndex % 32);

/** How often a request that is not urgent looks at a biased record, to see whether its thread is using it. */
const LOOKS_BEFORE_REVOKING = 24;

function overlaps(record: number, begin: number, end: number): boolean {
  return Math.max(begin, doubles[(record + BEGIN) >> 1]) < Math.min(end, doubles[(record + END) >> 1]);
}

/** Whether two keys are on one vector, and one of them writes. */
function keysClash(first: number, second: number): boolean {
  return (first ^ second) >> SLOT_SHIFT === 0 && ((first | second) & WRITES) !== 0;
}

/** Whether a record has one of the `flags`, and conflicts with the range. */
export function clashes(record: number, flags: number, key: number, begin: number, end: number): boolean {
  const other = loadAcquire(record);
  return (other & flags) !== 0 && keysClash(other, key) && overlaps(record, begin, end);
}

function hasIndexed(key: number): boolean {
  return loadAcquire(INDEXED_COUNTS + ((key >> SLOT_SHIFT) % INDEX_SHARDS)) !== 0;
}

const NONE = new Float64Array(0);
let found = new Float64Array(16);

/** The indexed records that conflict with the range, up to the first lease, which is negated. */
function indexedClashes(key: number, begin: number, end: number, thread?: number): Float64Array {
  if (!hasIndexed(key)) return NONE;
  for (;;) {
    const count = native.leases.findClashes(key, begin, end, thread, found);
    if (count <= found.length) return count === 0 ? NONE : found.slice(0, count);
    found = new Float64Array(2 * count);
  }
}

/** A lease of `thread` that conflicts with the range, or NO_RECORD. */
export function leaseAgainst(thread: number, key: number, begin: number, end: number): number {
  for (let left = loadAcquire(threadAt(thread) + RECORD_MASK); left !== 0; left &= left - 1) {
    const record = recordsOf(thread) + (31 - Math.clz32(left & -left)) * RECORD_WORDS;
    if (clashes(record, GRANTED, key, begin, end)) return record;
  }
  const last = indexedClashes(key, begin, end, thread).at(-1) ?? 0;
  return last < 0 ? -last : NO_RECORD;
}

export function leaseAgainstRecord(thread: number, record: number): number {
  return leaseAgainst(thread, loadAcquire(record), doubles[(record + BEGIN) >> 1], doubles[(record + END) >> 1]);
}

export interface Requester {
  /** 0 until it has had to wait, which makes it younger than all that have. */
  readonly ticket: number;
  readonly blocking: boolean;
  /** It takes a range from a biased record even while that is in use again and again. */
  readonly urgent: boolean;
  /** Set when it goes ahead of an announcement that is holding others back. */
  overtook: boolean;
  /** Set to the youngest and the oldest of the announcements that it would queue behind. */
  predecessor: number;
  queueHead: number;
  /** Set to their number. */
  queueLength: number;
}

/** Notes a conflicting announcement in the requester's queue, and tells whether the requester must yield to it. */
function meetAnnouncement(record: number, requester: Requester, time: number): boolean {
  const ticket = words[record + TICKET];
  if (ticket === requester.ticket || ((words[record + HOLDS_UNTIL] - time) | 0) <= 0) return false;
  const isOwn = threadOfRecord(record) === threadIndex;
  const holds = isOwn || (words[record] & URGENT) !== 0;
  // A thread that blocks must not yield to its own async requests, or to one that waits for a lease that it holds.
  // Neither could go on while it is blocked.
  const inVain = requester.blocking && (isOwn || (holds && leaseAgainstRecord(threadIndex, record) !== NO_RECORD));
  if (inVain || (requester.ticket !== 0 && isOlder(requester.ticket, ticket))) {
    requester.overtook ||= holds;
    return false;
  }
  if (holds || !requester.urgent) {
    const { predecessor, queueHead } = requester;
    requester.queueLength++;
    if (predecessor === NO_RECORD || isOlder(words[predecessor + TICKET], ticket)) requester.predecessor = record;
    if (queueHead === NO_RECORD || isOlder(ticket, words[queueHead + TICKET])) requester.queueHead = record;
  }
  return holds;
}

/**
 * Takes the bias from a record, and tells whether the range is free then. A request that is not urgent first watches
 * the record for a moment, and leaves the bias to a thread that it sees using it. Otherwise the range would move
 * between cores at every lease.
 */
function revokeBias(record: number, key: number, urgent: boolean): boolean {
  const inTheWay = (other: number): boolean => (other & GRANTED) !== 0 && keysClash(other, key);
  if (!urgent && threadOfRecord(record) !== threadIndex) {
    for (let look = 0; look < LOOKS_BEFORE_REVOKING; look++) if (inTheWay(Atomics.load(words, record))) return false;
  }
  return !inTheWay(Atomics.and(words, record, ~BIASED));
}

/** Adds to `clashing` those of a thread's scanned records that matter to the range. False if none is on its vector. */
function scanThread(thread: number, key: number, begin: number, end: number): boolean {
  const first = recordsOf(thread);
  let isInterested = false;
  for (let left = loadAcquire(threadAt(thread) + RECORD_MASK); left !== 0; left &= left - 1) {
    const record = first + (31 - Math.clz32(left & -left)) * RECORD_WORDS;
    const other = loadAcquire(record);
    if ((other & (GRANTED | ANNOUNCED | BIASED)) === 0 || (other ^ key) >> SLOT_SHIFT !== 0) continue;
    isInterested = true;
    if ((other | key) & (WRITES | BIASED) && overlaps(record, begin, end)) clashing.push(record, other);
  }
  return isInterested;
}

/** Records that the present search has found, each followed by the key that it had then. */
const clashing: number[] = [];

/**
 * Call this under the header lock. It gives a lease that conflicts with the range, else an announcement that the
 * requester must yield to, else NO_RECORD. In the last case no record is biased to any of the range any more.
 *
 * For a writer it also clears the INTERESTED bits of threads that have no record. That is safe because the writer has
 * bumped the epoch, so those threads must take the lock, and set their bit, next time.
 */
export function findObstacle(header: number, key: number, begin: number, end: number, requester: Requester): number {
  const threads = loadAcquire(THREAD_COUNT);
  let stillInterested = THREAD_BIT;
  // One loop over the threads of every set bit. V8 takes 50 ms in each worker to optimize the same as nested loops.
  for (let left = words[header + INTERESTED], group = 0; left !== 0; ) {
    const bit = left & -left;
    const thread = group + 31 - Math.clz32(bit);
    if (thread < threads && scanThread(thread, key, begin, end)) stillInterested |= bit;
    group = thread + 32 < threads ? group + 32 : 0;
    if (group === 0) left ^= bit;
  }
  if (key & WRITES) words[header + INTERESTED] = stillInterested;
  if (hasIndexed(key)) addIndexed(key, begin, end);
  return clashing.length === 0 ? NO_RECORD : pickObstacle(key, requester);
}

function addIndexed(key: number, begin: number, end: number): void {
  for (const record of indexedClashes(key, begin, end))
    clashing.push(Math.abs(record), record < 0 ? GRANTED : ANNOUNCED);
}

/** Empties `clashing`. */
function pickObstacle(key: number, requester: Requester): number {
  let lease = NO_RECORD;
  let announcement = NO_RECORD;
  let time = 0;
  const found = clashing.splice(0);
  for (let i = 0; i < found.length; i += 2) {
    const other = found[i + 1];
    if (other & ANNOUNCED) {
      time ||= now();
      if (meetAnnouncement(found[i], requester, time)) announcement = found[i];
    } else if (other & GRANTED && (!(other & BIASED) || (!requester.urgent && (other | key) & WRITES)))
      lease = found[i];
  }
  // A request that has to wait anyway leaves the biases alone, unless it is urgent.
  for (
    let i = 0;
    i < found.length && (requester.urgent || (lease === NO_RECORD && announcement === NO_RECORD));
    i += 2
  ) {
    if (found[i + 1] & BIASED && !revokeBias(found[i], key, requester.urgent)) lease = found[i];
  }
  return lease === NO_RECORD ? announcement : lease;
}
