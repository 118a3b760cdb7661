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
  readonly #published = new Map<string, Published>();
  /** Its name counts as one use, and so does each loan or request. */
  readonly #uses = new Map<Published, { count: number; onUnused(): void }>();
  readonly #listener = newWatchKey();
  readonly #borrowers = new Set<Borrower>();
  readonly #admitted = new Set<Borrower>();
  readonly #watchedMemory = new Set<number>();
  #loans = 0;
  #onClosed: (() => void) | undefined;

  constructor(number: number) {
    this.number = number;
  }

  add(name: string, published: Published, onUnused: () => void): void {
    this.remove(name);
    this.#published.set(name, published);
    this.#uses.set(published, { count: 1, onUnused });
  }

  remove(name: string): void {
    const old = this.#published.get(name);
    this.#published.delete(name);
    if (old) this.#use(old, -1);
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

  take(name: string): Published {
    if (this.#onClosed) fail('DISCONNECTED', 'the publisher is closing.');
    const published =
      this.#published.get(name) ??
      fail('ARGUMENT', `nothing is published as ${JSON.stringify(name)}. list() gives the names.`);
    if (this.#loans >= MOST_LOANS)
      fail('LIMIT', `the publisher has ${MOST_LOANS} loans and requests, which is the limit. Release some.`);
    this.#loans++;
    this.#use(published, 1);
    return published;
  }

  giveBack(published: Published): void {
    this.#loans--;
    this.#use(published, -1);
    const onClosed = this.#onClosed;
    // The last release is answered first.
    if (this.#loans === 0 && onClosed) nextTurn().then(() => this.close(true, onClosed));
  }

  list(): Listing[] {
    return [...this.#published].flatMap(([name, { region, tensor }]) => {
      if (region.disposed) return [];
      const { layout, length, writable } = region;
      return { name, dtype: layout.dtype, length, shape: tensor?.shape ?? [length], writable };
    });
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

  #use(published: Published, change: number): void {
    const uses = this.#uses.get(published);
    if (!uses) return;
    uses.count += change;
    if (uses.count > 0) return;
    this.#uses.delete(published);
    uses.onUnused();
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
