// Sleeping on a word of the control block. Every sleep has a short timeout, because the thread that should notify the
// word may have died.

import { nextTurn } from '../native/clock.js';
import { countBlockingWait } from '../wait/blocking-audit.js';
import { pause, type Steps, type Wait } from '../wait/steps.js';
import { WAIT_WORD, words } from './control-block.js';

export const SLEEP_MS = 10;

// Atomics.waitAsync cannot be cancelled, so a thread's sleepers on a word share one.
const sharedWaits = new Map<number, { seen: number; wakers: Set<() => void> }>();

const WAKES_PER_TURN = 128;

/** Each sleeper scans records when it wakes, and thousands at once would stall the event loop. */
function wakeInTurns(wakers: Set<() => void>): void {
  let left = WAKES_PER_TURN;
  for (const wake of wakers) {
    if (left-- === 0) return void nextTurn().then(() => wakeInTurns(wakers));
    wakers.delete(wake);
    wake();
  }
}

function joinSharedWait(word: number, seen: number, wake: () => void): () => void {
  let shared = sharedWaits.get(word);
  if (shared?.seen !== seen) {
    const started = { seen, wakers: new Set<() => void>() };
    sharedWaits.set(word, started);
    const end = (): void => {
      if (sharedWaits.get(word) === started) sharedWaits.delete(word);
      wakeInTurns(started.wakers);
    };
    const { async, value } = Atomics.waitAsync(words, word, seen, SLEEP_MS);
    if (async) value.then(end);
    else nextTurn().then(end); // not a microtask: a word that keeps changing must not starve the event loop
    shared = started;
  }
  const { wakers } = shared;
  wakers.add(wake);
  return () => wakers.delete(wake);
}

/** Until the word is notified or differs from `seen`. */
export function* sleep(word: number, seen: number, wait: Wait): Steps<void> {
  if (wait.blocking) {
    countBlockingWait();
    Atomics.wait(words, word, seen, Math.min(SLEEP_MS, wait.remainingMs()));
  } else yield* pause(wait, Infinity, (wake) => joinSharedWait(word, seen, wake));
}

// A vector's wait word is a counter:
//
//   even   nobody waits, so the end of a lease costs one load
//   odd    somebody waits. The next lease to end adds one, and wakes all waiters

/** Call this before scanning the records, and sleep on the value that it returns. Then no wake-up in between is missed. */
export function prepareToWait(header: number): number {
  return Atomics.or(words, header + WAIT_WORD, 1) | 1;
}

export function notifyWaiters(header: number): void {
  const seen = Atomics.load(words, header + WAIT_WORD);
  if ((seen & 1) === 0) return;
  Atomics.compareExchange(words, header + WAIT_WORD, seen, seen + 1);
  Atomics.notify(words, header + WAIT_WORD); // all of them, since a single woken thread might die before it passes the wake-up on
}
