// A thread's async requests for the same thing wait in a line. Only the first has records and watches the bell,
// so ten thousand of them cost other threads no more than one does.
import { pause, type Steps, type Wait } from '../device/steps.js';

const lines = new Map<string, Set<Place>>();

export function noLines(): boolean {
  return lines.size === 0;
}

export class Place {
  readonly #describe: () => string;
  #key: string | undefined;
  #line: Set<Place> | undefined;
  #wake: (() => void) | undefined;

  /** `describe` names what is waited for, and is called only if that is needed. */
  constructor(describe: () => string) {
    this.#describe = describe;
  }

  get isFirst(): boolean {
    return this.#line?.values().next().value === this;
  }

  /** If there is a line already, waits until it is first or its time is up. */
  *awaitTurn(wait: Wait): Steps<void> {
    if (noLines() || wait.timeoutMs === 0 || !lines.has(this.#name())) return;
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
    if (this.#line) return;
    this.#line = (lines.get(this.#name()) ?? new Set<Place>()).add(this);
    lines.set(this.#name(), this.#line);
  }

  leave(): void {
    const line = this.#line;
    if (!line) return;
    line.delete(this);
    const [first] = line;
    if (first) first.#wake?.();
    else lines.delete(this.#name());
  }

  #name(): string {
    this.#key ??= this.#describe();
    return this.#key;
  }
}
