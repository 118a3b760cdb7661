// What the fast paths of operations share. Each takes its leases through a CachedLease and makes its native call at
// once. If anything is in the way it lets go, and the operation starts over in operation.ts.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { type Claim, NO_RECORD, toOperands } from '../lease/claim.js';
import { CachedLease, releaseFast } from '../lease/fast-paths.js';
import { noneQueued } from '../lease/request-queues.js';
import { DONE, native, type Status, shortages, vectorsToMove } from '../native/calls.js';
import { uniformlyValid } from '../residency/extents.js';
import { CHECKING } from '../residency/guard-copies.js';
import { collectActivities } from '../residency/observation.js';
import { refresh } from '../residency/refresh.js';
import { blockingCalls } from '../wait/steps.js';
import { recorder } from './recording.js';

/** False while anything is going on that only a LeaseRequest takes care of. */
export function mayTakeFastPath(blocking: boolean): boolean {
  return (
    !CHECKING &&
    recorder.calls === undefined &&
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

/** Makes one attempt at a blocking step under a read lease, and tells whether it was DONE. */
export function tryReadOnce({ storage, begin, end }: Claim, step: () => Status): boolean {
  if (!mayTakeFastPath(true)) return false;
  const record = new CachedLease(storage, begin, end, storage.byteLength).tryShare();
  if (record === NO_RECORD) return false;
  try {
    return step() === DONE;
  } catch (error) {
    throwUnlessRecoverable(error);
    return false;
  } finally {
    releaseFast(record, storage);
  }
}

/** As long as a copy of 1 MiB takes. */
const POLL_MS = 0.05;

/** A blocking read lease on a range that is valid on the host, or that a small copy makes so. Else NO_RECORD. */
export function tryReadAfterCopy(lease: CachedLease): number {
  const record = lease.tryShare();
  if (record === NO_RECORD) return NO_RECORD;
  let isReady = false;
  try {
    const isKnownStale = (uniformlyValid(lease.storage) & (1 << HOST)) === 0 && uniformlyValid(lease.storage) !== 0;
    if (isKnownStale && refresh(lease, HOST, true, 'use') !== DONE) return NO_RECORD;
    isReady = native.operations.probe(HOST, toOperands([lease]), 1, POLL_MS) === DONE;
  } catch (error) {
    throwUnlessRecoverable(error);
  } finally {
    if (!isReady) releaseFast(record, lease.storage);
  }
  return isReady ? record : NO_RECORD;
}
