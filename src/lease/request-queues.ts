// A thread's async requests for the same ranges wait in a queue. Only the first has records and sleeps on the wait
// word, so ten thousand of them cost other threads no more than one does.
import { pause, type Steps, type Wait } from '../wait/steps.js';

const queues = new Map<string, Set<QueueEntry>>();

export function noneQueued(): boolean {
  return queues.size === 0;
}

export class QueueEntry {
  readonly #describe: () => string;
  #key: string | undefined;
  #queue: Set<QueueEntry> | undefined;
  #wake: (() => void) | undefined;

  /** `describe` names what is waited for, and is called only if that is needed. */
  constructor(describe: () => string) {
    this.#describe = describe;
  }

  get isFirst(): boolean {
    return this.#queue?.values().next().value === this;
  }

  /** If a queue exists, joins it, and waits until this entry is first or the time is up. */
  *awaitTurn(wait: Wait): Steps<void> {
    if (noneQueued() || wait.timeoutMs === 0 || !queues.has(this.#name())) return;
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
    if (this.#queue) return;
    this.#queue = (queues.get(this.#name()) ?? new Set<QueueEntry>()).add(this);
    queues.set(this.#name(), this.#queue);
  }

  leave(): void {
    const queue = this.#queue;
    if (!queue) return;
    queue.delete(this);
    const [first] = queue;
    if (first) first.#wake?.();
    else queues.delete(this.#name());
  }

  #name(): string {
    this.#key ??= this.#describe();
    return this.#key;
  }
}
