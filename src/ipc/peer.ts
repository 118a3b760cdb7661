// What `connect` gives.
import { type Device, deviceNumber, startDevice } from '../device/devices.js';
import { checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { MODE_NAMES, type ModeName } from '../lease/claim.js';
import type { DType } from '../types/dtypes.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import { modeNumber } from '../vector/lease.js';
import { type AsyncWaitOptions, runAsync, type Steps, Wait } from '../wait/steps.js';
import type { Link } from './link.js';
import { type Loan, openLoan } from './loan.js';
import { checkLoansOfPeer, checkName, type Grant, type Listing, toWireDevice } from './protocol.js';

export interface BorrowOptions<T extends DType = DType> extends AsyncWaitOptions {
  /** `'cpu'` by default. */
  device?: Device;
  /** In elements. Without either, the loan is of all that there is when it is granted. */
  begin?: number;
  end?: number;
  /** It is checked, and types the loan. */
  dtype?: T;
}

const checkBound = (value: unknown, name: string): number | undefined =>
  value === undefined ? undefined : checkInteger(value, name, 0);

/** Closes the connection of a peer that was dropped. Each running loan refers to its peer, and so keeps that open. */
const dropped = new FinalizationRegistry<{ link: Link; running: Set<Loan> }>(({ link }) => link.close());

export class Peer implements AsyncDisposable {
  readonly #link: Link;
  readonly #running = new Set<Loan>();
  /** The ids of the requests for loans that have not been answered. */
  readonly #asked = new Set<number>();
  #isClosing = false;

  /** @internal */
  constructor(link: Link) {
    this.#link = link;
    dropped.register(this, { link, running: this.#running });
  }

  /** False once either side has closed the connection, and this thread has seen that. */
  get connected(): boolean {
    return this.#link.isOpen && !this.#isClosing;
  }

  list(wait?: AsyncWaitOptions): Promise<Listing[]> {
    return runAsync(() => this.#list(Wait.from(wait, false)));
  }

  /** Waits as `leaseAsync` does. */
  borrow<M extends ModeName, T extends DType = DType>(
    name: string,
    mode: M,
    options?: BorrowOptions<T>,
  ): Promise<Loan<T, M>> {
    return runAsync(() => this.#borrow(name, mode, options), true) as Promise<Loan<T, M>>;
  }

  /** Disposes its loans. If one of those fails, it closes all the same, and then throws that. */
  async close(): Promise<void> {
    this.#isClosing = true;
    // One that has just been granted would otherwise count as cut off.
    for (const id of this.#asked) this.#link.tell(id, { type: 'release', outcome: 'unused' });
    const outcomes = await Promise.allSettled([...this.#running].map((loan) => loan[Symbol.asyncDispose]()));
    this.#link.close();
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkNotClosing(): void {
    if (this.#isClosing) fail('DISCONNECTED', 'this connection has been closed.');
  }

  /** As a method, it keeps the peer from being collected while it waits. */
  *#list(wait: Wait): Steps<Listing[]> {
    return (yield* this.#link.ask(this.#link.newId(), { type: 'list' }, wait)) as Listing[];
  }

  *#borrow(name: string, modeName: ModeName, options: BorrowOptions | undefined): Steps<Loan> {
    const { device: named = 'cpu', begin, end, dtype } = checkOptions(options, optionNames('begin', 'end', 'dtype'));
    const [link, device, wait] = [this.#link, deviceNumber(named), Wait.fromChecked(options, false)];
    const mode = MODE_NAMES[modeNumber(modeName)];
    const range = { name: checkName(name), mode, begin: checkBound(begin, 'begin'), end: checkBound(end, 'end') };
    const wanted = dtype === undefined ? undefined : elementLayout(dtype);
    this.#checkNotClosing();
    yield* startDevice(device, wait);
    checkLoansOfPeer(this.#running.size + this.#asked.size);
    const onWire = toWireDevice(device);
    const [id, timeoutMs] = [link.newId(), wait.timeoutMs === Infinity ? undefined : Math.round(wait.remainingMs())];
    this.#asked.add(id);
    try {
      const grant = (yield* link.ask(id, { type: 'borrow', ...range, device: onWire, timeoutMs }, wait)) as Grant;
      this.#checkNotClosing();
      if (wanted) checkSameType(elementLayout(grant.dtype), wanted, JSON.stringify(name));
      return yield* openLoan({ peer: this, link, id, name, mode, device, running: this.#running }, grant, wait);
    } catch (error) {
      link.tell(id, { type: 'release', outcome: 'unused' });
      throw error;
    } finally {
      this.#asked.delete(id);
    }
  }
}
