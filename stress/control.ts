// How the main thread steers the workers, and what they count. In shared memory, so that a death loses nothing.
import { sharedMemory } from './plan.js';

/** The ways to die that need the victim's help. Each leaves a range half written under a lease. */
export const DEATHS = ['terminate in a lease', 'uncaught error', 'process.exit'] as const;
export type Death = (typeof DEATHS)[number];

/** How an operation may end without a violation. */
const OUTCOMES = ['done', 'poisoned', 'timeout', 'aborted', 'deadlock', 'fault', 'refused'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Waits {
  p50: number;
  p90: number;
  p99: number;
  p999: number;
  max: number;
}

// A row of counters for each thread, which only it writes; the first row holds the run's own words instead.
const BUCKETS_PER_DOUBLING = 4;
const BUCKETS = 28 * BUCKETS_PER_DOUBLING;
const [TOTAL, FAULTS, STARTED, KILLED_BORROWERS, BY_OUTCOME] = [0, 1, 2, 3, 4];
const BY_WAIT = BY_OUTCOME + OUTCOMES.length;
const BY_OPERATION = BY_WAIT + BUCKETS;
const ROW = 256;

const [STOP, ORDERS] = [0, 1];

export class Control {
  readonly #words: Int32Array;
  readonly #counters: Float64Array;

  constructor(readonly buffer: SharedArrayBuffer) {
    this.#words = new Int32Array(buffer);
    this.#counters = new Float64Array(buffer, ROW * 8);
  }

  static create(threads: number): Control {
    return new Control(sharedMemory((threads + 1) * ROW * 8));
  }

  get stopped(): boolean {
    return Atomics.load(this.#words, STOP) !== 0;
  }

  stop(): void {
    Atomics.store(this.#words, STOP, 1);
  }

  order(thread: number, death: Death | undefined): void {
    Atomics.store(this.#words, ORDERS + thread, death ? DEATHS.indexOf(death) + 1 : 0);
  }

  orderFor(thread: number): Death | undefined {
    const order = Atomics.load(this.#words, ORDERS + thread);
    return order === 0 ? undefined : DEATHS[order - 1];
  }

  count(thread: number, operation: number, outcome: Outcome, waitMs: number): void {
    const row = thread * ROW;
    const bucket = Math.ceil(Math.log2(Math.max(waitMs * 1000, 1)) * BUCKETS_PER_DOUBLING);
    this.#counters[row + TOTAL]++;
    this.#counters[row + BY_OUTCOME + OUTCOMES.indexOf(outcome)]++;
    this.#counters[row + BY_WAIT + Math.min(bucket, BUCKETS - 1)]++;
    this.#counters[row + BY_OPERATION + operation]++;
  }

  setStarted(thread: number, started: boolean): void {
    this.#counters[thread * ROW + STARTED] = Number(started);
  }

  hasStarted(thread: number): boolean {
    return this.#counters[thread * ROW + STARTED] === 1;
  }

  countFault(thread: number): void {
    this.#counters[thread * ROW + FAULTS]++;
  }

  countKilledBorrower(thread: number): void {
    this.#counters[thread * ROW + KILLED_BORROWERS]++;
  }

  get killedBorrowers(): number {
    return this.#sum(KILLED_BORROWERS);
  }

  operationsOf(thread: number): number {
    return this.#counters[thread * ROW + TOTAL];
  }

  get operations(): number {
    return this.#sum(TOTAL);
  }

  get faults(): number {
    return this.#sum(FAULTS);
  }

  outcomes(): Record<string, number> {
    return this.#sums(BY_OUTCOME, OUTCOMES);
  }

  byOperation(names: readonly string[]): Record<string, number> {
    return this.#sums(BY_OPERATION, names);
  }

  /** In milliseconds, each rounded up to its bucket's bound. */
  waits(): Waits {
    const counts = Array.from({ length: BUCKETS }, (_, bucket) => this.#sum(BY_WAIT + bucket));
    const total = counts.reduce((sum, count) => sum + count);
    const at = (share: number): number => {
      let bucket = 0;
      for (let below = counts[0]; below < share * total; below += counts[bucket]) bucket++;
      return Number((2 ** (bucket / BUCKETS_PER_DOUBLING) / 1000).toPrecision(3));
    };
    return { p50: at(0.5), p90: at(0.9), p99: at(0.99), p999: at(0.999), max: at(1) };
  }

  #sums(first: number, names: readonly string[]): Record<string, number> {
    return Object.fromEntries(names.map((name, index) => [name, this.#sum(first + index)]));
  }

  #sum(column: number): number {
    let sum = 0;
    for (let at = column; at < this.#counters.length; at += ROW) sum += this.#counters[at];
    return sum;
  }
}
