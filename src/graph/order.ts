// Which commands of a graph have to wait for which. Those that touch no common byte, or only read it, run side by side.
import { type Operand, READ } from '../lease/claim.js';
import { alignedForScratch } from '../run/plan.js';

interface Access {
  readonly begin: number;
  readonly end: number;
  readonly writes: boolean;
  readonly command: number;
}

/** A command that finds more accesses than this on a vector waits for all, and stands in for them. So ordering is linear. */
const MOST_ACCESSES = 256;

/** As a vector's id. */
const SCRATCH = 0;

export interface Place {
  /** The commands that it waits for. */
  readonly predecessors: readonly number[];
  /** Where its scratch memory begins. */
  readonly scratchAt: number;
}

/** The commands are added in the order of the calls, and are numbered from 0. */
export class Order {
  /** For each command, those that it waits for. */
  readonly #predecessors: (readonly number[])[] = [];
  /** By vector: the accesses that a later one may have to wait for. */
  readonly #accesses = new Map<number, Access[]>();
  /** The commands that nothing waits for yet. */
  readonly #ends = new Set<number>();
  /** The scratch memory that a command can hand to one that waits for it. */
  readonly #scratch = new Map<number, { at: number; bytes: number }>();
  readonly #mostSpread: number;
  #scratchEnd = 0;
  #barrier: number | undefined;

  /** Commands that could run side by side get scratch memory of their own, up to so many bytes in all. */
  constructor(mostSpread: number) {
    this.#mostSpread = mostSpread;
  }

  /** Without `operands` it may touch anything. */
  add(operands: readonly Operand[] | undefined, scratchBytes: number): Place {
    const command = this.#predecessors.length;
    const noted = operands?.flatMap(({ storage, begin, end, mode }) =>
      this.#note(storage.id, { begin, end, writes: mode !== READ, command }),
    );
    const earlier = new Set(noted ?? this.#ends);
    const scratchAt = this.#placeScratch(command, earlier, scratchBytes);
    for (const other of this.#note(SCRATCH, { begin: scratchAt, end: scratchAt + scratchBytes, writes: true, command }))
      earlier.add(other);
    earlier.delete(command);
    if (earlier.size === 0 && this.#barrier !== undefined) earlier.add(this.#barrier);
    // An edge that others imply would only cost the GPU time.
    for (const other of [...earlier])
      for (const implied of this.#predecessors[other].slice(-4)) earlier.delete(implied);
    for (const other of earlier) this.#ends.delete(other);
    this.#ends.add(command);
    if (!operands) {
      this.#barrier = command;
      this.#accesses.clear();
    }
    this.#predecessors.push([...earlier]);
    return { predecessors: this.#predecessors[command], scratchAt };
  }

  #placeScratch(command: number, earlier: ReadonlySet<number>, bytes: number): number {
    const giver = [...earlier].find((other) => (this.#scratch.get(other)?.bytes ?? -1) >= bytes);
    let own = this.#scratch.get(giver as number);
    this.#scratch.delete(giver as number);
    if (!own && bytes > 0) {
      const next = alignedForScratch(this.#scratchEnd);
      own = { at: next + bytes <= this.#mostSpread ? next : 0, bytes };
      this.#scratchEnd = own.at + bytes;
    }
    if (own) this.#scratch.set(command, own);
    return own?.at ?? 0;
  }

  /** Gives the commands whose accesses conflict with this one. */
  #note(vector: number, access: Access): number[] {
    if (access.begin === access.end) return [];
    const known = this.#accesses.get(vector) ?? [];
    const own = known.length < MOST_ACCESSES ? access : { ...access, begin: 0, end: Infinity, writes: true };
    const conflicts = known.filter((old) => (own.writes || old.writes) && old.begin < own.end && own.begin < old.end);
    const left = own.writes ? known.filter((old) => old.begin < own.begin || old.end > own.end) : known;
    left.push(own);
    this.#accesses.set(vector, left);
    return conflicts.map((old) => old.command);
  }
}
