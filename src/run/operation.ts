// The one way to run an operation: take the lease, try the step, wait for whatever was in its way, and try again.
import { inContext } from '../errors/error.js';
import { awaitGrant } from '../lease/await-grant.js';
import type { Claim } from '../lease/claim.js';
import { awaitUnlocked } from '../lease/locks.js';
import { noneQueued, QueueEntry } from '../lease/request-queues.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, STALE } from '../native/calls.js';
import { Move, needsMove } from '../residency/move.js';
import { observedWait } from '../residency/observation.js';
import { isObserved } from '../trace/reports.js';
import { pollBriefly } from '../wait/blockers.js';
import { FINISHED, type Steps, type Wait } from '../wait/steps.js';
import { type Attempt, Attempts, type Step } from './attempts.js';
import { OperationRequest } from './operation-request.js';
import { checkNotRecording } from './recording.js';
import { NO_ROOM, type Recovery } from './recovery.js';
import { mayTakeShortcut, throwUnlessRecoverable } from './shortcuts.js';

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
  const queueEntry =
    wait.blocking || claims.length === 0 ? undefined : new QueueEntry(() => `${claims.join()} ${device}`);
  let done = false;
  try {
    if (queueEntry && !attempts.begun) yield* queueEntry.awaitTurn(wait);
    for (let outcome = first; outcome !== DONE; outcome = attempts.next()) {
      if (outcome === STALE) continue;
      queueEntry?.join();
      if (outcome === undefined) {
        attempts.recovery?.stopSpilling();
        yield* observedWait(awaitGrant(request, wait), 'lease', request);
      } else if (isBusy(outcome)) {
        yield* observedWait(attempts.awaitDevice(outcome, wait), 'device', request);
      } else if (outcome !== NO_ROOM && 'toMove' in outcome) {
        attempts.recovery?.stopSpilling();
        request.release();
        yield* moveIfNeeded(outcome.toMove, wait);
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
    attempts.recovery?.stopSpilling();
    if (!done || ending === 'release') request.release();
    queueEntry?.leave();
  }
}

/** Most steps are DONE at the first attempt, so that is made at once, without the cost of a generator. */
function start(attempts: Attempts, device: number | undefined, wait: Wait, ending: Ending): Steps<void> {
  const { request } = attempts;
  let first: Attempt = STALE;
  try {
    if (wait.blocking || noneQueued()) first = attempts.next();
    if (isBusy(first) && wait.blocking && !isObserved() && pollBriefly(first)) first = attempts.next();
  } catch (error) {
    attempts.recovery?.stopSpilling();
    request.release();
    throw error;
  }
  if (first !== DONE) return keepTrying(attempts, first, device, wait, ending);
  attempts.recovery?.stopSpilling();
  if (ending === 'release') request.release();
  return FINISHED;
}

/**
 * Ends with the lease held, in the same turn in which `step` was DONE. `device` only tells requests apart, and
 * `prepare` does the step's waiting without its effect. It begins when it is called, so the result must be driven at once.
 */
export function runAndKeepLease(
  request: OperationRequest,
  device: number | undefined,
  wait: Wait,
  step: Step,
  prepare: Step,
): Steps<void> {
  return start(new Attempts(request, wait, step, prepare), device, wait, 'keep the lease');
}

/** An operation of the library's own. Its lease ends with the step; events protect what the step has queued. */
export function runOperation(
  claims: readonly Claim[],
  device: number | undefined,
  wait: Wait,
  step: Step,
  prepare?: Step,
): Steps<void> {
  if (claims.length > 0) checkNotRecording();
  return start(new Attempts(new OperationRequest(claims, wait.blocking), wait, step, prepare), device, wait, 'release');
}

/** No device, so that a move never queues behind the request that is waiting for it. */
const MOVING = -1;

/** Makes a published vector exportable, and takes any vector away from borrowers that have been cut off. */
export function* moveIfNeeded(storage: Storage, wait: Wait): Steps<void> {
  if (!needsMove(storage)) return;
  const move = new Move(storage, wait.blocking);
  try {
    yield* runOperation([move.claim], MOVING, wait, () => {
      if (!needsMove(storage)) return DONE;
      const status = move.prepare(storage);
      if (status === DONE) move.commit();
      return status;
    });
  } catch (error) {
    throw inContext(
      error,
      'the whole vector has to move to new memory, because it is or was shared with other processes',
    );
  } finally {
    move.dispose();
  }
}

/** A step on storage that no other thread knows. */
export function runWithoutLease(wait: Wait, step: Step): Steps<void> {
  if (wait.stream === undefined && mayTakeShortcut(true)) {
    try {
      if (step() === DONE) return FINISHED;
    } catch (error) {
      throwUnlessRecoverable(error);
    }
  }
  return runOperation(NO_CLAIMS, undefined, wait, step);
}
