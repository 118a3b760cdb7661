// The timeout and the signal of one call that loads or saves.
import { inContext } from '../errors/error.js';
import { now } from '../native/clock.js';
import { LONGEST_LABEL } from '../vector/label.js';
import { onAbort } from '../wait/signals.js';
import { type AsyncWaitOptions, isTurnDue, runAsync, type Steps, Wait, yieldToEventLoop } from '../wait/steps.js';

/** The name of a value in a file, for messages. */
export const quoteName = (name: string): string => JSON.stringify(name.slice(0, LONGEST_LABEL));

export class FileCall {
  /** The wait for leases, room and other calls' queued work. Its time passes only during `run`. */
  readonly wait: Wait;
  #pausedAt = now();

  /** The keys of the options have been checked. */
  constructor(options: AsyncWaitOptions | undefined) {
    this.wait = Wait.fromChecked(options, false);
  }

  /** The call makes any number of copies, so each gets the whole timeout. */
  waitForOwnCopy(): Wait {
    const { timeoutMs, signal, mayGiveUp } = this.wait;
    if (!mayGiveUp) return Wait.ASYNC;
    return Wait.from({ timeoutMs, signal } as AsyncWaitOptions, false);
  }

  /** The timeout is not for the disk. */
  waitForDisk(): Wait {
    return Wait.from({ signal: this.wait.signal } as AsyncWaitOptions, false);
  }

  async run<T>(start: (wait: Wait) => Steps<T>, endsUnderLease = false): Promise<T> {
    this.wait.signal?.throwIfAborted();
    this.wait.extend(now() - this.#pausedAt);
    try {
      return await runAsync(() => start(this.wait), endsUnderLease);
    } finally {
      this.#pausedAt = now();
    }
  }

  /** A loop whose steps may never wait calls this, so that it does not hold the event loop. */
  letLoopTurn(): Promise<void> | undefined {
    return isTurnDue() ? runAsync(() => yieldToEventLoop(this.wait)) : undefined;
  }

  /** The same promise, but it rejects at an abort. */
  abortable<T>(promise: Promise<T>): Promise<T> {
    const { signal } = this.wait;
    if (!signal) return promise;
    return new Promise((resolve, reject) => {
      if (signal.aborted) reject(signal.reason);
      promise.then(resolve, reject).finally(onAbort(signal, () => reject(signal.reason)));
    });
  }

  /** Puts `context` in front of the detail of the library's errors. */
  within<T>(context: string, work: () => T | Promise<T>): T | Promise<T> {
    return this.explaining(work, (error) => inContext(error, context));
  }

  /** Throws what `explain` makes of any error but an abort. It makes no promise if `work` makes none. */
  explaining<T>(work: () => T | Promise<T>, explain: (error: unknown) => unknown): T | Promise<T> {
    const rethrow = (error: unknown): never => {
      throw error === this.wait.signal?.reason ? error : explain(error);
    };
    try {
      const result = work();
      return result instanceof Promise ? result.catch(rethrow) : result;
    } catch (error) {
      return rethrow(error);
    }
  }
}
