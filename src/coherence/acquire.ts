// The loop at the heart of every operation: get the lease, try the step, wait for what was in its way.
import { awaitBlockers, glance } from '../device/blockers.js';
import { now } from '../device/clock.js';
import { BUSY, DONE, STALE, type Status } from '../device/native.js';
import { isObserved } from '../device/reports.js';
import { FINISHED, type Steps, type Wait } from '../device/steps.js';
import { fail } from '../errors/error.js';
import { BELL, BLOCKED_TICKET, thisThread, words } from './board.js';
import type { Claim } from './claim.js';
import { describeRecord } from './conflicts.js';
import { checkForCycle, checkOwnLeases } from './deadlock.js';
import { noLines, Place } from './lines.js';
import { awaitUnlocked } from './locks.js';
import { collectActivities, observedWait, reportActivities } from './observation.js';
import { Recovery } from './recovery.js';
import { Request } from './request.js';
import { AFTER_RELEASE, CHECKING, checkSeals } from './seals.js';
import { listen, SLEEP_MS, sleep } from './sleep.js';

/** What a step says: a Status, or in the async form the copy lock that it found taken. */
export type Outcome = Status | { readonly lockWord: number };

/** Called under the lease. Unless it returns DONE it must have changed nothing that matters, as it is called again. */
export type Step = () => Outcome;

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

/** The attempts at one step. */
class Attempts {
  readonly request: Request;
  begun = false;
  readonly #step: Step;
  #recovery: Recovery | undefined;

  constructor(request: Request, step: Step) {
    this.request = request;
    this.#step = step;
  }

  /** Undefined if the lease is not to be had at once. */
  next(): Outcome | undefined {
    const { request } = this;
    this.begun = true;
    if (!request.granted && !request.tryGrant(false)) return undefined;
    if (CHECKING) checkSeals(request.claims, AFTER_RELEASE);
    const observed = collectActivities();
    try {
      return this.#step();
    } catch (error) {
      this.#recovery ??= new Recovery();
      return this.#recovery.from(error, request.blocking);
    } finally {
      if (observed) reportActivities(request.claims);
    }
  }
}

type Ending = 'keep the lease' | 'release';

function* keepTrying(
  attempts: Attempts,
  first: Outcome | undefined,
  device: number | undefined,
  wait: Wait,
  ending: Ending,
): Steps<void> {
  const { request } = attempts;
  const place = wait.blocking || request.claims.length === 0 ? undefined : new Place(request.claims, device);
  let done = false;
  try {
    if (place && !attempts.begun) yield* place.awaitTurn(wait);
    for (let outcome = first; outcome !== DONE; outcome = attempts.next()) {
      if (outcome === STALE) continue;
      place?.join();
      if (outcome === undefined) {
        yield* observedWait(awaitGrant(request, wait), 'lease', request);
        continue;
      }
      if (place) request.suspend();
      if (outcome === BUSY) yield* observedWait(awaitBlockers(wait), 'device', request);
      else yield* observedWait(awaitUnlocked(outcome.lockWord), 'copy lock', request);
    }
    done = true;
  } finally {
    if (!done || ending === 'release') request.release();
    place?.leave();
  }
}

/** Most steps are DONE at the first attempt, so that is made at once, without the cost of a generator. */
function start(request: Request, device: number | undefined, wait: Wait, step: Step, ending: Ending): Steps<void> {
  const attempts = new Attempts(request, step);
  let first: Outcome | undefined = STALE;
  try {
    if (wait.blocking || noLines()) first = attempts.next();
    if (first === BUSY && wait.blocking && !isObserved() && glance()) first = attempts.next();
  } catch (error) {
    request.release();
    throw error;
  }
  if (first !== DONE) return keepTrying(attempts, first, device, wait, ending);
  if (ending === 'release') request.release();
  return FINISHED;
}

/**
 * Ends with the lease held, in the same turn in which `step` was DONE. `device` only tells requests apart.
 * A blocking call keeps the lease while it waits for a device. An async one holds nothing while the event loop turns.
 * It begins when it is called, so the result must be driven at once.
 */
export function acquire(request: Request, device: number | undefined, wait: Wait, step: Step): Steps<void> {
  return start(request, device, wait, step, 'keep the lease');
}

/** An operation of the library's own. Its lease ends with the step; events protect what the step has queued. */
export function perform(claims: readonly Claim[], device: number | undefined, wait: Wait, step: Step): Steps<void> {
  return start(new Request(claims, wait.blocking), device, wait, step, 'release');
}

// With no claims there is nothing to tell one call's request from another's.
const [NO_LEASE_BLOCKING, NO_LEASE_ASYNC] = [true, false].map((blocking) => new Request([], blocking));

/** A step on storage that no other thread knows. */
export function performPrivately(wait: Wait, step: Step): Steps<void> {
  return start(wait.blocking ? NO_LEASE_BLOCKING : NO_LEASE_ASYNC, undefined, wait, step, 'keep the lease');
}
