// The loop at the heart of every operation: get the lease, try the step, wait for what was in its way.
import { awaitBlockers } from '../device/blockers.js';
import { BUSY, DONE, type Status } from '../device/native.js';
import { now, type Steps, type Wait } from '../device/steps.js';
import { fail } from '../errors/error.js';
import { BELL, BLOCKED_TICKET, thisThread, words } from './board.js';
import type { Claim } from './claim.js';
import { describeRecord } from './conflicts.js';
import { checkForCycle, checkOwnLeases } from './deadlock.js';
import { Place } from './lines.js';
import { awaitUnlocked } from './locks.js';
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

/**
 * Returns with the lease held, in the same turn in which `step` was DONE. `device` only tells requests apart.
 * A blocking call keeps the lease while it waits for a device. An async one holds nothing while the event loop turns.
 */
export function* acquire(request: Request, device: number | undefined, wait: Wait, step: Step): Steps<void> {
  const place = wait.blocking || request.claims.length === 0 ? undefined : new Place(request.claims, device);
  let recovery: Recovery | undefined;
  try {
    if (place) yield* place.awaitTurn(wait);
    for (;;) {
      if (!request.granted && !request.tryGrant(false)) {
        place?.join();
        yield* awaitGrant(request, wait);
      }
      if (CHECKING) checkSeals(request.claims, AFTER_RELEASE);
      let outcome: Outcome;
      try {
        outcome = step();
      } catch (error) {
        recovery ??= new Recovery();
        outcome = recovery.from(error, wait.blocking);
      }
      if (outcome === DONE) return;
      if (typeof outcome === 'number' && outcome !== BUSY) continue;
      if (place) {
        place.join();
        request.suspend();
      }
      yield* outcome === BUSY ? awaitBlockers(wait) : awaitUnlocked(outcome.lockWord);
    }
  } catch (error) {
    request.release();
    throw error;
  } finally {
    place?.leave();
  }
}

/** An operation of the library's own. Its lease ends with the step; events protect what the step has queued. */
export function* perform(claims: readonly Claim[], device: number | undefined, wait: Wait, step: Step): Steps<void> {
  const request = new Request(claims, wait.blocking);
  yield* acquire(request, device, wait, step);
  request.release();
}

/** A step on storage that no other thread knows. */
export function performPrivately(wait: Wait, step: Step): Steps<void> {
  return perform([], undefined, wait, step);
}
