// Finds races between the calls of one launch, which are made one after another. The time is cut into strands: a new one
// begins with each call and inner call, and after each atomic. Each element remembers strands that have touched it.
import type { Sharing } from '../compiler/compiler.js';
import { UVecError } from '../errors/error.js';

/** The constructor is taken now, since the global one is replaced while a kernel is checked. */
const Stamps = Uint32Array;
const PAGE = 1024;

const [READ, STORE, UPDATE] = [0, 1, 2];
const VERBS = ['reads', 'stores', 'updates'];

/** For each element and each kind of access, a strand that has made one. It takes memory only for what is touched. */
export class Shadow {
  readonly #pages = new Map<number, Uint32Array>();

  /** The element's three strands begin at `3 * (index % PAGE)` there. */
  pageOf(index: number): Uint32Array {
    const number = Math.floor(index / PAGE);
    if (!this.#pages.has(number)) this.#pages.set(number, new Stamps(3 * PAGE));
    return this.#pages.get(number) as Uint32Array;
  }
}

/** A vector or a local array. Those that overlap have one shadow. */
export interface Watched {
  readonly name: string;
  readonly shadow: Shadow;
  /** Where its first element lies in the shadow, and how many elements a record has. */
  readonly first: number;
  readonly perRecord: number;
  readonly updates: Sharing;
}

type Pending = Map<Watched, Map<number, Error | undefined>>;

export class Races {
  readonly #kernel: string;
  /** Whether `Atomics` may order calls. Any atomic after one access and before another is then taken to. */
  readonly #hasOrder: boolean;
  /** For each strand: its call, its inner call or -1, and whether its call has made an atomic since. Strand 0 is none. */
  readonly #calls = [0];
  readonly #innerCalls = [-1];
  readonly #isReleased = [true];
  /** The first strands of this call, of its nested loop and of its inner call. */
  #callStart = 1;
  #loopStart = Infinity;
  #innerStart = 0;
  #hasAcquired = false;
  /** Reads that a store may yet show to be the first half of an update, each with the race that it is otherwise. */
  #pending: Pending = new Map();
  /** Those of the outer call wait here during a nested loop, which may be a part of their update. */
  #outerPending: Pending = new Map();

  constructor(kernel: string, hasOrder: boolean) {
    this.#kernel = kernel;
    this.#hasOrder = hasOrder;
  }

  get isInLoop(): boolean {
    return this.#loopStart !== Infinity;
  }

  beginCall(i: number): void {
    this.settle();
    this.#callStart = this.#newStrand(i, -1);
    this.#hasAcquired = false;
  }

  beginLoop(): void {
    [this.#outerPending, this.#pending] = [this.#pending, new Map()];
    this.#loopStart = this.#calls.length;
  }

  beginInnerCall(j: number): void {
    this.settle();
    this.#innerStart = this.#newStrand(this.#calls[this.#callStart], j);
  }

  endLoop(): void {
    this.settle();
    this.#pending = this.#outerPending;
    this.#newStrand(this.#calls[this.#callStart], -1);
    this.#loopStart = Infinity;
  }

  read(memory: Watched, index: number): void {
    if (memory.updates === 'none') this.#touch(memory, index, READ);
    if (memory.updates !== 'some') return;
    if (!this.#pending.has(memory)) this.#pending.set(memory, new Map());
    this.#pending.get(memory)?.set(index, this.#raceOf(memory, index, READ));
  }

  store(memory: Watched, index: number): void {
    const isUpdate = memory.updates === 'all' || this.#pending.get(memory)?.delete(index);
    this.#touch(memory, index, isUpdate ? UPDATE : STORE);
  }

  atomic(memory: Watched, index: number): void {
    this.#hasAcquired = this.#hasOrder;
    this.#touch(memory, index, UPDATE);
    if (!this.#hasOrder) return;
    const strand = this.#newStrand(this.#calls[this.#callStart], this.#innerCalls.at(-1) as number);
    for (let at = strand - 1; at >= this.#callStart && !this.#isReleased[at]; at--) this.#isReleased[at] = true;
  }

  /** The pending reads have been no parts of updates. */
  settle(): void {
    for (const [memory, reads] of this.#pending) {
      for (const [index, race] of reads) {
        if (race) throw race;
        this.#note(memory, index, READ);
      }
    }
    if (this.#pending.size > 0) this.#pending.clear();
  }

  #newStrand(call: number, innerCall: number): number {
    this.#innerCalls.push(innerCall);
    this.#isReleased.push(false);
    return this.#calls.push(call) - 1;
  }

  #isOfOther(strand: number): boolean {
    return strand < this.#callStart || (strand >= this.#loopStart && strand < this.#innerStart);
  }

  #touch(memory: Watched, index: number, kind: number): void {
    const race = this.#raceOf(memory, index, kind);
    if (race) throw race;
    this.#note(memory, index, kind);
  }

  /** Another call's strand stays, since it races with all that this one's would. */
  #note({ shadow, first }: Watched, index: number, kind: number): void {
    const [page, at] = [shadow.pageOf(first + index), 3 * ((first + index) % PAGE) + kind];
    if (this.#isReleased[page[at]] || !this.#isOfOther(page[at])) page[at] = this.#calls.length - 1;
  }

  #raceOf({ name, shadow, first, perRecord }: Watched, index: number, kind: number): Error | undefined {
    const page = shadow.pageOf(first + index);
    for (let other = READ; other <= UPDATE; other++) {
      const strand = page[3 * ((first + index) % PAGE) + other];
      if (strand === 0 || (other === kind && kind !== STORE) || !this.#isOfOther(strand)) continue;
      if (this.#hasAcquired && this.#isReleased[strand]) continue;
      return new UVecError(
        'ERR_UVEC_RACE',
        `kernel ${this.#kernel} has a race on index ${Math.floor(index / perRecord)} of ${name}: ` +
          `${this.#describe(this.#calls.length - 1)} ${VERBS[kind]} it, and ${this.#describe(strand)} ${VERBS[other]} it. ` +
          'Calls run in no promised order. Where they meet, let all of them only update, as in x[k] += v or ' +
          'x[k] = Math.max(x[k], v), or use Atomics, or read the result in a second launch.',
      );
    }
    return undefined;
  }

  #describe(strand: number): string {
    const inner = this.#innerCalls[strand];
    return `${inner < 0 ? '' : `inner call ${inner} of `}call ${this.#calls[strand]}`;
  }
}
