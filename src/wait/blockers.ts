// Waiting for what stood in the way of a native call, and making the call again.
import { fail } from '../errors/error.js';
import { BUSY, native, newWatchKey, type Status, watchers } from '../native/calls.js';
import { now } from '../native/clock.js';
import { countBlockingWait } from './blocking-audit.js';
import { FINISHED, isLoopHeld, pause, type Steps, type Wait } from './steps.js';

/** How long a native wait lasts at most, and so how late `terminate()` takes effect. */
const SLICE_MS = 10;

const BRIEF_POLL_MS = 0.03;

/** Waits for the blockers for as long as a small copy takes, and tells whether they have ended. */
export function pollBriefly(): boolean {
  return native.waits.waitForBlockers(BRIEF_POLL_MS, 0);
}

const MOST_POLLS_IN_A_ROW = 32;
let pollsInARow = 0;

/**
 * Polling for a small copy is quicker than being woken through the event loop. It is limited, so that the loop still
 * turns, and skipped while other calls wait, so that thousands of them do not each poll.
 */
function pollBrieflyAsync(): boolean {
  const ended = pollsInARow < MOST_POLLS_IN_A_ROW && !isLoopHeld() && pollBriefly();
  pollsInARow = ended ? pollsInARow + 1 : 0;
  return ended;
}

/** Blocks until the blockers have ended, and tells whether that was within the limit. */
export function block(limitMs: number): boolean {
  countBlockingWait();
  const firstMs = Math.min(SLICE_MS, limitMs);
  if (native.waits.waitForBlockers(firstMs, 0)) return true;
  const start = now() - firstMs;
  for (let waited = firstMs; waited < limitMs; waited = now() - start) {
    if (native.waits.waitForBlockers(Math.min(SLICE_MS, limitMs - waited), waited)) return true;
  }
  return false;
}

function watch(wake: () => void): () => void {
  const key = newWatchKey();
  native.waits.watchBlockers(key);
  watchers.set(key, wake);
  return () => {
    watchers.delete(key);
    native.waits.unwatch(key);
  };
}

/**
 * To follow a call that returned BUSY, before any other that returns a Status. An async wait ends early, as if the
 * blockers had, when the function is called that `onPause` gets.
 */
export function* awaitBlockers(wait: Wait, onPause?: (wake: () => void) => void): Steps<void> {
  if (!wait.blocking && pollBrieflyAsync()) return;
  // Starting a GPU, pinning and compiling always end, and no other thread is to blame for them.
  const setUpStart = wait.timeoutMs !== Infinity && native.waits.narrowToSetUp() ? now() : undefined;
  const limitMs = setUpStart === undefined ? wait.remainingForWorkMs() : Infinity;
  const subscribe = (wake: () => void): (() => void) => {
    onPause?.(wake);
    return watch(wake);
  };
  if (!(wait.blocking ? block(limitMs) : yield* pause(wait, limitMs, subscribe))) {
    fail('TIMEOUT', `a queued kernel or copy was still running after ${wait.timeoutMs} ms. Allow more time.`);
  }
  if (setUpStart !== undefined) wait.extend(now() - setUpStart);
}

/** Repeats a call that involves no vector until it is not BUSY. */
export function retryWhileBusy(wait: Wait, call: () => Status): Steps<void> {
  return call() === BUSY ? callAgain(wait, call) : FINISHED;
}

function* callAgain(wait: Wait, call: () => Status): Steps<void> {
  do yield* awaitBlockers(wait);
  while (call() === BUSY);
}
