// A thread's async requests for the same ranges wait in a queue. Only the first has records and sleeps on the wait
// word, so ten thousand of them cost other threads no more than one does.
import { pause, type Steps, type Wait } from '../wait/steps.js';

/** The last entry of each queue. The entries are linked, so that leaving costs the same however long the queue is. */
const lastEntries = new Map<string, QueueEntry>();

export function noneQueued(): boolean {
  return lastEntries.size === 0;
}

export class QueueEntry {
  readonly #describe: () => string;
  #key: string | undefined;
  #isQueued = false;
  #previous: QueueEntry | undefined;
  #next: QueueEntry | undefined;
  #wake: (() => void) | undefined;

  /** `describe` names what is waited for, and is called only if that is needed. */
  constructor(describe: () => string) {
    this.#describe = describe;
  }

  get isFirst(): boolean {
    return this.#isQueued && this.#previous === undefined;
  }

  /** If a queue exists, joins it, and waits until this entry is first or the time is up. */
  *awaitTurn(wait: Wait): Steps<void> {
    if (noneQueued() || wait.timeoutMs === 0 || !lastEntries.has(this.#name())) return;
    this.join();
    yield* this.awaitFirst(wait, wait.remainingMs());
  }

  /** After `join`. Tells whether it became first within the limit. */
  *awaitFirst(wait: Wait, limitMs: number): Steps<boolean> {
    if (this.isFirst) return true;
    return yield* pause(wait, limitMs, (wake) => {
      this.#wake = wake;
      return () => {};
    });
  }

  join(): void {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#previous = lastEntries.get(this.#name());
    if (this.#previous) this.#previous.#next = this;
    lastEntries.set(this.#name(), this);
  }

  leave(): void {
    if (!this.#isQueued) return;
    const [previous, next] = [this.#previous, this.#next];
    this.#isQueued = false;
    this.#previous = this.#next = undefined;
    if (previous) previous.#next = next;
    if (next) next.#previous = previous;
    else if (previous) lastEntries.set(this.#name(), previous);
    else lastEntries.delete(this.#name());
    if (next && !previous) next.#wake?.();
  }

  #name(): string {
    this.#key ??= this.#describe();
    return this.#key;
  }
}
