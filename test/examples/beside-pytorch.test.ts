import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Float64, Int32, Int64, Table, tableToIPC, vectorFromArray } from 'apache-arrow';
import { memoryStats, Tensor, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { groupBy } from '../../dist/examples/beside-pytorch/group-by.js';
import { kmeans } from '../../dist/examples/beside-pytorch/kmeans.js';
import { search } from '../../dist/examples/beside-pytorch/search.js';
import { allDevices } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';
import { contents, owned } from '../support/vectors.js';

const folder = scratchFolder();

describe.each(allDevices)('on %s', (device) => {
  const matrix = (...rows: number[][]) => owned(Tensor.from(rows, { dtype: 'float32', device }));

  test('k-means finds two clusters, keeps an empty one, and leaves only its results', () => {
    const [points, initial] = [matrix([0, 0], [0, 2], [10, 0], [10, 4]), matrix([1, 1], [7, 7], [99, 99])];
    const before = memoryStats(device).usedBytes;
    const { centres, labels, inertia } = kmeans(points, initial, 3);
    expect([contents(centres), contents(labels), inertia]).toEqual([[0, 1, 10, 2, 99, 99], [0, 0, 1, 1], 10]);
    for (const result of [centres, labels]) result.dispose();
    expect(memoryStats(device).usedBytes).toBe(before);
  });

  test('the search leaves out other categories and a price at the limit', () => {
    const rows = matrix([1, 0], [3, 4], [1, 0], [0, 2], [1, 0]);
    const categories = owned(UVec.from(Int32Array.of(2, 1, 1, 1, 3), { device }));
    const prices = owned(UVec.from(Float32Array.of(1, 1, 19.99, 1, 1), { device }));
    expect(search(rows, categories, prices, matrix([5, 0], [0, 1]), 1, 19.99, 3)).toEqual({
      indices: [
        [1, 3],
        [3, 1],
      ],
      scores: [
        [Math.fround(0.6), 0],
        [1, Math.fround(0.8)],
      ],
    });
  });

  test('the group-by passes over nulls and returns', async () => {
    const path = join(folder, 'sales.arrow');
    const table = new Table({
      store: vectorFromArray([2n ** 40n, 7n, 7n, 7n, 9n], new Int64()),
      quantity: vectorFromArray([2, 1, 3, -1, 4], new Int32()),
      price: vectorFromArray([1.5, 4, 2, 50, null], new Float64()),
    });
    writeFileSync(path, tableToIPC(table.concat(table), 'file'));
    expect(await groupBy(path, device)).toEqual({
      stores: [7n, 2n ** 40n],
      counts: [4, 2],
      revenue: [20, 6],
      highest: [4, 1.5],
    });
  });
});
