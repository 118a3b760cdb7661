// A loan, as its borrower has it: a vector over the publisher's memory, until it is given back.
import { type Device, deviceName, HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { claimEverything, type Mode, type ModeName, OVERWRITE, WRITE } from '../lease/claim.js';
import { Storage } from '../lease/storage.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { EXPOSED } from '../native/generated/layout.js';
import { makeReady, type Outcome as StepOutcome } from '../residency/refresh.js';
import { allocateNow } from '../run/allocate.js';
import { runOperation } from '../run/operation.js';
import type { Tensor } from '../tensor/tensor.js';
import type { DType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { Region } from '../vector/region.js';
import { type ReadonlyUVec, UVec } from '../vector/uvec.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, holdLoop, runAsync, type Steps, Wait } from '../wait/steps.js';
import type { Link } from './link.js';
import { type Grant, MOST_BOUNDS, type Outcome, type Request } from './protocol.js';

type VectorFor<T extends DType, M extends ModeName> = M extends 'read' ? ReadonlyUVec<T> : UVec<T>;

/** Disposing a loan releases it, but poisons the parts of an `overwrite` loan that have not been written. */
export interface Loan<T extends DType = DType, M extends ModeName = ModeName> extends AsyncDisposable {
  readonly name: string;
  readonly mode: M;
  readonly device: Device;
  /** The vector lies in the publisher's own memory. It cannot change its size. */
  readonly vector: VectorFor<T, M>;
  /** This is set if all of a tensor was borrowed. */
  readonly tensor: Tensor<T, VectorFor<T, M>> | undefined;
  readonly released: boolean;
  /** Waits for this process's leases and queued work, hands over what was written, and disposes `vector`. */
  release(wait?: AsyncWaitOptions): Promise<void>;
  /** The same, but it poisons the range if that was to be written. */
  abort(wait?: AsyncWaitOptions): Promise<void>;
}

/** What was asked for. */
export interface Terms {
  /** It is kept from being collected, which would close the link. */
  readonly peer: object;
  readonly link: Link;
  readonly id: number;
  readonly name: string;
  readonly mode: ModeName;
  readonly device: number;
  /** The peer's running loans. */
  readonly running: Set<Loan>;
}

const idAndAnchor = new Float64Array(2);
const NO_BOUNDS = new Float64Array();

export function* openLoan(terms: Terms, grant: Grant, wait: Wait): Steps<Loan> {
  const { link, device, mode } = terms;
  const { memory, begin, end } = grant;
  const map = () => native.storage.borrow(link.importOf(memory), device, mode !== 'read', begin, end, idAndAnchor);
  let storage: Storage;
  if (memory === 0) {
    storage = allocateNow({ device: HOST, byteLength: 0, capacity: 0 }, EXPOSED);
  } else {
    const first = map();
    const anchor = isBusy(first) ? yield* retryWhileBusy<SharedArrayBuffer>(wait, map) : first;
    storage = new Storage(idAndAnchor[0], anchor);
  }
  try {
    if (grant.mode === 'overwrite') native.ipc.trackWrites(storage.id);
    return new RunningLoan(terms, grant, storage) as Loan;
  } catch (error) {
    storage.dispose();
    throw error;
  }
}

class RunningLoan implements Loan {
  readonly name: string;
  readonly mode: ModeName;
  readonly device: Device;
  readonly vector: UVec;
  readonly tensor: Tensor | undefined;
  readonly #terms: Terms;
  readonly #storage: Storage;
  readonly #letGoOfLoop: () => void;
  readonly #afterEnd: (() => void)[] = [];
  /** The bounds of the ranges of an `overwrite` loan that had not been written when its vector was disposed. */
  #unwritten: Float64Array = NO_BOUNDS;

  constructor(terms: Terms, { dtype, tensor }: Grant, storage: Storage) {
    this.#terms = terms;
    this.#storage = storage;
    this.name = terms.name;
    this.mode = terms.mode;
    this.device = deviceName(terms.device);
    // As a view, it has a fixed size.
    this.vector = new UVec(new Region(storage, elementLayout(dtype), 0, storage.byteLength, terms.mode !== 'read'));
    this.tensor = tensor && this.vector.tensor(tensor.shape, { strides: tensor.strides, offset: tensor.offset });
    this.#letGoOfLoop = holdLoop();
    terms.running.add(this);
  }

  get released(): boolean {
    return this.#storage.disposed;
  }

  release(wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#end('done', Wait.from(wait, false)));
  }

  abort(wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#end('aborted', Wait.from(wait, false)));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return runAsync(() => this.#end('closed', Wait.from(undefined, false)));
  }

  /** Of several calls, the one that disposes the vector tells the publisher, and alone hears of a failure. */
  *#end(outcome: Exclude<Outcome, 'unused'>, wait: Wait): Steps<void> {
    const { running } = this.#terms;
    const handsOver = outcome !== 'aborted' && this.mode !== 'read';
    let damage: unknown;
    try {
      damage = yield* this.#handOverAndDispose(handsOver, outcome, wait);
    } catch (error) {
      if (!isError(error, 'DISPOSED') || !this.released) throw error;
      if (running.has(this)) yield new Promise<void>((resolve) => this.#afterEnd.push(resolve));
      return;
    }
    try {
      yield* this.#tellPublisher(damage ? 'aborted' : outcome, wait);
    } catch (error) {
      if (handsOver || !isError(error, 'DISCONNECTED')) throw error;
    } finally {
      running.delete(this);
      this.#letGoOfLoop();
      for (const resume of this.#afterEnd) resume();
    }
    if (damage) throw damage;
  }

  /** Every request is sent, even if the wait for their replies is given up. */
  *#tellPublisher(outcome: Outcome, wait: Wait): Steps<void> {
    const [{ link, id }, bounds] = [this.#terms, this.#unwritten];
    let sent = 0;
    const nextReport = (): Request => {
      sent += MOST_BOUNDS;
      return { type: 'unwritten', loan: id, bounds: [...bounds.subarray(sent - MOST_BOUNDS, sent)] };
    };
    const release: Request = {
      type: 'release',
      outcome: outcome === 'closed' && bounds.length === 0 ? 'done' : outcome,
    };
    try {
      while (sent < bounds.length) yield* link.ask(link.newId(), nextReport(), wait);
    } catch (error) {
      while (sent < bounds.length) link.tell(link.newId(), nextReport());
      link.tell(id, release);
      throw error;
    }
    yield* link.ask(id, release, wait);
  }

  /** Gives the error that kept what was written from being handed over, if any. */
  *#handOverAndDispose(handsOver: boolean, outcome: Outcome, wait: Wait): Steps<unknown> {
    try {
      return yield* this.#dispose(handsOver ? WRITE : OVERWRITE, wait, outcome === 'closed');
    } catch (error) {
      if (!handsOver || !(isError(error, 'POISONED') || isError(error, 'DEVICE_LOST'))) throw error;
      yield* this.#dispose(OVERWRITE, wait);
      return error;
    }
  }

  /** Disposes the vector once nothing uses the lent memory. With WRITE, that first gets what was written elsewhere. */
  #dispose(mode: Mode, wait: Wait, isClosed = false): Steps<void> {
    const [storage, { device }] = [this.#storage, this.#terms];
    const operands = [{ storage, begin: 0, end: storage.byteLength, mode }];
    return runOperation([claimEverything(storage)], device, wait, () => {
      let outcome: StepOutcome = DONE;
      try {
        outcome = makeReady(operands, device);
      } catch (error) {
        // Nothing runs on a GPU that is lost.
        if (mode === WRITE || !isError(error, 'DEVICE_LOST')) throw error;
      }
      if (outcome !== DONE) return outcome;
      if (mode === WRITE && this.mode === 'overwrite')
        this.#unwritten = native.ipc.unwrittenRanges(storage.id, isClosed);
      storage.dispose();
      return DONE;
    });
  }
}
