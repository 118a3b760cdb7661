// Sleeping on a word of the control block. Every sleep has a short timeout, because the thread that should notify the
// word may have died.
//
// A wait word is a counter:
//
//   even   nobody waits, so notifying it costs one load
//   odd    somebody waits. The next to notify it adds one, and wakes all of its waiters
import { nextTurn, now } from '../native/clock.js';
import { countBlockingWait } from '../wait/blocking-audit.js';
import { pause, type Steps, type Wait } from '../wait/steps.js';
import { words } from './control-block.js';

export const SLEEP_MS = 10;

/** An async waiter. It is resumed only once `mustWait` is false, which is far cheaper to ask than to resume it. */
interface Sleeper {
  readonly mustWait: () => boolean;
  readonly wake: () => void;
}

// Atomics.waitAsync cannot be cancelled, so a thread's sleepers on a word share one.
const sleepersByWord = new Map<number, Set<Sleeper>>();

/** Each sleeper searches the records when it wakes, and thousands at once would stall the event loop. */
const WAKES_PER_TURN = 128;

/** Runs for as long as the word has sleepers. */
async function watch(word: number, sleepers: Set<Sleeper>, prepare: () => number, firstSeen: number): Promise<void> {
  for (let seen = firstSeen; sleepers.size > 0; ) {
    const { async, value } = Atomics.waitAsync(words, word, seen, SLEEP_MS);
    await (async ? value : nextTurn()); // never a mere microtask: a word that keeps changing must not starve the event loop
    seen = prepare();
    let woken = 0;
    for (const sleeper of [...sleepers]) {
      if (sleeper.mustWait()) continue;
      sleepers.delete(sleeper);
      sleeper.wake();
      if (++woken % WAKES_PER_TURN === 0) await nextTurn();
    }
  }
  sleepersByWord.delete(word);
}

/**
 * Sleeps while `mustWait` is true, and for `limitMs` at most. Whoever makes it false notifies the word. `prepare` runs
 * before each test, and gives the value to sleep on, so that no notification in between is missed.
 */
export function* sleepWhile(
  word: number,
  mustWait: () => boolean,
  wait: Wait,
  limitMs: number,
  prepare = (): number => Atomics.or(words, word, 1) | 1,
): Steps<void> {
  let leftMs = Math.min(limitMs, wait.remainingMs());
  const deadline = now() + leftMs;
  for (; wait.blocking && leftMs > 0; leftMs = deadline - now()) {
    const seen = prepare();
    if (!mustWait()) return;
    countBlockingWait();
    Atomics.wait(words, word, seen, Math.min(SLEEP_MS, leftMs));
  }
  if (wait.blocking) return;
  const seen = prepare();
  yield* pause(wait, leftMs, (wake) => {
    const sleeper = { mustWait, wake };
    const known = sleepersByWord.get(word);
    const sleepers = (known ?? new Set<Sleeper>()).add(sleeper);
    sleepersByWord.set(word, sleepers);
    if (!known) void watch(word, sleepers, prepare, seen);
    if (!mustWait()) void nextTurn().then(wake);
    return () => sleepers.delete(sleeper);
  });
}

export function notifyWaiters(word: number): void {
  const seen = Atomics.load(words, word);
  if ((seen & 1) === 0) return;
  Atomics.compareExchange(words, word, seen, seen + 1);
  Atomics.notify(words, word);
}
