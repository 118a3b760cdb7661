// Byte ranges that cover both sides exactly, by default in one random order in the source and another in the target.
import { Random } from '../../stress/random.js';

export interface Workload {
  readonly bytes: number;
  readonly sourceBegins: Uint32Array;
  readonly targetBegins: Uint32Array;
  readonly lengths: Uint32Array;
}

export interface Sizes {
  readonly shortest: number;
  readonly longest: number;
  /** The length of one more range. */
  readonly huge?: number;
}

export type Side = 'source' | 'target';

function shuffle(values: Uint32Array, random: Random): Uint32Array {
  for (let i = values.length - 1; i > 0; i--) {
    const j = random.below(i + 1);
    const kept = values[i];
    values[i] = values[j];
    values[j] = kept;
  }
  return values;
}

function place(lengths: Uint32Array, random: Random, inOrder: boolean): Uint32Array {
  const order = lengths.map((_, index) => index);
  const begins = new Uint32Array(lengths.length);
  let at = 0;
  for (const index of inOrder ? order : shuffle(order, random)) {
    begins[index] = at;
    at += lengths[index];
  }
  return begins;
}

/** Stops at `mostBytes` or at `mostRanges`. The side `inOrder` is not shuffled, which makes it a gather or a scatter. */
export function makeWorkload(
  { shortest, longest, huge }: Sizes,
  mostBytes: number,
  mostRanges: number,
  inOrder?: Side,
): Workload {
  const random = new Random(1, shortest);
  const drawn = huge ? [huge] : [];
  let bytes = huge ?? 0;
  while (bytes < mostBytes && drawn.length < mostRanges) {
    const length = Math.min(shortest + random.below(longest - shortest + 1), mostBytes - bytes);
    drawn.push(length);
    bytes += length;
  }
  const lengths = shuffle(new Uint32Array(drawn), random);
  const sourceBegins = place(lengths, random, inOrder === 'source');
  return { bytes, sourceBegins, targetBegins: place(lengths, random, inOrder === 'target'), lengths };
}
