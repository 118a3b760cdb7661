// Passes a caller's abort on to piscina, unless the task's reply is already on its way.

import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { type AbortSource, onAbort } from '../wait/signals.js';
import { tryAbandon } from './stage.js';

/** Makes the same error as piscina does for an aborted task. */
export function abortError(reason: unknown): Error {
  return Object.assign(new Error('The task has been aborted', { cause: reason }), { name: 'AbortError' });
}

/** Calls `abort` with the reason, at once if the signal has been aborted already. Gives what stops listening. */
export function followSignal(signal: unknown, abort: (reason: unknown) => void): () => void {
  const { addEventListener, once, aborted } = signal as Record<string, unknown>;
  if (typeof addEventListener !== 'function' && typeof once !== 'function') {
    fail('ARGUMENT', `signal must be an AbortSignal or an EventEmitter, not ${show(signal)}.`);
  }
  const listener = (): void => abort((signal as Partial<AbortSignal>).reason);
  if (!aborted) return onAbort(signal as AbortSource, listener);
  listener();
  return () => {};
}

export class AbortRelay {
  readonly #controller: AbortController = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly stop: () => void;
  /** What the run is to reject with, if the abort came too late for piscina to hear of it. */
  late: Error | undefined;

  constructor(source: unknown, stage: Uint8Array) {
    this.stop = followSignal(source, (reason) => {
      if (tryAbandon(stage)) this.#controller.abort(reason);
      else this.late = abortError(reason);
    });
  }
}
