// A time counts only if the right data arrived, in the right number of copies.
import assert from 'node:assert/strict';
import type { UVec } from 'uvec';

export function assertAll(elements: ArrayLike<number>, value: number): void {
  for (let i = 0; i < elements.length; i++) {
    if (elements[i] !== value) assert.fail(`element ${i} is ${elements[i]}, not ${value}`);
  }
}

/** Returns a check that, from now until it is called, all of `vector` was copied once, and nothing else. */
export function expectOneCopy(vector: UVec<'uint32'>, direction: 'toHost' | 'toDevice'): () => void {
  const before = vector.transfers();
  const { count, bytes } = before[direction];
  const expected = { ...before, [direction]: { count: count + 1, bytes: bytes + vector.byteLength } };
  return () => assert.deepEqual(vector.transfers(), expected);
}
