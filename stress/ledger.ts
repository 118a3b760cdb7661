// The checker's own record of what was written, shared by all threads. It takes no lock, and its stores are ordered
// so that a thread that dies between any two leaves it more lenient, never wrong.
//
// Every write takes a stamp from one clock, and stores that stamp in each of its elements. So a value names its write.
import { LANES, LENGTH, overlap, type Range, sharedMemory, TARGETS, VECTORS } from './plan.js';

/** A write's state. Its values may be read in the first only. */
export const WHOLE = 0; // the library's own, which happens entirely or not at all; or a lease's that has finished
export const OPEN = 1; // under a lease, and not finished
export const SPOILED = 2; // under a lease, and to be left half done

export interface Write extends Range {
  readonly state: number;
  /** The clock when it had certainly taken effect. A write with a greater stamp came after it. */
  readonly ended: number;
}

const NEVER = 0xffffffff;
/** A run ends here, well before stamps would wrap. */
export const LAST_STAMP = 0xf0000000;

// The latest writes, by stamp. PLACE packs the range.
const KEPT_WRITES = 2 ** 20;
const [STAMP, PLACE, STATE, ENDED, WRITE_WORDS] = [0, 1, 2, 3, 4];

const CLOCK = 0;
// For each element, the greatest stamp of a write that every later read must see, or see overwritten.
const FLOORS = 16;
// For each element, the clock when it may last have been poisoned.
const POISONED_AT = FLOORS + VECTORS * LENGTH;
const WRITES = POISONED_AT + VECTORS * LENGTH;
// For each thread, whether it is about to die, and then the ranges that its death may poison.
const THREADS = WRITES + KEPT_WRITES * WRITE_WORDS;
const RISKS = LANES * TARGETS;
const THREAD_WORDS = 16;

const pack = ({ vector, begin, end }: Range): number => (vector << 20) | (begin << 10) | end;
const unpack = (place: number): Range => ({ vector: place >> 20, begin: (place >> 10) & 1023, end: place & 1023 });
const entryOf = (stamp: number): number => WRITES + (stamp & (KEPT_WRITES - 1)) * WRITE_WORDS;

export class Ledger {
  readonly #words: Uint32Array;

  constructor(readonly buffer: SharedArrayBuffer) {
    this.#words = new Uint32Array(buffer);
  }

  static create(threads: number): Ledger {
    return new Ledger(sharedMemory((THREADS + threads * THREAD_WORDS) * 4));
  }

  now(): number {
    return Atomics.load(this.#words, CLOCK);
  }

  /** Before the write can take effect. Returns its stamp. */
  begin(range: Range, state: number): number {
    const words = this.#words;
    const stamp = Atomics.add(words, CLOCK, 1) + 1;
    const entry = entryOf(stamp);
    Atomics.store(words, entry + STAMP, stamp); // first, so that `find` notices that the entry is being reused
    Atomics.store(words, entry + PLACE, pack(range));
    Atomics.store(words, entry + STATE, state);
    Atomics.store(words, entry + ENDED, NEVER);
    return stamp;
  }

  /** Once the write has taken effect, if it ever will. */
  end(stamp: number): void {
    const entry = entryOf(stamp);
    if (Atomics.load(this.#words, entry + STAMP) !== stamp) return;
    Atomics.store(this.#words, entry + ENDED, this.now());
    Atomics.store(this.#words, entry + STATE, WHOLE);
  }

  /** Once no read that begins can see what was there before this write. */
  raiseFloors(range: Range, stamp: number): void {
    this.#raise(FLOORS, range, stamp);
  }

  /** Undefined if the write is too old to be kept, or if no write had this stamp. */
  find(stamp: number): Write | undefined {
    const words = this.#words;
    const entry = entryOf(stamp);
    const place = Atomics.load(words, entry + PLACE);
    const state = Atomics.load(words, entry + STATE);
    const ended = Atomics.load(words, entry + ENDED);
    if (stamp === 0 || Atomics.load(words, entry + STAMP) !== stamp) return undefined;
    return { vector: place >> 20, begin: (place >> 10) & 1023, end: place & 1023, state, ended };
  }

  floor(vector: number, index: number): number {
    return Atomics.load(this.#words, FLOORS + vector * LENGTH + index);
  }

  /** Before a lease on the range ends in a way that poisons it. */
  expectPoison(range: Range): void {
    this.#raise(POISONED_AT, range, this.now());
  }

  /** Says, before asking for a lease, that this thread's death may poison the range; or no longer. */
  risk(thread: number, index: number, range: Range | undefined): void {
    Atomics.store(this.#words, THREADS + thread * THREAD_WORDS + 1 + index, range ? pack(range) : 0);
  }

  /** Before a thread is killed. */
  doom(thread: number): void {
    Atomics.store(this.#words, THREADS + thread * THREAD_WORDS, 1);
  }

  /** After a thread has exited, and before another takes its number. */
  bury(thread: number): void {
    const first = THREADS + thread * THREAD_WORDS;
    for (const range of this.#risksOf(first)) this.expectPoison(range);
    for (let word = first; word <= first + RISKS; word++) Atomics.store(this.#words, word, 0);
  }

  /** Whether some of the range may have been poisoned since it had these floors. */
  mayBePoisoned(range: Range, floors: ArrayLike<number>): boolean {
    const words = this.#words;
    // The dying first: `bury` moves a range from here to there.
    for (let first = THREADS; first < words.length; first += THREAD_WORDS) {
      if (Atomics.load(words, first) && this.#risksOf(first).some((risk) => overlap(risk, range))) return true;
    }
    for (let index = range.begin; index < range.end; index++) {
      const poisonedAt = Atomics.load(words, POISONED_AT + range.vector * LENGTH + index);
      if (poisonedAt >= floors[index - range.begin]) return true;
    }
    return false;
  }

  #risksOf(first: number): Range[] {
    return Array.from({ length: RISKS }, (_, index) => unpack(Atomics.load(this.#words, first + 1 + index)));
  }

  #raise(table: number, { vector, begin, end }: Range, value: number): void {
    const words = this.#words;
    const first = table + vector * LENGTH;
    for (let word = first + begin; word < first + end; word++) {
      for (let seen = words[word]; seen < value; ) {
        const found = Atomics.compareExchange(words, word, seen, value);
        seen = found === seen ? value : found;
      }
    }
  }
}
