// A time counts only if the right data arrived, in the right number of copies. One element of each page is looked at.
import assert from 'node:assert/strict';
import type { UVec } from 'uvec';
import { ELEMENT_BYTES, MiB, PAGE } from './sizes.js';

/** As `elements.fill`, which is many times slower on shared memory. */
export function fill({ buffer, byteOffset, byteLength }: Uint32Array, value: number): void {
  Buffer.from(buffer, byteOffset, byteLength).fill(new Uint8Array(Uint32Array.of(value).buffer));
}

/** Rewrites all of an array that fits the CPU's caches, where that matters to a copy, else only what is looked at. */
export function mark(elements: Uint32Array, value: number): void {
  if (elements.length <= MiB / ELEMENT_BYTES) fill(elements, value);
  else for (let i = 0; i < elements.length; i += PAGE) elements[i] = value;
}

/** From the end, which arrives last: a scan from the start would give an unfinished copy time to get there. */
export function assertMarked(elements: ArrayLike<number>, value: number): void {
  for (let i = elements.length - PAGE; i >= 0; i -= PAGE) {
    if (elements[i] !== value) assert.fail(`element ${i} is ${elements[i]}, not ${value}`);
  }
}

type Copies = [count: number, bytes: number];

/** Returns a check that, from now until it is called, these copies of `vector` were made, and no others. */
export function expectCopies(vector: UVec<'uint32'>, expected: { toHost?: Copies; toDevice?: Copies }): () => void {
  const before = vector.transfers();
  return () => {
    const after = vector.transfers();
    for (const direction of ['toHost', 'toDevice'] as const) {
      const [count, bytes] = expected[direction] ?? [0, 0];
      const made = after[direction].count - before[direction].count;
      const moved = after[direction].bytes - before[direction].bytes;
      if (made === count && moved === bytes) continue;
      assert.fail(`${direction}: ${made} copies of ${moved} bytes in all, not ${count} of ${bytes}`);
    }
  };
}

export function expectOneCopy(vector: UVec<'uint32'>, direction: 'toHost' | 'toDevice'): () => void {
  return expectCopies(vector, { [direction]: [1, vector.byteLength] });
}
