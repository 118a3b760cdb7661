// Waiting until a lease request is granted, its time is up, or it is found to be in a deadlock.
//
// Waiters for a range form a queue by their tickets. Each sleeps until the one before it has left the queue, so the end
// of a lease wakes only the head, or the readers at the head. Running threads may take the range ahead of it. Once it
// has been the head for a millisecond it becomes urgent, and they yield.
import { fail } from '../errors/error.js';
import { now } from '../native/clock.js';
import { delay, type Steps, type Wait } from '../wait/steps.js';
import { type Claim, NO_RECORD } from './claim.js';
import {
  ANNOUNCED,
  BLOCKED_TICKET,
  GRANTED,
  loadAcquire,
  QUEUE_WORD,
  THREAD_COUNT,
  TICKET,
  thisThread,
  threadAt,
  threadIndex,
  threadOfRecord,
  WAIT_WORD,
  words,
} from './control-block.js';
import { checkForCycle, checkOwnLeases } from './deadlock.js';
import { describeRecord } from './describe-record.js';
import { type LeaseRequest, retryMsBehind, URGENT_AFTER_MS } from './lease-request.js';
import { SLEEP_MS, sleepWhile } from './wait-words.js';

/** A head that was woken, but found the range taken again, pauses this long. A hot range then costs few wake-ups. */
const PAUSE_MS = 0.5;
/** About two microseconds, which is far less than a sleep takes. */
const SPINS = 200;

/** Tells whether the lease on a record ends within a moment. */
function spinWhileGranted(record: number): boolean {
  for (let spin = 0; spin < SPINS; spin++) if (!(Atomics.load(words, record) & GRANTED)) return true;
  return false;
}

function followPredecessor({ predecessor, retryMs }: LeaseRequest, wait: Wait): Steps<void> {
  const ticket = words[predecessor + TICKET];
  const isQueued = (): boolean =>
    (loadAcquire(predecessor) & ANNOUNCED) !== 0 && words[predecessor + TICKET] === ticket;
  // A thread may have any number of requests in the queue, and may be frozen. So it counts as one place only.
  const thread = threadOfRecord(predecessor);
  const limitMs = thread === threadIndex ? retryMs : Math.min(retryMs, retryMsBehind(loadAcquire(THREAD_COUNT)));
  return sleepWhile(threadAt(thread) + QUEUE_WORD, isQueued, wait, limitMs);
}

function awaitObstacle(request: LeaseRequest, wait: Wait, limitMs: number): Steps<void> {
  const { header } = (request.obstructed as Claim).storage;
  return sleepWhile(header + WAIT_WORD, () => request.isStillObstructed(), wait, limitMs);
}

export function* awaitGrant(request: LeaseRequest, wait: Wait): Steps<void> {
  if (wait.blocking) {
    checkOwnLeases(request);
    const maySpin = request.predecessor === NO_RECORD && wait.timeoutMs > 0;
    if (maySpin && spinWhileGranted(request.obstacle) && request.tryGrant(false)) return;
  }
  let nextCycleCheck = now() + SLEEP_MS;
  /** The ticket at the head of the queue, and since when it has been there. */
  let [headTicket, headSince] = [0, 0];
  let wasWoken = false;
  try {
    for (;;) {
      if (wait.remainingMs() === 0) {
        const holder = describeRecord(request.obstacle);
        fail('TIMEOUT', `no lease within ${wait.timeoutMs} ms: ${holder}. Allow more time, or keep leases short.`);
      }
      if (request.tryGrant(true)) return;
      const time = now();
      if (wait.blocking) {
        Atomics.store(words, thisThread + BLOCKED_TICKET, request.ticket);
        if (time >= nextCycleCheck) {
          checkForCycle(request);
          nextCycleCheck = time + SLEEP_MS;
        }
      }
      const isHead = request.predecessor === NO_RECORD;
      const ticket = isHead ? request.ticket : words[request.queueHead + TICKET];
      if (ticket !== headTicket) [headTicket, headSince] = [ticket, time];
      // A head that stays for long may be waiting for something else, so those behind it stop relying on it.
      const patienceMs = (isHead ? URGENT_AFTER_MS : SLEEP_MS) - (time - headSince);
      if (!request.urgent && patienceMs <= 0) {
        request.makeUrgent();
        continue;
      }
      if (!isHead) yield* followPredecessor(request, wait);
      else if (request.urgent) {
        const hasEnded = wait.blocking && words[request.obstacle] & GRANTED && spinWhileGranted(request.obstacle);
        if (!hasEnded) yield* awaitObstacle(request, wait, wait.blocking ? SLEEP_MS : Infinity);
      } else {
        yield* wasWoken ? delay(wait, PAUSE_MS) : awaitObstacle(request, wait, patienceMs);
        wasWoken = !wasWoken;
      }
      if (wait.remainingMs() === 0 && request.tryGrant(false)) return;
    }
  } finally {
    if (wait.blocking) Atomics.store(words, thisThread + BLOCKED_TICKET, 0);
  }
}
