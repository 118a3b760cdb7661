// The server's side of one connection: that borrower's requests, its loans, and the memory that it has been sent.
import { fail, UVecError } from '../errors/error.js';
import { now, startTimer } from '../native/clock.js';
import { runAsync, type Steps, Wait } from '../wait/steps.js';
import { Channel, type ChannelOwner } from './channel.js';
import { Lending, type Published } from './lending.js';
import { hasEnded } from './processes.js';
import {
  type BorrowRequest,
  checkLoansOfPeer,
  isRequest,
  type Listing,
  MOST_REQUEST_BYTES,
  type Outcome,
  type Reply,
  VERSION,
} from './protocol.js';

/** A dying process closes its socket a moment before it has ended. */
const DYING_MS = 250;

/** What a connection needs of its server. The first two throw to refuse a request. */
export interface Lender {
  readonly number: number;
  admit(borrower: Borrower): void;
  /** Looks a name up, and counts one more loan or request on it. */
  take(name: string): Published;
  giveBack(published: Published): void;
  list(): Listing[];
  /** From now on, all borrowers are told when that memory has gone. */
  watch(memory: number, lending: Lending): void;
  forget(borrower: Borrower): void;
}

interface Entry {
  readonly published: Published;
  readonly lending: Lending;
  readonly controller: AbortController;
}

/** Controllers are reused, since making one takes as long as the rest of a loan. */
const spareControllers: AbortController[] = [];

export class Borrower implements ChannelOwner {
  readonly mostBytes = MOST_REQUEST_BYTES;
  readonly patienceMs = 2000;
  readonly #lender: Lender;
  readonly #pid: number;
  readonly #channel: Channel;
  readonly #entries = new Map<number, Entry>();
  readonly #sentMemory = new Set<number>();
  #stopGreetingTimer: (() => void) | undefined;

  constructor(lender: Lender, key: number, pid: number) {
    this.#lender = lender;
    this.#pid = pid;
    this.#channel = new Channel(key, this);
    this.#stopGreetingTimer = startTimer(this.patienceMs, () => this.#channel.close());
  }

  onMessage(message: unknown): boolean {
    if (!isRequest(message) || (message.type === 'hello') !== (this.#stopGreetingTimer !== undefined)) return false;
    const { id } = message;
    if (message.type !== 'release' && this.#entries.has(id)) return false;
    try {
      if (message.type === 'hello') this.#greet(message.version);
      if (message.type === 'unwritten') this.#granted(message.loan).markUnwritten(message.bounds);
      if (message.type === 'release') this.#release(id, message.outcome);
      if (message.type === 'borrow') this.#borrow(id, message);
      else this.#send({ type: 'ok', id, value: message.type === 'list' ? this.#lender.list() : undefined });
    } catch (error) {
      this.#refuse(id, error);
    }
    return true;
  }

  onClose(byOtherEnd: boolean): void {
    this.#stopGreetingTimer?.();
    this.refuseWaiting();
    const deadline = now() + (byOtherEnd && this.#pid !== 0 && this.#pid !== process.pid ? DYING_MS : 0);
    const settle = (): void => {
      if (this.#entries.size > 0 && now() < deadline && !hasEnded(this.#pid)) startTimer(1, settle);
      else this.cutOff();
    };
    settle();
  }

  refuseWaiting(): void {
    for (const [id, { lending }] of this.#entries) {
      if (lending.isGranted) continue;
      this.#release(id, 'unused');
      this.#refuse(id, new UVecError('ERR_UVEC_DISCONNECTED', 'the publisher is closing.'));
    }
  }

  /** Closes the connection, and ends its loans now. */
  cutOff(): void {
    this.#channel.close();
    const ending = this.#entries.size > 0 && hasEnded(this.#pid) ? 'aborted' : 'cut off';
    for (const id of this.#entries.keys()) this.#release(id, ending);
    this.#lender.forget(this);
  }

  tellGone(memory: number): void {
    if (this.#sentMemory.delete(memory)) this.#send({ type: 'gone', memory });
  }

  #greet(version: number): void {
    if (version !== VERSION)
      fail(
        'DISCONNECTED',
        `the publisher speaks version ${VERSION} of the protocol, not ${version}. Upgrade the older side.`,
      );
    this.#lender.admit(this);
    this.#stopGreetingTimer?.();
    this.#stopGreetingTimer = undefined;
  }

  #granted(id: number): Lending {
    const lending = this.#entries.get(id)?.lending;
    return lending?.isGranted ? lending : fail('ARGUMENT', `this connection has no running loan with the id ${id}.`);
  }

  #borrow(id: number, request: BorrowRequest): void {
    checkLoansOfPeer(this.#entries.size);
    const published = this.#lender.take(request.name);
    const entry = { published, lending: new Lending(), controller: spareControllers.pop() ?? new AbortController() };
    this.#entries.set(id, entry);
    runAsync(() => this.#lend(id, entry, request), true).catch((error) => {
      if (this.#entries.get(id) !== entry) return;
      this.#release(id, 'unused');
      this.#refuse(id, error);
    });
  }

  *#lend(id: number, { published, lending, controller }: Entry, request: BorrowRequest): Steps<void> {
    const wait = Wait.from({ timeoutMs: request.timeoutMs, signal: controller.signal }, false);
    const grant = yield* lending.open(published, request, this.#lender.number, this.#pid, wait);
    if (controller.signal.aborted) return void lending.end('unused');
    if (spareControllers.length === 0) spareControllers.push(controller);
    const { memory } = grant;
    if (memory !== 0 && !this.#sentMemory.has(memory)) {
      this.#lender.watch(memory, lending);
      this.#send({ type: 'memory', memory, bytes: lending.memoryBytes, device: request.device }, lending.key);
      this.#sentMemory.add(memory);
    }
    // A borrower that has just died has written nothing.
    if (!this.#send({ type: 'ok', id, value: grant })) this.#release(id, 'unused');
  }

  #release(id: number, outcome: Outcome | 'cut off'): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    this.#entries.delete(id);
    if (!entry.lending.isGranted) entry.controller.abort();
    const isKept = entry.lending.end(outcome);
    this.#lender.giveBack(entry.published);
    if (!isKept && (outcome === 'done' || outcome === 'closed'))
      fail('DEVICE_LOST', "the publisher's GPU has faulted, so what was written is lost.");
  }

  #refuse(id: number, error: unknown): void {
    this.#send({ type: 'error', id, message: (error as Error).message });
  }

  #send(reply: Reply, loan?: number): boolean {
    return this.#channel.send(reply, loan);
  }
}
