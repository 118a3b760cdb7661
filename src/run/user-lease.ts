// Leases under which code that is not the library's runs: a callback, or another CUDA library.
import { HOST } from '../device/devices.js';
import { type Claim, OVERWRITE, READ, toOperands } from '../lease/claim.js';
import { DIRTY, HOST_READABLE, HOST_WRITABLE, STREAM, STREAM_SHIFT, SUMMARY, words } from '../lease/control-block.js';
import { markOpenEnded } from '../lease/records.js';
import { DONE, native, newWatchKey, type Status } from '../native/calls.js';
import { CHECKING, checkGuardCopies, UNDER_READ } from '../residency/guard-copies.js';
import { ReadSnapshot } from '../residency/read-snapshot.js';
import { makeReady, type Outcome, whenFresh } from '../residency/refresh.js';
import { deliverMessages } from '../trace/channels.js';
import { endBlockingCall, type Steps, type Wait } from '../wait/steps.js';
import { onStream, type StreamState } from '../wait/stream-state.js';
import { runAndKeepLease } from './operation.js';
import { OperationRequest } from './operation-request.js';
import { checkNotRecording } from './recording.js';

function isReadyOnHost({ storage, mode }: Claim): boolean {
  return (Atomics.load(words, storage.header + SUMMARY) & (mode === READ ? HOST_READABLE : HOST_WRITABLE)) !== 0;
}

/** A read turns to a snapshot when writers have undone its download this often. */
const OVERTAKINGS_BEFORE_SNAPSHOT = 2;

export class UserLease extends OperationRequest {
  readonly device: number;
  /** The code queues work on this thread's stream, instead of touching the memory itself. */
  readonly onStream: boolean;
  /** The code gets addresses on the host, so the addon has to know. This names the lease there, and is 0 otherwise. */
  readonly #addressesKey: number;
  #stream: StreamState | undefined;
  #lentStream = false;
  /** The private copy that this is a lease on, if it stands in for a read that kept being overtaken. */
  #snapshot: ReadSnapshot | undefined;

  /** With `givesAddresses` the code gets addresses, and on a GPU a stream, instead of arrays alone. */
  constructor(claims: readonly Claim[], device: number, givesAddresses: boolean, blocking: boolean) {
    super(claims, blocking);
    checkNotRecording();
    this.device = device;
    this.onStream = givesAddresses && device !== HOST;
    this.#addressesKey = givesAddresses && device === HOST ? newWatchKey() : 0;
  }

  override release(): void {
    if (this.#addressesKey !== 0) native.residency.returnAddresses(this.#addressesKey);
    super.release();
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

  open(wait: Wait): Steps<void> {
    if (this.onStream) this.#stream = wait.stream;
    return runAndKeepLease(this, this.device, wait, this.#step(), () => makeReady(this.claims, this.device));
  }

  /**
   * As `open`, but it gives the lease to use, whose claims are in the same order. That is this one, unless an async
   * read on the host keeps being overtaken by writers. Then it is served from a copy of one moment after its call.
   */
  *openOrSnapshot(wait: Wait): Steps<UserLease> {
    const { claims, device } = this;
    if (wait.blocking || device !== HOST || claims.some(({ mode }) => mode !== READ)) {
      yield* this.open(wait);
      return this;
    }
    const open = this.#step();
    const isReady = (): boolean => native.operations.probe(device, toOperands(claims), claims.length) === DONE;
    let snapshot: ReadSnapshot | undefined;
    const step = (): Outcome => {
      if (this.timesOvertaken < OVERTAKINGS_BEFORE_SNAPSHOT || isReady()) return open();
      snapshot ??= new ReadSnapshot(claims);
      return snapshot.capture() ?? open();
    };
    try {
      yield* runAndKeepLease(this, device, wait, step, () => makeReady(this.claims, this.device));
      if (!snapshot?.claims) return this;
      this.release();
      const standIn = new UserLease(snapshot.claims, HOST, this.#addressesKey !== 0, false);
      yield* standIn.open(wait);
      [standIn.#snapshot, snapshot] = [snapshot, undefined];
      return standIn;
    } finally {
      snapshot?.dispose();
    }
  }

  /** The `CUstream` for the user's code, or undefined on the host. The GPU's context is current until `close`. */
  lendStream(): bigint | undefined {
    if (!this.onStream) return undefined;
    const stream = onStream(this.#stream, () => native.devices.lendStream(this.device));
    this.#lentStream = true;
    this.#stream?.hold();
    return stream;
  }

  /** Ends the lease. `failed` poisons what was to be overwritten, and `aborted` all that was to be written. */
  close(ending: 'done' | 'failed' | 'aborted'): void {
    try {
      for (let i = 0; i < this.claims.length; i++) {
        const { storage, begin, mode } = this.claims[i];
        const end = this.claims[i].end === Infinity ? storage.byteLength : this.claims[i].end;
        if (this.onStream)
          onStream(this.#stream, () => native.operations.fence(storage.id, begin, end, this.device, mode !== READ));
        if (ending === 'aborted' ? mode !== READ : ending === 'failed' && mode === OVERWRITE) {
          native.residency.markDamaged(storage.id, begin, end, true, false);
        }
        if (CHECKING && this.device === HOST) native.residency.takeGuardCopy(storage.id, begin, end);
      }
      if (CHECKING && ending === 'done') checkGuardCopies(this.claims, UNDER_READ);
    } finally {
      this.release();
      this.#snapshot?.dispose();
      if (this.#lentStream) {
        native.devices.restoreContext(this.device);
        this.#stream?.letGo();
      }
      if (this.blocking) endBlockingCall();
      else deliverMessages();
    }
  }

  #step(): () => Outcome {
    const { claims, device } = this;
    const overwrites = claims.some(({ mode }) => mode === OVERWRITE);
    const call = (): Status => {
      let status: Status | undefined;
      try {
        // An overwrite counts as valid from the moment that it is opened, so its mark cannot wait for the call.
        if (overwrites) this.#markRunning(true);
        status = native.operations.open(device, toOperands(claims), claims.length, this.onStream);
        return status;
      } finally {
        this.#markRunning(status === DONE);
      }
    };
    return () => this.#lendAddresses() || whenFresh(claims, device, this.blocking, call);
  }

  /** It comes before any copy, so that the range is pinned in one registration from the start. */
  #lendAddresses(): Status {
    const { claims } = this;
    return this.#addressesKey === 0
      ? DONE
      : native.residency.lendAddresses(this.#addressesKey, toOperands(claims), claims.length);
  }

  /** Only this thread's own end relies on these marks, so they need no atomics. */
  #markRunning(running: boolean): void {
    for (let i = 0; i < this.claims.length; i++) {
      const { record, mode } = this.claims[i];
      if (mode !== READ) words[record] = running ? words[record] | DIRTY : words[record] & ~DIRTY;
      if (running) markOpenEnded(record);
      if (this.onStream)
        words[record + STREAM] = running ? this.device | ((this.#stream?.number ?? 0) << STREAM_SHIFT) : 0;
    }
  }
}
