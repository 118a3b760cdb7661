// A thread's async requests for the same thing wait in a line. Only the first has records and watches the bell,
// so ten thousand of them cost other threads no more than one does.
import { pause, type Steps, type Wait } from '../device/steps.js';
import type { Claim } from './claim.js';

const lines = new Map<string, Set<Place>>();

export function noLines(): boolean {
  return lines.size === 0;
}

export class Place {
  readonly #claims: readonly Claim[];
  readonly #device: number | undefined;
  #key: string | undefined;
  #line: Set<Place> | undefined;
  #wake: (() => void) | undefined;

  constructor(claims: readonly Claim[], device: number | undefined) {
    this.#claims = claims;
    this.#device = device;
  }

  /** If there is a line already, waits until it is first or its time is up. */
  *awaitTurn(wait: Wait): Steps<void> {
    if (noLines() || wait.timeoutMs === 0 || !lines.has(this.#name())) return;
    this.join();
    yield* pause(wait, wait.remainingMs(), (wake) => {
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
    this.#key ??= `${this.#claims.join()} ${this.#device}`;
    return this.#key;
  }
}
