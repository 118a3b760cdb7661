// Leases under which code that is not the library's runs: a callback, a `cpu` function, another CUDA library.
import { HOST } from '../device/devices.js';
import { DONE, native, type Status } from '../device/native.js';
import type { Steps, Wait } from '../device/steps.js';
import { acquire } from './acquire.js';
import { DIRTY, HOST_READABLE, HOST_WRITABLE, STREAM_DEVICE, SUMMARY, words } from './board.js';
import { type Claim, OVERWRITE, READ, toOperands } from './claim.js';
import { whenFresh } from './refresh.js';
import { Request } from './request.js';
import { CHECKING, checkSeals, UNDER_READ } from './seals.js';

function isReadyOnHost({ storage, mode }: Claim): boolean {
  return (Atomics.load(words, storage.header + SUMMARY) & (mode === READ ? HOST_READABLE : HOST_WRITABLE)) !== 0;
}

export class Opening extends Request {
  readonly device: number;
  /** The code queues work on this thread's stream, instead of touching the memory itself. */
  readonly onStream: boolean;
  #lentStream = false;

  constructor(claims: readonly Claim[], device: number, onStream: boolean, blocking: boolean) {
    super(claims, blocking);
    this.device = device;
    this.onStream = onStream && device !== HOST;
  }

  /** The short way, with no native call, for host ranges that are free and ready. If it fails, go on with `open`. */
  tryOpen(): boolean {
    try {
      if (this.device !== HOST || !this.tryGrant(false) || !this.claims.every(isReadyOnHost)) return false;
    } catch (error) {
      this.release();
      throw error;
    }
    this.#markRunning(true);
    return true;
  }

  /** `admit` may hold the opening up, or refuse it, before anything has changed. */
  open(wait: Wait, admit?: () => Status): Steps<void> {
    const { claims, device } = this;
    const overwrites = claims.some(({ mode }) => mode === OVERWRITE);
    const call = (): Status => {
      const admitted = admit?.() ?? DONE;
      if (admitted !== DONE) return admitted;
      let status: Status | undefined;
      try {
        // An overwrite counts as valid from the moment that it is opened, so its mark cannot wait for the call.
        if (overwrites) this.#markRunning(true);
        status = native.open(device, toOperands(claims), claims.length, this.onStream);
        return status;
      } finally {
        this.#markRunning(status === DONE);
      }
    };
    return acquire(this, device, wait, () => whenFresh(claims, device, this.blocking, call, admit !== undefined));
  }

  /** The `CUstream` for the user's code, or undefined on the host. The GPU's context is current until `close`. */
  lendStream(): bigint | undefined {
    if (!this.onStream) return undefined;
    const stream = native.lendStream(this.device);
    this.#lentStream = true;
    return stream;
  }

  /** Ends the lease. `failed` poisons what was to be overwritten, and `aborted` all that was to be written. */
  close(ending: 'done' | 'failed' | 'aborted'): void {
    try {
      for (let i = 0; i < this.claims.length; i++) {
        const { storage, begin, end, mode } = this.claims[i];
        if (this.onStream) native.fence(storage.id, begin, end, this.device, mode !== READ);
        if (ending === 'aborted' ? mode !== READ : ending === 'failed' && mode === OVERWRITE) {
          native.setPoisoned(storage.id, begin, end, true);
        }
        if (CHECKING && this.device === HOST) native.seal(storage.id, begin, end);
      }
      if (CHECKING && ending === 'done') checkSeals(this.claims, UNDER_READ);
    } finally {
      this.release();
      if (this.#lentStream) native.restoreContext(this.device);
    }
  }

  /** Only this thread's own end reads these marks, so they need no atomics. */
  #markRunning(running: boolean): void {
    for (let i = 0; i < this.claims.length; i++) {
      const { record, mode } = this.claims[i];
      if (mode !== READ) words[record] = running ? words[record] | DIRTY : words[record] & ~DIRTY;
      if (this.onStream) words[record + STREAM_DEVICE] = running ? this.device : 0;
    }
  }
}
