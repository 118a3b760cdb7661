// The blocking and the async form of an operation are one generator. Wherever it has to wait, it looks at its Wait:
// in the blocking form it blocks there and then, and in the async form it yields a promise.
import { checkOptions, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { findCause, resumed } from '../trace/cause.js';
import { deliverMessages } from '../trace/channels.js';
import { now } from './clock.js';
import { native } from './native.js';
import { isObserved } from './reports.js';

export type Steps<T> = Generator<PromiseLike<unknown>, T, unknown>;

export interface WaitOptions {
  /** How long to wait for other leases and for queued work. 0 tries once. */
  timeoutMs?: number;
}

export interface AsyncWaitOptions extends WaitOptions {
  signal?: AbortSignal;
}

/** Queued work always gets this long, so that `timeoutMs: 0` does not fail on the small copy that it started. */
const GRACE_MS = 25;

export class Wait {
  static readonly BLOCKING = new Wait(true, Infinity);
  static readonly ASYNC = new Wait(false, Infinity);

  readonly blocking: boolean;
  readonly timeoutMs: number;
  readonly signal: AbortSignal | undefined;
  #deadline: number;
  #graceEnd: number | undefined;

  private constructor(blocking: boolean, timeoutMs: number, signal?: AbortSignal) {
    this.blocking = blocking;
    this.timeoutMs = timeoutMs;
    this.signal = signal;
    this.#deadline = timeoutMs === Infinity ? Infinity : now() + timeoutMs;
  }

  static from(options: AsyncWaitOptions | undefined, blocking: boolean): Wait {
    const { timeoutMs = Infinity, signal } = checkOptions(options);
    if (timeoutMs === Infinity && signal === undefined) return blocking ? Wait.BLOCKING : Wait.ASYNC;
    if (typeof timeoutMs !== 'number' || !(timeoutMs >= 0)) {
      fail('ARGUMENT', `timeoutMs must be a number from 0, not ${show(timeoutMs)}.`);
    }
    if (signal !== undefined) {
      if (blocking) fail('ARGUMENT', 'a blocked thread cannot see a signal. Use the Async form, or timeoutMs.');
      if (!(signal instanceof AbortSignal)) fail('ARGUMENT', `signal must be an AbortSignal, not ${show(signal)}.`);
      signal.throwIfAborted();
    }
    return new Wait(blocking, timeoutMs, signal);
  }

  remainingMs(): number {
    return this.#deadline === Infinity ? Infinity : Math.max(this.#deadline - now(), 0);
  }

  /** For a wait on a kernel or a copy. */
  remainingForWorkMs(): number {
    if (this.#deadline === Infinity) return Infinity;
    this.#graceEnd ??= now() + GRACE_MS;
    return Math.max(this.remainingMs(), this.#graceEnd - now());
  }

  /** Leaves some time out of the timeout. */
  extend(ms: number): void {
    this.#deadline += ms;
    if (this.#graceEnd !== undefined) this.#graceEnd += ms;
  }
}

/** Steps that have nothing left to do. */
export const FINISHED: Steps<void> = (function* (): Steps<void> {})();

export function run<T>(steps: Steps<T>): T {
  try {
    if (steps === FINISHED) return undefined as T;
    const step = steps.next();
    if (!step.done)
      steps.throw(new Error('a blocking operation of uvec waited for the event loop. Please report this.'));
    return step.value as T;
  } finally {
    deliverMessages();
  }
}

/** Runs up to the first wait before it returns. */
export async function runAsync<T>(start: () => Steps<T>): Promise<T> {
  try {
    const steps = start();
    let step = steps.next();
    const cause = !step.done && isObserved() ? findCause() : undefined;
    while (!step.done) {
      deliverMessages();
      let outcome: unknown;
      let failed = false;
      try {
        outcome = await step.value;
      } catch (error) {
        [outcome, failed] = [error, true];
      }
      resumed.cause = cause;
      step = failed ? steps.throw(outcome) : steps.next(outcome);
    }
    return step.value;
  } finally {
    deliverMessages();
  }
}

type Waker = () => void;

const LONGEST_TIMER_MS = 2 ** 31 - 1;
// One listener for each signal, however many waits share it.
const wakersBySignal = new WeakMap<AbortSignal, Set<Waker>>();
let holds = 0;

/** Keeps the event loop alive until the result is called. */
export function holdLoop(): () => void {
  if (holds++ === 0) native.keepLoopAlive(true);
  return () => {
    if (--holds === 0) native.keepLoopAlive(false);
  };
}

/** Whether other async calls of this thread are waiting. */
export function isLoopHeld(): boolean {
  return holds > 0;
}

function wakersOf(signal: AbortSignal): Set<Waker> {
  const known = wakersBySignal.get(signal);
  if (known) return known;
  const wakers = new Set<Waker>();
  wakersBySignal.set(signal, wakers);
  signal.addEventListener('abort', () => wakeAll(wakers), { once: true });
  return wakers;
}

function wakeAll(wakers: Iterable<Waker>): void {
  for (const wake of wakers) wake();
}

/**
 * An async wait, which keeps the event loop alive. `subscribe` is given what ends it, and returns how to undo the
 * subscription. Tells whether it was ended that way rather than by `limitMs`; throws the reason of an abort.
 */
export function* pause(wait: Wait, limitMs: number, subscribe: (wake: Waker) => () => void): Steps<boolean> {
  wait.signal?.throwIfAborted();
  let end: (woken: boolean) => void = () => {};
  const ended = new Promise<boolean>((resolve) => {
    end = resolve;
  });
  const interrupt = (): void => end(false);
  const unsubscribe = subscribe(() => end(true));
  const timer =
    limitMs === Infinity ? undefined : setTimeout(interrupt, Math.min(Math.ceil(limitMs), LONGEST_TIMER_MS));
  const wakers = wait.signal && wakersOf(wait.signal).add(interrupt);
  const letGo = holdLoop();
  const woken = (yield ended) as boolean;
  letGo();
  wakers?.delete(interrupt);
  clearTimeout(timer);
  unsubscribe();
  wait.signal?.throwIfAborted();
  return woken;
}

/** In the async form, lets the event loop turn once. */
export function* breathe(wait: Wait): Steps<void> {
  if (wait.blocking) return;
  yield* pause(wait, Infinity, (wake) => {
    const immediate = setImmediate(wake);
    return () => clearImmediate(immediate);
  });
}
