// Streams of a thread's own, so that some of its work need not queue behind the rest.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { StreamState, streamStates } from '../wait/stream-state.js';
import { awaitQueued, type Device, deviceName, deviceNumber, HOST, namesOf } from './devices.js';

export interface StreamOptions {
  /** A GPU starts the blocks of a `'high'` stream first, as soon as it has room. `'normal'` by default. */
  priority?: 'normal' | 'high';
}

export interface StreamOption {
  /** The stream on which the call queues its work. It implies its device. */
  stream?: Stream;
}

// The wait layer is below this one, so its options get their `stream` here.
declare module '../wait/steps.js' {
  interface WaitOptions extends StreamOption {}
}

const OPTIONS = optionNames('priority');

/** Streams are pooled and never destroyed, so a thread that made them without end would exhaust the driver. */
const MOST_STREAMS = 1024;
const alive = new Set<StreamState>();
const abandoned = new FinalizationRegistry<StreamState>(end);

function end(state: StreamState): void {
  alive.delete(state);
  state.dispose();
}

/** A queue of work on one device. Leases order work across streams, so a stream changes timing and never a result. */
export class Stream implements Disposable {
  readonly device: Device;
  readonly priority: 'normal' | 'high';
  readonly #state: StreamState;

  /** It starts the device if that has not been done. */
  constructor(device: Device, options?: StreamOptions) {
    const number = deviceNumber(device);
    const { priority = 'normal' } = checkOptions(options, OPTIONS);
    if (priority !== 'normal' && priority !== 'high')
      fail('ARGUMENT', `priority must be 'normal' or 'high', not ${show(priority)}.`);
    if (alive.size === MOST_STREAMS)
      fail('LIMIT', `this thread has ${MOST_STREAMS} streams, which is the limit. Dispose some.`);
    this.device = deviceName(number);
    this.priority = priority;
    const created = run(
      retryWhileBusy<number>(Wait.BLOCKING, () => native.streams.create(number, priority === 'high')),
    );
    this.#state = new StreamState(created, number, namesOf(number));
    alive.add(this.#state);
    streamStates.set(this, this.#state);
    abandoned.register(this, this.#state);
  }

  /** The `CUstream`, for other libraries. It is 0 on `'cpu'`. */
  get handle(): bigint {
    const state = this.#state;
    state.checkAlive();
    if (state.device === HOST) return 0n;
    const handle = state.use(() => native.devices.lendStream(state.device));
    native.devices.restoreContext(state.device);
    return handle;
  }

  get disposed(): boolean {
    return this.#state.disposed;
  }

  /** Waits for the work that has been queued on it. */
  synchronize(wait?: WaitOptions): void {
    run(this.#drain(Wait.from(wait, true)));
  }

  synchronizeAsync(wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#drain(Wait.from(wait, false)));
  }

  /** Its queued work still runs, and `synchronize(device)` still waits for that. */
  dispose(): void {
    end(this.#state);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #drain(wait: Wait): Steps<void> {
    this.#state.checkAlive();
    return awaitQueued(this.#state.device, wait, this.#state);
  }
}
