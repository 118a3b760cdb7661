// The total rate of reads of one valid vector, as the time for each, from several threads and from one.
import { availableParallelism } from 'node:os';
import { UVec } from 'uvec';
import type { ReadTask } from '../../workers/reading.js';
import type { Benchmark } from '../benchmark.js';
import { PAGE } from '../sizes.js';
import type { TimedRun } from '../timed-run.js';
import { local, type Trial } from '../trial.js';
import { timePerCall, WORKERS, WorkerGroup } from './worker-group.js';

const ONE = 'one thread';
const CORES = 16;

export const readingThreads: Benchmark = {
  id: 'readers',
  needs: 'host',
  async *rows(setting) {
    const workers = new WorkerGroup(setting);
    const vector = UVec.zeros('uint32', PAGE);
    const reading = (threads: number): Trial => ({
      async run(value) {
        vector.fill(value);
        const task = { vector: vector.readonly().share(), value, ms: setting.tiny ? 2 : 100 };
        return timePerCall(await workers.run<ReadTask, TimedRun>('reading', Array(threads).fill(task)));
      },
    });
    try {
      yield {
        title: `${WORKERS} threads read one vector`,
        contenders: [local('uvec', () => reading(workers.size)), local(ONE, () => reading(1))],
        pace: { warmUps: 2, skipped: 0, kept: 1, rounds: 7 },
        target: { kind: 'speed', bound: 6.5, against: [ONE] },
        unjudged:
          availableParallelism() < CORES ? `the rate of reading threads, which needs ${CORES} cores` : undefined,
      };
    } finally {
      await workers.close();
      vector.dispose();
    }
  },
};
