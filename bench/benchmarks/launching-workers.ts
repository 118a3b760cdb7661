// The total rate of launches, as the time for each, when workers launch on their own chunks of one vector.
import { UVec } from 'uvec';
import type { BareLaunchTask } from '../../workers/bare-launching.js';
import type { LaunchTask } from '../../workers/launching.js';
import type { Benchmark, Pace } from '../benchmark.js';
import { expectCopies } from '../checks.js';
import { BARE_DRIVER } from '../peers/peer.js';
import { PAGE } from '../sizes.js';
import type { TimedRun } from '../timed-run.js';
import { local, type Trial } from '../trial.js';
import { timePerCall, WORKERS, WorkerGroup } from './worker-group.js';

const ONE = 'one worker';
const PACE: Pace = { warmUps: 1, skipped: 0, kept: 1, rounds: 5 };
// Workers share the driver's rate, so it takes each of them a while to make enough calls for the compiler.
const WARM_UP_RUNS = 6;

export const launchingWorkers: Benchmark = {
  id: 'workers',
  needs: 'device',
  async *rows(setting, peers) {
    const { device, tiny } = setting;
    const ms = tiny ? 2 : 100;
    const group = new WorkerGroup(setting);
    const vector = UVec.zeros('uint32', group.size * PAGE, { device });
    const assertNoCopies = expectCopies(vector, {});
    const tasks = vector.split(group.size).map((chunk) => ({ chunk: chunk.share(), device, ms }));

    const launching = (workers: number): Trial => ({
      run: async () => timePerCall(await group.run<LaunchTask, TimedRun>('launching', tasks.slice(0, workers))),
      close: assertNoCopies,
    });
    const bareLaunching = (workers: number): Trial => ({
      run: async () =>
        timePerCall(await group.run<BareLaunchTask, TimedRun>('bare-launching', Array(workers).fill({ device, ms }))),
    });

    try {
      for (let i = 0; i < WARM_UP_RUNS; i++) await launching(group.size).run(0);
      yield {
        title: `${WORKERS} workers launch, each on its own chunk`,
        contenders: [local('uvec', () => launching(group.size)), local(ONE, () => launching(1))],
        pace: { ...PACE, warmUps: 0 },
        target: { kind: 'speed', bound: 1, against: [ONE] },
      };
      if (!peers.some(({ name }) => name === BARE_DRIVER)) return;
      yield {
        part: 'bare',
        title: `for reference: ${WORKERS} workers launch and record an event, without uvec`,
        contenders: [local(BARE_DRIVER, () => bareLaunching(group.size)), local(ONE, () => bareLaunching(1))],
        pace: { ...PACE, rounds: 3 },
      };
    } finally {
      await group.close();
      vector.dispose();
    }
  },
};
