// Holding several values as they were at one moment, for as long as it takes to write them.
import { totalmem } from 'node:os';
import { fail, isError } from '../errors/error.js';
import { markOpenEnded } from '../lease/records.js';
import { DONE } from '../native/calls.js';
import type { Outcome } from '../residency/refresh.js';
import { runAndKeepLease, runOperation } from '../run/operation.js';
import { OperationRequest } from '../run/operation-request.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { SavedValue } from './saved-value.js';

/** Past the memory of the machine or the container, the system would end the process instead of refusing. */
function hostAdmission(): (value: SavedValue) => void {
  const admitted = new Set<SavedValue>();
  let room: number | undefined;
  return (value) => {
    if (admitted.has(value)) return;
    room ??= Math.min(totalmem(), process.constrainedMemory() || Infinity) - process.memoryUsage.rss();
    if (value.bytes > room) fail('OUT_OF_MEMORY', 'the host has no room for a snapshot.');
    room -= value.bytes;
    admitted.add(value);
  };
}

/**
 * Takes snapshots if there is room for all, and otherwise read leases. Gives what ends either. Snapshots come first,
 * since a lease lasts as long as the disk takes, and a blocking write by this thread can never get past it.
 */
export function* holdAtOneMoment(values: readonly SavedValue[], wait: Wait): Steps<() => void> {
  const [claims, admit] = [values.map(({ claim }) => claim), hostAdmission()];
  const dropSnapshots = (): void => {
    for (const value of values) value.dropSnapshot();
  };
  // A value that has been written since an earlier attempt is copied again, so the last attempt is the moment.
  const takeSnapshots = (): Outcome => {
    for (const value of values) {
      const outcome = value.about(() => value.takeSnapshot(admit));
      if (outcome !== DONE) return outcome;
    }
    return DONE;
  };
  try {
    yield* runOperation(claims, undefined, wait, takeSnapshots);
    return dropSnapshots;
  } catch (error) {
    dropSnapshots();
    if (!isError(error, 'OUT_OF_MEMORY')) throw error;
  }
  const [request, step] = [new OperationRequest(claims, false), (): Outcome => DONE];
  yield* runAndKeepLease(request, undefined, wait, step, step);
  for (const { record } of claims) markOpenEnded(record);
  return () => {
    dropSnapshots();
    request.release();
  };
}
