// The task of bench/benchmarks/reading-threads.ts: read one vector, again and again.
import { type ReadonlyHandle, type ReadonlyUVec, UVec } from 'uvec';
import { type TimedRun, type TimedRunTask, work } from '../bench/timed-run.js';

const BATCH = 2000;

export interface ReadTask extends TimedRunTask {
  vector: ReadonlyHandle<'uint32'>;
  value: number;
}

const first = (elements: ArrayLike<number>): number => elements[0];

function readBatch(vector: ReadonlyUVec<'uint32'>, value: number): number {
  for (let i = 0; i < BATCH; i++) if (vector.read(first) !== value) throw new Error('a thread read stale data');
  return BATCH;
}

export default function read(task: ReadTask): TimedRun {
  const vector = UVec.attach(task.vector);
  const timedRun = work(task, () => readBatch(vector, task.value));
  vector.dispose();
  return timedRun;
}
