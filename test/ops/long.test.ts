// Sources of more than 2³² elements. A GPU takes all operations through them, and the host those that need least memory.
import { UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { gpus } from '../support/devices.js';
import { contents, ints, owned } from '../support/vectors.js';

const LENGTH = 2 ** 32 + 5;
const LAST = BigInt(LENGTH - 1);
const indexType = 'uint64';

/** Zeros, but for a 3 at index 1 and a 7 at the end. */
function sparse(device) {
  const v = owned(UVec.zeros('uint8', LENGTH, { device }));
  v.view(1, 2).fill(3, { device });
  v.view(LENGTH - 1).fill(7, { device });
  return v;
}
const lastTwo = (v) => contents(owned(v).view(LENGTH - 2));

describe('past 2³² elements', { timeout: 120_000 }, () => {
  test.each(['cpu', ...gpus])('on %s, searches and indices reach the end', (device) => {
    const v = sparse(device);
    expect([ops.sum(v), ops.argMax(v, { indexType })].map(contents)).toEqual([[10n], [LAST]]);
    expect(contents(ops.topK(v, 3, { indexType }).indices)).toEqual([LAST, 1n, 0n]);
    const numbered = ops.lazy({ v }, ({ v }, _, i) => (v > 0 ? i : 0));
    expect(contents(ops.max(numbered))).toEqual([LENGTH - 1]);
    const found = ops.nonzero(v, { indexType });
    ops.scatter(v, found, UVec.from(Uint8Array.of(4, 8)));
    expect([found, ops.gather(v, found)].map(contents)).toEqual([
      [1n, LAST],
      [4, 8],
    ]);
  });

  for (const device of gpus) {
    test(`on ${device}, results of that length are right`, () => {
      const v = sparse(device);
      expect([ops.scan(v, { dtype: v.dtype }), ops.sort(v), ops.convert(v, 'int8')].map(lastTwo)).toEqual([
        [3, 10],
        [3, 7],
        [0, 7],
      ]);
      const column = v.tensor([1, LENGTH]).transpose();
      expect(lastTwo(ops.map({ column }, ({ column }, _, i) => column + (i % 7), { dtype: 'uint8' }).vector)).toEqual([
        0, 8,
      ]);
      const counts = owned(UVec.zeros('uint64', 8, { device }));
      ops.scatter(counts, v, 1, { reduce: 'add' });
      expect(contents(counts)).toEqual([LAST - 1n, 0n, 0n, 1n, 0n, 0n, 0n, 1n]);
      expect(lastTwo(ops.searchSorted(ints([3, 5], device), v, { indexType: 'uint32' }))).toEqual([0, 2]);
      expect(lastTwo(ops.select(v, owned(UVec.full('int8', LENGTH, 1, { device }))))).toEqual([0, 7]);
    });
  }
});
