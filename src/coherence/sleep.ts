// Sleeping on a word of the board. Every sleep is short: the thread that should have ended it may be dead.
import { countBlockingWait } from '../device/blocking-audit.js';
import { nextTurn } from '../device/clock.js';
import { pause, type Steps, type Wait } from '../device/steps.js';
import { BELL, words } from './board.js';

export const SLEEP_MS = 10;

// Atomics.waitAsync cannot be cancelled, so a thread's sleepers on a word share one.
const naps = new Map<number, { seen: number; wakers: Set<() => void> }>();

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

function joinNap(word: number, seen: number, wake: () => void): () => void {
  let nap = naps.get(word);
  if (nap?.seen !== seen) {
    const started = { seen, wakers: new Set<() => void>() };
    naps.set(word, started);
    const end = (): void => {
      if (naps.get(word) === started) naps.delete(word);
      wakeInTurns(started.wakers);
    };
    const { async, value } = Atomics.waitAsync(words, word, seen, SLEEP_MS);
    if (async) value.then(end);
    else nextTurn().then(end); // not a microtask: a word that keeps changing must not starve the event loop
    nap = started;
  }
  const { wakers } = nap;
  wakers.add(wake);
  return () => wakers.delete(wake);
}

/** Until the word is notified or differs from `seen`. */
export function* sleep(word: number, seen: number, wait: Wait): Steps<void> {
  if (wait.blocking) {
    countBlockingWait();
    Atomics.wait(words, word, seen, Math.min(SLEEP_MS, wait.remainingMs()));
  } else yield* pause(wait, Infinity, (wake) => joinNap(word, seen, wake));
}

// A bell is a counter:  even, nobody listens;  odd, somebody does, and the next to ring adds one and wakes all.

/** Call it before looking at the records, and then sleep on what it returns. */
export function listen(header: number): number {
  return Atomics.or(words, header + BELL, 1) | 1;
}

export function ring(header: number): void {
  const bell = Atomics.load(words, header + BELL);
  if ((bell & 1) === 0) return;
  Atomics.compareExchange(words, header + BELL, bell, bell + 1);
  Atomics.notify(words, header + BELL); // all: the one woken might be dying
}
