// The tasks of examples/mnist. Sending them a vector moves no data.
import { access, type Device, type ReadonlyUVec, synchronize, type UVec } from 'uvec';
import { task } from 'uvec/piscina';
import { PIXELS } from '../examples/mnist/dataset.js';
import { BLOCK, nearest, TILE } from '../examples/mnist/nearest.js';
import type { Score } from '../examples/mnist/report.js';

interface ClassifyInput {
  device: Device;
  train: ReadonlyUVec<'uint8'>;
  queries: ReadonlyUVec<'uint8'>;
  neighbours: UVec<'uint32'>;
}

interface ScoreInput {
  digits: number[];
  neighbours: ReadonlyUVec<'uint32'>;
  trainLabels: ReadonlyUVec<'uint8'>;
  testLabels: ReadonlyUVec<'uint8'>;
}

export const classify = task(({ device, train, queries, neighbours }: ClassifyInput): void => {
  nearest.launch(
    { train, trainCount: train.length / PIXELS, queries, queryCount: neighbours.length, neighbours },
    { device, grid: Math.ceil(neighbours.length / TILE), block: BLOCK },
  );
  // Only so that the progress shown is true: a reader of `neighbours` would wait for the kernel by itself.
  synchronize(device);
});

export const score = task(({ digits, neighbours, trainLabels, testLabels }: ScoreInput): Score[] =>
  access(
    { neighbours: { read: neighbours }, trainLabels: { read: trainLabels }, testLabels: { read: testLabels } },
    ({ neighbours, trainLabels, testLabels }) =>
      digits.map((digit) => {
        const found = neighbours.filter((_, query) => testLabels[query] === digit);
        const correct = found.filter((neighbour) => trainLabels[neighbour] === digit);
        return { digit, correct: correct.length, total: found.length };
      }),
  ),
);
