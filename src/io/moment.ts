// Holding several values as they were at one moment, for as long as it takes to write them.
import { totalmem } from 'node:os';
import { fail, isError } from '../errors/error.js';
import { markOpenEnded } from '../lease/records.js';
import { DONE } from '../native/calls.js';
import { now } from '../native/clock.js';
import type { Outcome } from '../residency/refresh.js';
import { SLICE_BYTES } from '../run/arrays.js';
import { runAndKeepLease, runOperation } from '../run/operation.js';
import { OperationRequest } from '../run/operation-request.js';
import { type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { SavedValue } from './saved-value.js';

/** Up to this many values are copied in one turn of the event loop. More go in batches, a turn for each. */
const MOST_AT_ONCE = 2048;
const BATCH_VALUES = 256;
/** After this many passes in which others were written, all values are leased together, so that the save ends. */
const MOST_PASSES = 3;

/**
 * Past the memory of the machine or the container, the system would end the process instead of refusing. It is not asked
 * about one slice, which writing takes in any case.
 */
function hostAdmission(): (value: SavedValue) => void {
  const admitted = new Set<SavedValue>();
  let room: number | undefined;
  let bytes = 0;
  return (value) => {
    if (admitted.has(value)) return;
    if (bytes + value.bytes > SLICE_BYTES) {
      room ??= Math.min(totalmem(), process.constrainedMemory() || Infinity) - process.memoryUsage.rss() + bytes;
      if (bytes + value.bytes > room) fail('OUT_OF_MEMORY', 'the host has no room for a snapshot.');
    }
    bytes += value.bytes;
    admitted.add(value);
  };
}

/**
 * No lease is held while the event loop turns, so a value may be written after its batch. It is then copied again in the
 * next pass. The moment is the first lease on a pass's last batch under which no other value is found to have changed.
 */
function* takeSnapshots(values: readonly SavedValue[], wait: Wait): Steps<void> {
  const admit = hostAdmission();
  let outdated = values;
  const copy = (batch: readonly SavedValue[], isLast: boolean): Steps<void> =>
    runOperation(
      batch.map(({ claim }) => claim),
      undefined,
      wait,
      () => {
        for (const value of batch) {
          const outcome = value.about(() => value.takeSnapshot(admit));
          if (outcome !== DONE) return outcome;
        }
        const leased = new Set(batch);
        if (isLast) outdated = values.filter((value) => !leased.has(value) && value.mayHaveChanged);
        return DONE;
      },
    );
  for (let pass = 0; outdated.length > 0; pass++) {
    const due = pass < MOST_PASSES ? outdated : values;
    const size = pass < MOST_PASSES && due.length > MOST_AT_ONCE ? BATCH_VALUES : due.length;
    for (let at = 0; at < due.length; at += size) {
      if (at > 0) {
        const pausedAt = now();
        yield* yieldToEventLoop(wait);
        wait.extend(now() - pausedAt);
      }
      yield* copy(due.slice(at, at + size), at + size >= due.length);
    }
  }
}

/**
 * Takes snapshots if there is room for all, and otherwise read leases. Gives what ends either, and may be called twice.
 * Snapshots come first, since a lease lasts as long as the disk takes, and a blocking write by this thread can never get
 * past it.
 */
export function* holdAtOneMoment(values: readonly SavedValue[], wait: Wait): Steps<() => void> {
  const dropSnapshots = (): void => {
    for (const value of values) value.dropSnapshot();
  };
  try {
    yield* takeSnapshots(values, wait);
    return dropSnapshots;
  } catch (error) {
    dropSnapshots();
    if (!isError(error, 'OUT_OF_MEMORY')) throw error;
  }
  const claims = values.map(({ claim }) => claim);
  const [request, step] = [new OperationRequest(claims, false), (): Outcome => DONE];
  yield* runAndKeepLease(request, undefined, wait, step, step);
  for (const { record } of claims) markOpenEnded(record);
  return () => request.release();
}
