// Passes a caller's abort on to piscina, unless the task's reply is already on its way.
import { EventEmitter } from 'node:events';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { tryAbandon } from './stage.js';

export class AbortRelay {
  readonly #controller: AbortController = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly stop: () => void;
  /** What the run is to reject with, if the abort came too late for piscina to hear of it. */
  late: Error | undefined;

  constructor(source: unknown, stage: Uint8Array) {
    const abort = (): void => {
      const { reason } = source as Partial<AbortSignal>;
      if (tryAbandon(stage)) this.#controller.abort(reason);
      else this.late = Object.assign(new Error('The task has been aborted', { cause: reason }), { name: 'AbortError' });
    };
    if (source instanceof EventEmitter) {
      source.once('abort', abort);
      this.stop = () => source.off('abort', abort);
      return;
    }
    const signal = source as AbortSignal;
    if (typeof signal.addEventListener !== 'function') {
      fail('ARGUMENT', `signal must be an AbortSignal or an EventEmitter, not ${show(source)}.`);
    }
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
    this.stop = () => signal.removeEventListener('abort', abort);
  }
}
