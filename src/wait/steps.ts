// The blocking and the async form of an operation are one generator. Wherever it has to wait, it looks at its Wait:
// in the blocking form it blocks there and then, and in the async form it yields a promise.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { COMMON_OPTIONS, checkRequiredOptions, type Names } from '../errors/options.js';
import { native } from '../native/calls.js';
import { blockFor, nextTurn, now, startTimer } from '../native/clock.js';
import { DEVICE_COUNT, optionalDevice } from '../native/device-names.js';
import { findCause, resumed } from '../trace/cause.js';
import { deliverMessages } from '../trace/channels.js';
import { isObserved } from '../trace/reports.js';
import { audited, countBlockingWait } from './blocking-audit.js';
import { onAbort } from './signals.js';
import { StreamState } from './stream-state.js';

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

type AnyOptions = AsyncWaitOptions & { stream?: unknown; device?: unknown };

/**
 * `onEnd` is called where a blocking call has no step half done. src/run/starvation.ts sets it. `deadline` is
 * that of the blocking call that is under way.
 */
export const blockingCalls: { onEnd: (() => void) | undefined; deadline: number } = {
  onEnd: undefined,
  deadline: Infinity,
};

/** The options that every call has: how it waits, and where it works. They are read once, at the user's call. */
export class Wait {
  /** Those that never give up and have no stream, by form and by device. */
  static readonly #plain = [false, true].map((blocking) =>
    [undefined, ...Array(DEVICE_COUNT).keys()].map((device) => new Wait(blocking, Infinity, device)),
  );
  static readonly BLOCKING = Wait.#plain[1][0];
  static readonly ASYNC = Wait.#plain[0][0];

  readonly blocking: boolean;
  readonly timeoutMs: number;
  /** The one that the call names, or else its stream's. */
  readonly device: number | undefined;
  readonly signal: AbortSignal | undefined;
  readonly stream: StreamState | undefined;
  #deadline: number;
  #graceEnd: number | undefined;

  private constructor(
    blocking: boolean,
    timeoutMs: number,
    device?: number,
    signal?: AbortSignal,
    stream?: StreamState,
  ) {
    this.blocking = blocking;
    this.timeoutMs = timeoutMs;
    this.device = device;
    this.signal = signal;
    this.stream = stream;
    this.#deadline = timeoutMs === Infinity ? Infinity : now() + timeoutMs;
  }

  /** `names` are all the options that the call takes. */
  static from(options: AsyncWaitOptions | undefined, blocking: boolean, names: Names = COMMON_OPTIONS): Wait {
    if (options === undefined) return blocking ? Wait.BLOCKING : Wait.ASYNC;
    return Wait.fromChecked(checkRequiredOptions(options, names), blocking);
  }

  /** For options whose keys have been checked. */
  static fromChecked(options: AsyncWaitOptions | undefined, blocking: boolean): Wait {
    const { timeoutMs = Infinity, signal, stream: given, device: name } = (options ?? {}) as AnyOptions;
    const device = optionalDevice(name);
    if (timeoutMs === Infinity && signal === undefined && given === undefined)
      return Wait.#plain[blocking ? 1 : 0][(device ?? -1) + 1];
    if (typeof timeoutMs !== 'number' || !(timeoutMs >= 0)) {
      fail('ARGUMENT', `timeoutMs must be a number from 0, not ${show(timeoutMs)}.`);
    }
    if (signal !== undefined) {
      if (blocking) fail('ARGUMENT', 'a blocked thread cannot see a signal. Use the Async form, or timeoutMs.');
      if (!(signal instanceof AbortSignal)) fail('ARGUMENT', `signal must be an AbortSignal, not ${show(signal)}.`);
      signal.throwIfAborted();
    }
    const stream = StreamState.from(given, name);
    const wait = new Wait(blocking, timeoutMs, device ?? stream?.device, signal, stream);
    if (blocking && timeoutMs !== Infinity) blockingCalls.deadline = wait.#deadline;
    return wait;
  }

  /** For the rest of the same call, on a device that the library has chosen. */
  on(device: number): Wait {
    if (!this.mayGiveUp && !this.stream) return Wait.#plain[this.blocking ? 1 : 0][device + 1];
    if (device === this.device) return this;
    const wait = new Wait(this.blocking, this.timeoutMs, device, this.signal, this.stream);
    wait.#deadline = this.#deadline;
    wait.#graceEnd = this.#graceEnd;
    return wait;
  }

  /** Whether it has a timeout or a signal. */
  get mayGiveUp(): boolean {
    return this.timeoutMs !== Infinity || this.signal !== undefined;
  }

  /** Whether it blocks for as long as it takes. */
  get blocksToTheEnd(): boolean {
    return this.blocking && this.timeoutMs === Infinity;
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

  /** For a native copy to or from a user's array. Only a blocking call lets that block. */
  copyLimitMs(): number {
    return this.blocking ? this.remainingForWorkMs() : 0;
  }

  /** Leaves some time out of the timeout. */
  extend(ms: number): void {
    this.#deadline += ms;
    if (this.#graceEnd !== undefined) this.#graceEnd += ms;
  }
}

/** Steps that have nothing left to do. */
export const FINISHED: Steps<void> = (function* (): Steps<void> {})();

export function endBlockingCall(): void {
  blockingCalls.deadline = Infinity;
  blockingCalls.onEnd?.();
  deliverMessages();
}

export function run<T>(steps: Steps<T>): T {
  try {
    if (steps === FINISHED) return undefined as T;
    const step = steps.next();
    if (!step.done)
      steps.throw(new Error('a blocking operation of uvec waited for the event loop. Please report this.'));
    return step.value as T;
  } finally {
    endBlockingCall();
  }
}

/** How long async calls that need no wait may follow each other before timers and I/O get their turn. */
const LONGEST_RUN_MS = 2;

/** When the first async call since the event loop last turned began. */
let runningSince: number | undefined;

export function isTurnDue(longestRunMs = LONGEST_RUN_MS): boolean {
  if (runningSince !== undefined) return now() - runningSince > longestRunMs;
  runningSince = now();
  nextTurn().then(() => {
    runningSince = undefined;
  });
  return false;
}

/**
 * Whether an async call leaves work on so many bytes of the host's memory to a job. For a few that would take longer than
 * the work, but many such pieces in one turn would hold the event loop.
 */
export const needsJob = (bytes: number): boolean => bytes > 2 ** 21 || (bytes > 2 ** 14 && isTurnDue());

async function awaitTurn(): Promise<void> {
  const letGo = holdLoop();
  await nextTurn();
  letGo();
}

/** `beforeWait` may throw, to refuse an async call that would not end in the turn in which it was made. */
export const asyncCalls: { beforeWait: (() => void) | undefined } = { beforeWait: undefined };

/**
 * Runs up to the first wait before it returns. A loop of awaited calls that never wait would starve the event loop,
 * so now and then a call lets it turn after its work. One that `endsUnderLease` has to see to that itself.
 */
export async function runAsync<T>(start: () => Steps<T>, endsUnderLease = false): Promise<T> {
  const mustYield = !endsUnderLease && isTurnDue();
  try {
    let steps: Steps<T> | undefined;
    let step = audited(() => {
      steps = start();
      return steps.next();
    });
    const cause = !step.done && isObserved() ? findCause() : undefined;
    while (!step.done) {
      deliverMessages();
      let resume: () => typeof step;
      try {
        asyncCalls.beforeWait?.();
        const outcome = await step.value;
        resume = () => (steps as Steps<T>).next(outcome);
      } catch (error) {
        resume = () => (steps as Steps<T>).throw(error);
      }
      resumed.cause = cause;
      step = audited(resume);
    }
    return step.value;
  } finally {
    deliverMessages();
    if (mustYield && runningSince !== undefined) await awaitTurn();
  }
}

type Waker = () => void;

let holds = 0;

/** Keeps the event loop alive until the result is called. */
export function holdLoop(): () => void {
  if (holds++ === 0) native.session.keepLoopAlive(true);
  return () => {
    if (--holds === 0) native.session.keepLoopAlive(false);
  };
}

/** Whether other async calls of this thread are waiting. */
export function isLoopHeld(): boolean {
  return holds > 0;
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
  const stopTimer = limitMs === Infinity ? undefined : startTimer(limitMs, interrupt);
  const stopListening = wait.signal && onAbort(wait.signal, interrupt);
  const letGo = holdLoop();
  const woken = (yield ended) as boolean;
  letGo();
  stopListening?.();
  stopTimer?.();
  unsubscribe();
  wait.signal?.throwIfAborted();
  return woken;
}

/** In the async form, lets the event loop turn once. */
export function* yieldToEventLoop(wait: Wait): Steps<void> {
  if (wait.blocking) return;
  yield* pause(wait, Infinity, (wake) => {
    nextTurn().then(wake);
    return () => {};
  });
}

/** For a wait whose end nothing announces. */
export function* delay(wait: Wait, ms: number): Steps<void> {
  if (wait.blocking) {
    countBlockingWait();
    blockFor(ms);
  } else yield* pause(wait, ms, () => () => {});
}
