// A loan, as its borrower has it: a vector over the publisher's memory, until it is given back.
import { type Device, deviceName, HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { claimEverything, type Mode, type ModeName, OVERWRITE, toOperands, WRITE } from '../lease/claim.js';
import { Storage } from '../lease/storage.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { EXPOSED } from '../residency/new-storage.js';
import { type Outcome as StepOutcome, whenFresh } from '../residency/refresh.js';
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
import type { Grant } from './protocol.js';

type VectorFor<T extends DType, M extends ModeName> = M extends 'read' ? ReadonlyUVec<T> : UVec<T>;

export interface Loan<T extends DType = DType, M extends ModeName = ModeName> extends AsyncDisposable {
  readonly name: string;
  readonly mode: M;
  readonly device: Device;
  /** Over the publisher's own memory. It cannot change its size. */
  readonly vector: VectorFor<T, M>;
  /** If all of a tensor was borrowed. */
  readonly tensor: Tensor<T, VectorFor<T, M>> | undefined;
  readonly released: boolean;
  /** Waits for this process's leases and queued work, hands over what was written, and disposes `vector`. */
  release(wait?: AsyncWaitOptions): Promise<void>;
  /** The same, but it poisons the range if that was to be written. */
  abort(wait?: AsyncWaitOptions): Promise<void>;
}

/** What was asked for. */
export interface Terms {
  readonly link: Link;
  readonly id: number;
  readonly name: string;
  readonly mode: ModeName;
  readonly device: number;
  /** The peer's running loans. */
  readonly running: Set<Loan>;
}

const idAndAnchor = new Float64Array(2);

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
  #ending: Promise<void> | undefined;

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
    return this.#end('done', wait);
  }

  abort(wait?: AsyncWaitOptions): Promise<void> {
    return this.#end('aborted', wait);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** Only the first call to end it hears of a failure. One that gives up leaves the loan running. */
  async #end(outcome: 'done' | 'aborted', wait: AsyncWaitOptions | undefined): Promise<void> {
    while (this.#ending) await this.#ending.catch(() => {});
    if (this.released) return;
    const ending = runAsync(() => this.#giveBack(outcome, Wait.from(wait, false)));
    this.#ending = ending;
    try {
      await ending;
    } finally {
      this.#ending = undefined;
    }
  }

  *#giveBack(outcome: 'done' | 'aborted', wait: Wait): Steps<void> {
    const { link, id, running } = this.#terms;
    const handsOver = outcome === 'done' && this.mode !== 'read';
    let damage: unknown;
    try {
      yield* this.#dispose(handsOver ? WRITE : OVERWRITE, wait);
    } catch (error) {
      if (!handsOver || !(isError(error, 'POISONED') || isError(error, 'DEVICE_LOST'))) throw error;
      damage = error;
      yield* this.#dispose(OVERWRITE, wait);
    }
    try {
      yield* link.ask(id, { type: 'release', outcome: damage ? 'aborted' : outcome }, Wait.ASYNC);
    } catch (error) {
      if (handsOver || !isError(error, 'DISCONNECTED')) throw error;
    } finally {
      running.delete(this);
      this.#letGoOfLoop();
    }
    if (damage) throw damage;
  }

  /** When nothing uses the lent memory any more. With WRITE, that memory gets what was written elsewhere first. */
  #dispose(mode: Mode, wait: Wait): Steps<void> {
    const [storage, { device }] = [this.#storage, this.#terms];
    const operands = [{ storage, begin: 0, end: storage.byteLength, mode }];
    const probe = () => native.operations.probe(device, toOperands(operands), 1);
    return runOperation([claimEverything(storage)], device, wait, () => {
      let outcome: StepOutcome = DONE;
      try {
        outcome = whenFresh(operands, device, false, probe);
      } catch (error) {
        // Nothing runs on a GPU that is lost.
        if (mode === WRITE || !isError(error, 'DEVICE_LOST')) throw error;
      }
      if (outcome === DONE) storage.dispose();
      return outcome;
    });
  }
}
