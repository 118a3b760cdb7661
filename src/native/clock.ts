// The library's own clock and timers. Test frameworks replace Node's, perhaps before uvec is imported, and a user's
// fake timers must not stop a copy. Nothing here keeps the event loop alive.
import { native } from './calls.js';

/** Milliseconds on a clock that all threads share, and the addon too. */
export const now: () => number = native.session.now;

const cells = new Int32Array(new SharedArrayBuffer(8));
const [NEVER_NOTIFIED, NOTIFIED_AT_ONCE] = [0, 1];

let comingTurn: Promise<unknown> | undefined;

/** Resolves in the event loop's next iteration. */
export function nextTurn(): Promise<unknown> {
  if (!comingTurn) {
    const woken = Atomics.waitAsync(cells, NOTIFIED_AT_ONCE, 0).value as Promise<unknown>;
    comingTurn = woken.then(() => {
      comingTurn = undefined;
    });
    Atomics.notify(cells, NOTIFIED_AT_ONCE);
  }
  return comingTurn;
}

export function blockFor(ms: number): void {
  Atomics.wait(cells, NEVER_NOTIFIED, 0, ms);
}

// Atomics.waitAsync cannot be cancelled, so all timers share one, which is set for the earliest.
const timersByDeadline = new Map<number, Set<() => void>>();
const LONGEST_WAIT_MS = 1000;
let armedFor = Infinity;

function arm(deadline: number): void {
  if (deadline >= armedFor) return;
  const start = now();
  const until = Math.min(deadline, start + LONGEST_WAIT_MS);
  armedFor = until;
  const { value } = Atomics.waitAsync(cells, NEVER_NOTIFIED, 0, Math.max(until - start, 1));
  (value as Promise<unknown>).then(() => {
    if (armedFor === until) fireDueTimers();
  });
}

function fireDueTimers(): void {
  const time = now();
  let earliest = Infinity;
  armedFor = Infinity;
  for (const [deadline, timers] of timersByDeadline) {
    if (deadline > time) {
      earliest = Math.min(earliest, deadline);
      continue;
    }
    timersByDeadline.delete(deadline);
    for (const fire of timers) fire();
  }
  arm(earliest);
}

/** Calls `fire` after at least `ms`, unless the result is called first. */
export function startTimer(ms: number, fire: () => void): () => void {
  const deadline = Math.ceil(now() + ms);
  const timers = timersByDeadline.get(deadline) ?? new Set();
  timersByDeadline.set(deadline, timers.add(fire));
  arm(deadline);
  return () => {
    timers.delete(fire);
    if (timers.size === 0 && timersByDeadline.get(deadline) === timers) timersByDeadline.delete(deadline);
  };
}
