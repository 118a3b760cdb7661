// The shortcut of a read on the host. Like those of prepared-launch.ts and prepared-command.ts it goes past operation.ts:
// it takes its leases without waiting, and makes its native call at once. If anything is in the way it lets go, and the
// call starts over.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { NO_RECORD } from '../lease/claim.js';
import { type CachedLease, releaseFast } from '../lease/fast-paths.js';
import { noneQueued } from '../lease/request-queues.js';
import { DONE, shortages, vectorsToMove } from '../native/calls.js';
import { uniformlyValid } from '../residency/extents.js';
import { CHECKING } from '../residency/guard-copies.js';
import { collectActivities } from '../residency/observation.js';
import { type Outcome, probe, refresh } from '../residency/refresh.js';
import { blockingCalls } from '../wait/steps.js';
import { recorder } from './recording.js';

/** False while anything is going on that only a LeaseRequest takes care of. */
export function mayTakeShortcut(blocking: boolean): boolean {
  return (
    !CHECKING &&
    recorder.current === undefined &&
    blockingCalls.onEnd === undefined &&
    (blocking || noneQueued()) &&
    !collectActivities()
  );
}

/**
 * A native call that throws has changed nothing. For the errors that recovery.ts handles, the operation starts over.
 */
export function throwUnlessRecoverable(error: unknown): void {
  if (!isError(error, 'DEVICE_LOST') && !shortages.has(error as object) && !vectorsToMove.has(error as object))
    throw error;
}

/** A blocking read lease, if the range is free and `step` is DONE under it at the first attempt. Else NO_RECORD. */
export function tryReadLease(lease: CachedLease, step: (lease: CachedLease) => Outcome): number {
  const record = mayTakeShortcut(true) ? lease.tryShare() : NO_RECORD;
  if (record === NO_RECORD) return NO_RECORD;
  let isDone = false;
  try {
    isDone = step(lease) === DONE;
  } catch (error) {
    throwUnlessRecoverable(error);
  } finally {
    if (!isDone) releaseFast(record, lease.storage);
  }
  return isDone ? record : NO_RECORD;
}

/** As long as a copy of 1 MiB takes. */
const POLL_MS = 0.05;

/** A step that is DONE if the range is valid on the host, or a small copy makes it so. */
export function bringToHostQuickly(lease: CachedLease): Outcome {
  const valid = uniformlyValid(lease.storage);
  const outcome = valid !== 0 && !(valid & (1 << HOST)) ? refresh(lease, HOST, true, 'use') : DONE;
  return outcome === DONE ? probe([lease], HOST, POLL_MS) : outcome;
}
