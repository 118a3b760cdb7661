// The kernel: PTX for a GPU (from nearest.cu), and the same in JavaScript for the host and emulated devices.
import { readFileSync } from 'node:fs';
import { kernel } from 'uvec';
import { PIXELS } from './dataset.js';

// As in nearest.cu.
export const TILE = 8;
export const BLOCK = 256;

export const nearest = kernel({
  name: 'nearest',
  params: {
    train: { read: 'uint8' },
    trainCount: 'uint32',
    queries: { read: 'uint8' },
    queryCount: 'uint32',
    neighbours: { overwrite: 'uint32' },
  },
  // This module runs from dist/, and the PTX is not copied there.
  ptx: readFileSync(new URL('../../../examples/mnist/generated/nearest.ptx', import.meta.url), 'utf8'),
  cpu({ train, trainCount, queries, queryCount, neighbours }) {
    for (let query = 0; query < queryCount; query++) {
      neighbours[query] = findNearest(train, trainCount, queries.subarray(query * PIXELS, (query + 1) * PIXELS));
    }
  },
});

function findNearest(train: ArrayLike<number>, trainCount: number, query: ArrayLike<number>): number {
  let best = 0;
  let bestDistance = PIXELS * 256 * 256;
  for (let index = 0; index < trainCount; index++) {
    const image = index * PIXELS;
    let distance = 0;
    // Most images are out of the running after a few rows.
    for (let pixel = 0; pixel < PIXELS && distance < bestDistance; pixel++) {
      const difference = train[image + pixel] - query[pixel];
      distance += difference * difference;
    }
    if (distance < bestDistance) {
      best = index;
      bestDistance = distance;
    }
  }
  return best;
}
