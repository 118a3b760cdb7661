// The tasks of examples/mnist. They are sent handles, and attaching one moves no data.
import { access, type Device, type Handle, type ReadonlyHandle, synchronize, UVec } from 'uvec';
import { PIXELS } from '../examples/mnist/dataset.js';
import { BLOCK, nearest, TILE } from '../examples/mnist/nearest.js';

export interface ClassifyTask {
  device: Device;
  trainImages: ReadonlyHandle<'uint8'>;
  testImages: ReadonlyHandle<'uint8'>;
  neighbours: Handle<'uint32'>;
}

export interface ScoreTask {
  digits: number[];
  neighbours: ReadonlyHandle<'uint32'>;
  trainLabels: ReadonlyHandle<'uint8'>;
  testLabels: ReadonlyHandle<'uint8'>;
}

export interface Score {
  digit: number;
  correct: number;
  total: number;
}

export function classify(task: ClassifyTask): void {
  const train = UVec.attach(task.trainImages);
  const queries = UVec.attach(task.testImages);
  const neighbours = UVec.attach(task.neighbours);
  nearest.launch(
    { train, trainCount: train.length / PIXELS, queries, queryCount: neighbours.length, neighbours },
    { device: task.device, grid: Math.ceil(neighbours.length / TILE), block: BLOCK },
  );
  // Only so that the progress shown is true: a reader of `neighbours` would wait for the kernel by itself.
  synchronize(task.device);
}

export function score(task: ScoreTask): Score[] {
  return access(
    {
      neighbours: { read: UVec.attach(task.neighbours) },
      trainLabels: { read: UVec.attach(task.trainLabels) },
      testLabels: { read: UVec.attach(task.testLabels) },
    },
    ({ neighbours, trainLabels, testLabels }) =>
      task.digits.map((digit) => {
        const found = neighbours.filter((_, query) => testLabels[query] === digit);
        const correct = found.filter((neighbour) => trainLabels[neighbour] === digit);
        return { digit, correct: correct.length, total: found.length };
      }),
  );
}
