// Byte ranges that cover both sides exactly, in one random order in the source and in another in the target.
import { Random } from '../stress/random.js';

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

function shuffle(values: Uint32Array, random: Random): Uint32Array {
  for (let i = values.length - 1; i > 0; i--) {
    const j = random.below(i + 1);
    const kept = values[i];
    values[i] = values[j];
    values[j] = kept;
  }
  return values;
}

function place(lengths: Uint32Array, random: Random): Uint32Array {
  const order = lengths.map((_, index) => index);
  const begins = new Uint32Array(lengths.length);
  let at = 0;
  for (const index of shuffle(order, random)) {
    begins[index] = at;
    at += lengths[index];
  }
  return begins;
}

/** Stops at `mostBytes` or at `mostRanges`. */
export function makeWorkload({ shortest, longest, huge }: Sizes, mostBytes: number, mostRanges: number): Workload {
  const random = new Random(1, shortest);
  const drawn = huge ? [huge] : [];
  let bytes = huge ?? 0;
  while (bytes < mostBytes && drawn.length < mostRanges) {
    const length = Math.min(shortest + random.below(longest - shortest + 1), mostBytes - bytes);
    drawn.push(length);
    bytes += length;
  }
  const lengths = shuffle(new Uint32Array(drawn), random);
  return { bytes, sourceBegins: place(lengths, random), targetBegins: place(lengths, random), lengths };
}
