// Blocking waits that could never end: cycles that lead from blocked threads to the holders of what they wait for.
import { fail } from '../errors/error.js';
import { NO_RECORD } from './claim.js';
import { leaseAgainst, leaseAgainstRecord } from './conflicts.js';
import {
  ANNOUNCED,
  BLOCKED_TICKET,
  isOlder,
  loadAcquire,
  RECORD_COUNT,
  RECORD_WORDS,
  recordsOf,
  SCANNED_RECORDS,
  THREAD_COUNT,
  TICKET,
  threadAt,
  threadIndex,
  words,
} from './control-block.js';
import { describeRecord } from './describe-record.js';
import type { LeaseRequest } from './lease-request.js';
import { hasMoreRecordsThan } from './records.js';

export function checkOwnLeases({ claims }: LeaseRequest): void {
  for (const { key, begin, end } of claims) {
    const own = leaseAgainst(threadIndex, key, begin, end);
    if (own === NO_RECORD) continue;
    fail(
      'DEADLOCK',
      `${describeRecord(own)}, so a blocking wait for that range would never end. ` +
        'Release that lease first, take both at once with access(), or use the Async form.',
    );
  }
}

/** A lease of `holder` that the request of `waiter` with this ticket waits for, or NO_RECORD. */
function awaitedLease(waiter: number, ticket: number, holder: number): number {
  const count = Math.max(loadAcquire(threadAt(waiter) + RECORD_COUNT), SCANNED_RECORDS);
  for (let record = recordsOf(waiter), stop = record + count * RECORD_WORDS; record < stop; record += RECORD_WORDS) {
    if (!(loadAcquire(record) & ANNOUNCED) || words[record + TICKET] !== ticket) continue;
    const lease = leaseAgainstRecord(holder, record);
    if (lease !== NO_RECORD) return lease;
  }
  return NO_RECORD;
}

interface Link {
  ticket: number;
  lease: number;
}

/** A cycle in which this thread's request is the youngest, so that exactly one thread of it gives up. */
function findCycle(ownTicket: number): Link[] | undefined {
  const tickets = Array.from({ length: loadAcquire(THREAD_COUNT) }, (_, thread) =>
    Atomics.load(words, threadAt(thread) + BLOCKED_TICKET),
  );
  const unvisited = new Set(tickets.keys());
  const follow = (waiter: number): Link[] | undefined => {
    for (const holder of unvisited) {
      if (holder === waiter || tickets[holder] === 0 || isOlder(ownTicket, tickets[holder])) continue;
      const lease = awaitedLease(waiter, tickets[waiter], holder);
      if (lease === NO_RECORD) continue;
      const link = { ticket: tickets[waiter], lease };
      if (holder === threadIndex) return [link];
      unvisited.delete(holder);
      const rest = follow(holder);
      if (rest) return [link, ...rest];
    }
    return undefined;
  };
  return follow(threadIndex);
}

/**
 * The records are read without locks, so one sighting proves nothing. Two with the same tickets do: those threads
 * were blocked all the while, and a blocked thread's leases do not change.
 */
export function checkForCycle({ ticket, claims }: LeaseRequest): void {
  if (!hasMoreRecordsThan(claims.length)) return; // a thread that holds nothing is in no cycle
  const cycle = findCycle(ticket);
  if (!cycle || JSON.stringify(cycle) !== JSON.stringify(findCycle(ticket))) return;
  fail(
    'DEADLOCK',
    `threads are blocked on each other's leases: ${cycle.map(({ lease }) => describeRecord(lease)).join('; ')}. ` +
      'Take the vectors together with access().',
  );
}
