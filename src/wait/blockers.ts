// Waiting for what stood in the way of a native call, and making the call again.
import { fail } from '../errors/error.js';
import { type Busy, isBusy, native, newWatchKey, watchers } from '../native/calls.js';
import { now } from '../native/clock.js';
import { countBlockingWait } from './blocking-audit.js';
import { isLoopHeld, pause, type Steps, type Wait } from './steps.js';

/** How long a native wait lasts at most, and so how late `terminate()` takes effect. */
const SLICE_MS = 10;

const BRIEF_POLL_MS = 0.03;

/** Waits for the blockers for as long as a small copy takes, and tells whether they have ended. */
export function pollBriefly(busy: Busy): boolean {
  return native.waits.waitForBlockers(busy, BRIEF_POLL_MS, 0);
}

const MOST_POLLS_IN_A_ROW = 32;
let pollsInARow = 0;

/**
 * Polling for a small copy is quicker than being woken through the event loop. It is limited, so that the loop still
 * turns, and skipped while other calls wait, so that thousands of them do not each poll.
 */
function pollBrieflyAsync(busy: Busy): boolean {
  const ended = pollsInARow < MOST_POLLS_IN_A_ROW && !isLoopHeld() && pollBriefly(busy);
  pollsInARow = ended ? pollsInARow + 1 : 0;
  return ended;
}

/** Blocks until the blockers have ended, and tells whether that was within the limit. */
export function block(busy: Busy, limitMs: number): boolean {
  countBlockingWait();
  const firstMs = Math.min(SLICE_MS, limitMs);
  if (native.waits.waitForBlockers(busy, firstMs, 0)) return true;
  const start = now() - firstMs;
  for (let waited = firstMs; waited < limitMs; waited = now() - start) {
    if (native.waits.waitForBlockers(busy, Math.min(SLICE_MS, limitMs - waited), waited)) return true;
  }
  return false;
}

function watch(busy: Busy, wake: () => void): () => void {
  const key = newWatchKey();
  native.waits.watchBlockers(busy, key);
  watchers.set(key, () => {
    if (native.waits.confirmEnd(key)) wake();
  });
  return () => {
    watchers.delete(key);
    native.waits.unwatch(key);
  };
}

/** An async wait ends early, as if the blockers had, when the function is called that `onPause` gets. */
export function* awaitBlockers(busy: Busy, wait: Wait, onPause?: (wake: () => void) => void): Steps<void> {
  if (!wait.blocking && pollBrieflyAsync(busy)) return;
  // Starting a GPU, pinning and compiling always end, and no other thread is to blame for them.
  const setUpStart = wait.timeoutMs !== Infinity && native.waits.narrowToSetUp(busy) ? now() : undefined;
  const limitMs = setUpStart === undefined ? wait.remainingForWorkMs() : Infinity;
  const subscribe = (wake: () => void): (() => void) => {
    onPause?.(wake);
    return watch(busy, wake);
  };
  if (!(wait.blocking ? block(busy, limitMs) : yield* pause(wait, limitMs, subscribe))) {
    fail('TIMEOUT', `a queued kernel or copy was still running after ${wait.timeoutMs} ms. Allow more time.`);
  }
  if (setUpStart !== undefined) wait.extend(now() - setUpStart);
}

/** Repeats a call that involves no vector until it is not Busy, and gives its result. */
export function* retryWhileBusy<Result>(wait: Wait, call: () => Result | Busy): Steps<Result> {
  for (;;) {
    const result = call();
    if (!isBusy(result)) return result;
    yield* awaitBlockers(result, wait);
  }
}
