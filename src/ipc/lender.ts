// What a server does on its own thread: it accepts connections, and knows what is published.
import { fail } from '../errors/error.js';
import { native, newWatchKey, watchers } from '../native/calls.js';
import { nextTurn, startTimer } from '../native/clock.js';
import { Borrower, type Lender } from './borrower.js';
import type { Lending, Published } from './lending.js';
import { type Listing, MOST_CONNECTIONS, MOST_LOANS } from './protocol.js';

/** How long no connection is accepted after the system has refused one. */
const PAUSE_MS = 100;

export class SocketLender implements Lender {
  readonly number: number;
  readonly published = new Map<string, Published>();
  readonly #listener = newWatchKey();
  readonly #borrowers = new Set<Borrower>();
  readonly #admitted = new Set<Borrower>();
  readonly #watchedMemory = new Set<number>();
  #loans = 0;
  #onClosed: (() => void) | undefined;

  constructor(number: number) {
    this.number = number;
  }

  listen(path: string): void {
    native.ipc.listen(this.#listener, path);
    watchers.set(this.#listener, () => this.#accept());
  }

  /** It may be called again, with `force`. */
  close(force: boolean, onClosed: () => void): void {
    native.ipc.close(this.#listener);
    this.#onClosed = onClosed;
    for (const borrower of this.#borrowers) borrower.refuseWaiting();
    if (!force && this.#loans > 0) return;
    for (const borrower of this.#borrowers) borrower.cutOff();
    onClosed();
  }

  admit(borrower: Borrower): void {
    if (this.#admitted.size >= MOST_CONNECTIONS)
      fail('LIMIT', `the publisher has ${MOST_CONNECTIONS} connections, which is the limit. Close some.`);
    this.#admitted.add(borrower);
  }

  find(name: string): Published {
    if (this.#onClosed) fail('DISCONNECTED', 'the publisher is closing.');
    return (
      this.published.get(name) ??
      fail('ARGUMENT', `nothing is published as ${JSON.stringify(name)}. list() gives the names.`)
    );
  }

  count(change: 1 | -1): void {
    if (this.#loans + change > MOST_LOANS)
      fail('LIMIT', `the publisher has ${MOST_LOANS} loans and requests, which is the limit. Release some.`);
    this.#loans += change;
    const onClosed = this.#onClosed;
    // The last release is answered first.
    if (this.#loans === 0 && onClosed) nextTurn().then(() => this.close(true, onClosed));
  }

  list(): Listing[] {
    return [...this.published]
      .filter(([, { region }]) => !region.disposed)
      .map(
        ([
          name,
          {
            region: { layout, length, writable },
            tensor,
          },
        ]) => ({ name, dtype: layout.dtype, length, shape: tensor?.shape ?? [length], writable }),
      );
  }

  watch(memory: number, lending: Lending): void {
    if (this.#watchedMemory.has(memory)) return;
    const key = newWatchKey();
    native.ipc.watchMemory(lending.key, key);
    this.#watchedMemory.add(memory);
    watchers.set(key, () => {
      watchers.delete(key);
      this.#watchedMemory.delete(memory);
      for (const borrower of this.#borrowers) borrower.tellGone(memory);
    });
  }

  forget(borrower: Borrower): void {
    this.#borrowers.delete(borrower);
    this.#admitted.delete(borrower);
  }

  #accept(): void {
    const key = newWatchKey();
    try {
      const pid = native.ipc.accept(this.#listener, key);
      // Some more than the limit are let in, so that they can be told of it.
      if (pid === null || this.#borrowers.size >= 2 * MOST_CONNECTIONS) native.ipc.close(key);
      else this.#borrowers.add(new Borrower(this, key, pid));
    } catch {
      native.ipc.pauseListening(this.#listener, true);
      startTimer(PAUSE_MS, () => this.#onClosed ?? native.ipc.pauseListening(this.#listener, false));
    }
  }
}
