// The loop at the heart of every operation: get the lease, try the step, wait for what was in its way.
import { glance } from '../device/blockers.js';
import { now } from '../device/clock.js';
import { BUSY, DONE, STALE } from '../device/native.js';
import { isObserved } from '../device/reports.js';
import { FINISHED, type Steps, type Wait } from '../device/steps.js';
import { fail } from '../errors/error.js';
import { type Attempt, Attempts, type Step } from './attempts.js';
import { BELL, BLOCKED_TICKET, thisThread, words } from './board.js';
import type { Claim } from './claim.js';
import { describeRecord } from './conflicts.js';
import { checkForCycle, checkOwnLeases } from './deadlock.js';
import { noLines, Place } from './lines.js';
import { awaitUnlocked } from './locks.js';
import { observedWait } from './observation.js';
import { NO_ROOM, type Recovery } from './recovery.js';
import { Request } from './request.js';
import { listen, SLEEP_MS, sleep } from './sleep.js';

function* awaitGrant(request: Request, wait: Wait): Steps<void> {
  if (wait.blocking) checkOwnLeases(request);
  let nextCycleCheck = now() + SLEEP_MS;
  try {
    for (;;) {
      if (wait.remainingMs() === 0) {
        const holder = describeRecord(request.obstacle);
        fail('TIMEOUT', `no lease within ${wait.timeoutMs} ms: ${holder}. Allow more time, or keep leases short.`);
      }
      const { header } = (request.obstructed as Claim).storage;
      const bell = listen(header);
      if (request.tryGrant(true)) return;
      if ((request.obstructed as Claim).storage.header !== header) continue;
      if (wait.blocking) {
        Atomics.store(words, thisThread + BLOCKED_TICKET, request.ticket);
        if (now() >= nextCycleCheck) {
          checkForCycle(request);
          nextCycleCheck = now() + SLEEP_MS;
        }
      }
      yield* sleep(header + BELL, bell, wait);
      if (wait.remainingMs() === 0 && request.tryGrant(false)) return;
    }
  } finally {
    if (wait.blocking) Atomics.store(words, thisThread + BLOCKED_TICKET, 0);
  }
}

const NO_CLAIMS: readonly Claim[] = [];

type Ending = 'keep the lease' | 'release';

function* keepTrying(
  attempts: Attempts,
  first: Attempt,
  device: number | undefined,
  wait: Wait,
  ending: Ending,
): Steps<void> {
  const { request } = attempts;
  const { claims } = request;
  const place = wait.blocking || claims.length === 0 ? undefined : new Place(() => `${claims.join()} ${device}`);
  let done = false;
  try {
    if (place && !attempts.begun) yield* place.awaitTurn(wait);
    for (let outcome = first; outcome !== DONE; outcome = attempts.next()) {
      if (outcome === STALE) continue;
      place?.join();
      if (outcome === undefined) {
        attempts.recovery?.standBack();
        yield* observedWait(awaitGrant(request, wait), 'lease', request);
      } else if (outcome === BUSY) {
        yield* observedWait(attempts.awaitDevice(wait), 'device', request);
      } else {
        // Short of room, a blocking call gives its lease up too, so that an older one can spill its mirrors.
        request.suspend();
        if (outcome === NO_ROOM)
          yield* observedWait((attempts.recovery as Recovery).awaitRoom(wait), 'device', request);
        else yield* observedWait(awaitUnlocked(outcome.lockWord), 'copy lock', request);
      }
    }
    done = true;
  } finally {
    attempts.recovery?.standBack();
    if (!done || ending === 'release') request.release();
    place?.leave();
  }
}

/** Most steps are DONE at the first attempt, so that is made at once, without the cost of a generator. */
function start(attempts: Attempts, device: number | undefined, wait: Wait, ending: Ending): Steps<void> {
  const { request } = attempts;
  let first: Attempt = STALE;
  try {
    if (wait.blocking || noLines()) first = attempts.next();
    if (first === BUSY && wait.blocking && !isObserved() && glance()) first = attempts.next();
  } catch (error) {
    attempts.recovery?.standBack();
    request.release();
    throw error;
  }
  if (first !== DONE) return keepTrying(attempts, first, device, wait, ending);
  attempts.recovery?.standBack();
  if (ending === 'release') request.release();
  return FINISHED;
}

/**
 * Ends with the lease held, in the same turn in which `step` was DONE. `device` only tells requests apart, and
 * `prepare` does the step's waiting without its effect. It begins when it is called, so the result must be driven at once.
 */
export function acquire(
  request: Request,
  device: number | undefined,
  wait: Wait,
  step: Step,
  prepare: Step,
): Steps<void> {
  return start(new Attempts(request, step, prepare), device, wait, 'keep the lease');
}

/** An operation of the library's own. Its lease ends with the step; events protect what the step has queued. */
export function perform(claims: readonly Claim[], device: number | undefined, wait: Wait, step: Step): Steps<void> {
  return start(new Attempts(new Request(claims, wait.blocking), step), device, wait, 'release');
}

/** A step on storage that no other thread knows. */
export function performPrivately(wait: Wait, step: Step): Steps<void> {
  return perform(NO_CLAIMS, undefined, wait, step);
}
