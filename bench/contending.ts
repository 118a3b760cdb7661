// A worker's share of the benchmarks in which threads contend for one vector.
import { type Device, type Handle, synchronize, UVec } from 'uvec';
import { now } from './start-gate.js';
import { type TimedRun, type TimedRunTask, work } from './timed-run.js';

export type Contention = 'write' | 'timed write' | 'mutex' | 'mixed' | 'fill';

export interface ContendTask extends TimedRunTask {
  kind: Contention;
  vector: Handle<'uint32'>;
  /** The mutex, and then the counter that it guards. */
  mutex: Int32Array;
  device: Device;
}

export interface Contended extends TimedRun {
  writes: number;
  longestWait: number;
}

const BATCH = 100;
const READS_PER_WRITE = 9;
const [FREE, HELD, CONTENDED] = [0, 1, 2];

const bump = (elements: Uint32Array): number => elements[0]++;
const first = (elements: ArrayLike<number>): number => elements[0];
let longestWait = 0;

/** Each makes BATCH calls, and gives how many of them added one. */
const BATCHES: Record<Contention, (vector: UVec<'uint32'>, task: ContendTask) => number> = {
  write(vector) {
    for (let i = 0; i < BATCH; i++) vector.write(bump);
    return BATCH;
  },
  'timed write'(vector) {
    for (let i = 0, before = now(); i < BATCH; i++) {
      vector.write(bump);
      const after = now();
      longestWait = Math.max(longestWait, after - before);
      before = after;
    }
    return BATCH;
  },
  mutex(_, { mutex }) {
    for (let i = 0; i < BATCH; i++) {
      if (Atomics.compareExchange(mutex, 0, FREE, HELD) !== FREE) {
        while (Atomics.exchange(mutex, 0, CONTENDED) !== FREE) Atomics.wait(mutex, 0, CONTENDED);
      }
      mutex[1]++;
      if (Atomics.exchange(mutex, 0, FREE) === CONTENDED) Atomics.notify(mutex, 0, 1);
    }
    return BATCH;
  },
  mixed(vector) {
    for (let i = 0; i < BATCH; i++) {
      if (i % (READS_PER_WRITE + 1) === 0) vector.write(bump);
      else vector.read(first);
    }
    return BATCH / (READS_PER_WRITE + 1);
  },
  fill(vector, { device }) {
    for (let i = 0; i < BATCH; i++) vector.fill(i + 1, { device });
    return 0;
  },
};

export const LAST_FILL: number = BATCH;

export function contend(task: ContendTask): Contended {
  const vector = UVec.attach(task.vector);
  let writes = 0;
  longestWait = 0;
  const batch = (): number => {
    writes += BATCHES[task.kind](vector, task);
    return BATCH;
  };
  const timedRun = work(task, batch, task.kind === 'fill' ? () => synchronize(task.device) : undefined);
  vector.dispose();
  return { ...timedRun, writes, longestWait };
}
