// The shared log: a vector of structs that every worker appends to, and that the main thread swaps out and audits.
//
// Each append has a ticket, and its rows say which. The worker enters how the append ended under that ticket, so the
// audit knows which rows must be there, and where. An append whose thread died may be there or not, but only whole.
import { array, type ReadonlyRecordArray, struct, UVec, type Value } from 'uvec';
import { despiteFaults } from './errors.js';
import type { Journal } from './journal.js';
import { type Plan, sharedMemory } from './plan.js';

/** It has padding in the middle and at the end. */
export const Row = struct({ place: 'uint8', ticket: 'float64', proof: array('uint16', 3) });
export type Log = UVec<typeof Row>;

export const REFUSED = -1;
const KEPT_RECEIPTS = 2 ** 14;
const INDEX_BITS = 24n;

export function rowsOf(ticket: number): Value<typeof Row>[] {
  const proofOf = (place: number): number[] => [1, 2, 3].map((part) => 1 + ((ticket * 31 + place * 7 + part) % 65_535));
  return Array.from({ length: 1 + (ticket % 4) }, (_, place) => ({ place, ticket, proof: proofOf(place) }));
}

/** The ticket and first index of each append. Reports rows that are unfilled, apart from their fellows, or doubled. */
export function parseLog(rows: ReadonlyRecordArray<typeof Row>, journal: Journal): Map<number, number> {
  const starts = new Map<number, number>();
  for (let index = 0; index < rows.length; ) {
    const { ticket } = rows.get(index);
    const expected = rowsOf(Number.isSafeInteger(ticket) && ticket > 0 ? ticket : 1);
    const found = expected.slice(0, rows.length - index).map((_, place) => rows.get(index + place));
    if (starts.has(ticket) || JSON.stringify(found) !== JSON.stringify(expected)) {
      const fault = starts.has(ticket) ? 'a second copy of an append' : 'no whole append';
      journal.report('broken-append', `row ${index} of ${rows.length} begins ${fault}: ${JSON.stringify(found)}`);
      break;
    }
    starts.set(ticket, index);
    index += expected.length;
  }
  return starts;
}

/** How the latest appends ended. In shared memory: the count of tickets, then a ring. */
export class Receipts {
  readonly #words: BigInt64Array;

  constructor(readonly buffer: SharedArrayBuffer = sharedMemory(8 * (1 + KEPT_RECEIPTS))) {
    this.#words = new BigInt64Array(buffer);
  }

  get issued(): number {
    return Number(Atomics.load(this.#words, 0));
  }

  issue(): number {
    return Number(Atomics.add(this.#words, 0, 1n)) + 1;
  }

  /** `index` is what `append` returned, or REFUSED. */
  enter(ticket: number, index: number): void {
    Atomics.store(this.#words, 1 + (ticket % KEPT_RECEIPTS), (BigInt(ticket) << INDEX_BITS) | BigInt(index + 1));
  }

  /** Undefined if the append has not ended, or never will. */
  find(ticket: number): number | undefined {
    const word = Atomics.load(this.#words, 1 + (ticket % KEPT_RECEIPTS));
    return word >> INDEX_BITS === BigInt(ticket) ? Number(BigInt.asUintN(Number(INDEX_BITS), word)) - 1 : undefined;
  }
}

export class LogAuditor {
  readonly log: Log = UVec.zeros(Row, 0);
  readonly receipts = new Receipts();
  /** The tickets that are not settled, and where each was found: REFUSED if nowhere yet. */
  readonly #open = new Map<number, number>();
  #known = 0;

  constructor(
    readonly plan: Plan,
    readonly journal: Journal,
  ) {}

  /** Leaves the log empty. */
  async drain(): Promise<void> {
    this.#learnTickets();
    // Read before the swap, so that these appends are in this log or an earlier one.
    const claimed = [...this.#open.keys()].map((ticket) => [ticket, this.receipts.find(ticket)] as const);
    const rows = await this.#takeRows();
    this.#learnTickets();

    for (const [ticket, index] of parseLog(rows, this.journal)) {
      if (this.#open.get(ticket) === REFUSED) this.#open.set(ticket, index);
      else this.journal.report('broken-append', `append ${ticket} is at row ${index}, but was seen or refused before`);
    }
    for (const [ticket, index] of claimed) {
      if (index === undefined) continue;
      const found = this.#open.get(ticket) as number;
      this.#open.delete(ticket);
      if (found === index) continue;
      const [said, is] = [index, found].map((at) => (at === REFUSED ? 'nowhere' : `at row ${at}`));
      this.journal.report('broken-append', `append ${ticket} should be ${said}, and is ${is}`);
    }
  }

  #learnTickets(): void {
    for (const { issued } = this.receipts; this.#known < issued; ) this.#open.set(++this.#known, REFUSED);
  }

  async #takeRows(): Promise<ReadonlyRecordArray<typeof Row>> {
    const taken = UVec.zeros(Row, 0);
    try {
      await despiteFaults(this.plan, () => this.log.swapAsync(taken));
      return await despiteFaults(this.plan, () => taken.toTypedArrayAsync());
    } finally {
      taken.dispose();
    }
  }
}
