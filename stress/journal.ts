// Each thread's latest operations, and the violations found. In shared memory, so that they outlive their threads.
import { overlap, type Range, sharedMemory } from './plan.js';

export type ViolationKind =
  | 'stale-read' // a read saw a value that had been overwritten before it began
  | 'late-read' // a read, or a queued copy or kernel, saw a write that began after it
  | 'torn-read' // a read saw part of a write, or its range was written under its lease
  | 'corrupt-read' // a read saw a value that nobody wrote there
  | 'lost-write' // a stale read by a write, or by the audit at the end
  | 'overlapping-writers' // a range was written under another's write lease
  | 'missed-poison' // a half-written range was read
  | 'false-poison' // a range was refused as poisoned without cause
  | 'double-copy' // threads raced for a stale vector, and more was copied than was stale
  | 'broken-append' // rows of the shared log were unfilled, split, doubled, lost or misplaced
  | 'over-limit' // `usedBytes` stayed above the limit after an allocation had succeeded under it
  | 'wrong-result' // any other promise was broken
  | 'unexpected-error'
  | 'hang' // a worker finished nothing for 30 s, or a lease outlived its thread
  | 'no-progress' // a worker finished nothing for 10 s while the others finished 100 operations or more
  | 'blocked-async-call' // an async call made a blocking wait, by the count of the library
  | 'leak'; // `memoryStats` shows bytes or mirrors after all vectors have ended

export interface Step extends Range {
  readonly thread: number;
  readonly operation: string;
  /** The ledger's clock when it began. */
  readonly clock: number;
}

export interface Violation {
  kind: ViolationKind;
  detail: string;
  range?: Range;
  /** The last operations on that range, oldest first. */
  history?: Step[];
}

const FOUND = 0;
const WRITTEN = 1;
const LENGTHS = 2;
const KEPT_VIOLATIONS = 8;
/** Each violation without its history, then with it. */
const KEPT_TEXTS = 2 * KEPT_VIOLATIONS;
const TEXT_BYTES = 16_384;
const TEXTS = LENGTHS + KEPT_TEXTS;

const STEPS = TEXTS + (KEPT_TEXTS * TEXT_BYTES) / 4;
const KEPT_STEPS = 2048;
const STEP_WORDS = 5;
const THREAD_WORDS = KEPT_STEPS * STEP_WORDS;
const SHOWN_STEPS = 24;

export class Journal {
  readonly #words: Uint32Array;
  readonly #names: readonly string[];
  #noted = 0;

  /** `names` are those of the operations, by number. */
  constructor(
    readonly buffer: SharedArrayBuffer,
    names: readonly string[],
  ) {
    this.#words = new Uint32Array(buffer);
    this.#names = names;
  }

  static create(threads: number, names: readonly string[]): Journal {
    return new Journal(sharedMemory((STEPS + threads * THREAD_WORDS) * 4), names);
  }

  note(thread: number, operation: number, blocking: boolean, range: Range, clock: number): void {
    const words = this.#words;
    const at = STEPS + thread * THREAD_WORDS + (this.#noted++ % KEPT_STEPS) * STEP_WORDS;
    words[at] = operation * 2 + (blocking ? 0 : 1);
    words[at + 1] = range.vector;
    words[at + 2] = range.begin;
    words[at + 3] = range.end;
    words[at + 4] = clock;
  }

  /** The operation that a thread began last on a shared vector. */
  lastStep(thread: number): Step | undefined {
    return this.#steps((step) => step.thread === thread).at(-1);
  }

  report(kind: ViolationKind, detail: string, on?: Range): void {
    const number = Atomics.add(this.#words, FOUND, 1);
    if (number >= KEPT_VIOLATIONS) return;
    const range = on && { vector: on.vector, begin: on.begin, end: on.end };
    const violation: Violation = { kind, detail: detail.slice(0, 2000), range };
    // The history takes milliseconds to gather, in which the thread may be killed. Repeated reads would fill it.
    this.#write(2 * number, violation);
    const history =
      range &&
      this.#steps((step) => overlap(step, range) && !step.operation.startsWith('read again')).slice(-SHOWN_STEPS);
    this.#write(2 * number + 1, { ...violation, history });
    Atomics.add(this.#words, WRITTEN, 1);
  }

  /** Only once one is written down, since the run then kills its threads. */
  get failed(): boolean {
    return Atomics.load(this.#words, WRITTEN) > 0;
  }

  /** In the order in which they were found. Those after the first may only follow from it. */
  violations(): Violation[] {
    const count = Math.min(Atomics.load(this.#words, FOUND), KEPT_VIOLATIONS);
    return Array.from({ length: count }, (_, number): Violation => {
      const written = this.#read(2 * number + 1) ?? this.#read(2 * number);
      return written ?? { kind: 'wrong-result', detail: 'a thread was killed while it reported a violation' };
    });
  }

  #write(number: number, violation: Violation): void {
    Atomics.store(this.#words, LENGTHS + number, this.#text(number).write(JSON.stringify(violation)));
  }

  #read(number: number): Violation | undefined {
    const length = Atomics.load(this.#words, LENGTHS + number);
    return length ? JSON.parse(this.#text(number).toString('utf8', 0, length)) : undefined;
  }

  #text(number: number): Buffer {
    return Buffer.from(this.buffer, TEXTS * 4 + number * TEXT_BYTES, TEXT_BYTES);
  }

  #steps(wanted: (step: Step) => boolean): Step[] {
    const words = this.#words.slice(STEPS);
    const steps: Step[] = [];
    for (let at = 0; at < words.length; at += STEP_WORDS) {
      if (words[at + 3] === 0) continue;
      const step: Step = {
        thread: Math.floor(at / THREAD_WORDS),
        operation: this.#names[words[at] >> 1] + (words[at] & 1 ? ' (async)' : ''),
        vector: words[at + 1],
        begin: words[at + 2],
        end: words[at + 3],
        clock: words[at + 4],
      };
      if (wanted(step)) steps.push(step);
    }
    return steps.sort((a, b) => a.clock - b.clock);
  }
}
