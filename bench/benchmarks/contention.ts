// The total rate of calls, as the time for each, when many workers use one vector at once.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { UVec } from 'uvec';
import type { Benchmark, Contender, Pace, Row, Setting } from '../benchmark.js';
import { type Contended, type ContendTask, type Contention, LAST_FILL } from '../contending.js';
import { PAGE } from '../sizes.js';
import { local } from '../trial.js';
import { timePerCall, WorkerGroup } from './worker-group.js';

const ONE = 'one worker';
const MUTEX = 'a plain Atomics mutex';
const CORES = 16;
const RUN_MS = 300;
const PACE: Pace = { warmUps: 3, skipped: 0, kept: 1, rounds: 3 };

const unjudged = availableParallelism() < CORES ? `contention, which needs ${CORES} cores` : undefined;

function contender(name: string, setting: Setting, workers: number, kind: Contention, disjoint = false): Contender {
  return local(name, async () => {
    const group = new WorkerGroup(setting, workers);
    const { device } = setting;
    const vector = UVec.zeros('uint32', group.size * PAGE, { device: kind === 'fill' ? device : 'cpu' });
    const ranges = vector.split(group.size).map((chunk) => (disjoint ? chunk : vector.view(0, PAGE)));
    const mutex = new Int32Array(new SharedArrayBuffer(8));
    const ms = setting.tiny ? 2 : RUN_MS;
    const tasks = ranges.map((range) => ({ kind, vector: range.share(), mutex, device, ms }));
    if (kind === 'fill') {
      // Taking turns, 64 workers would need ten seconds to make the calls that have V8 optimize each one's code.
      const own = vector.split(group.size).map((chunk) => ({ ...tasks[0], vector: chunk.share(), ms: 5 * ms }));
      await group.run<ContendTask, Contended>('contending', own);
      vector.fill(0);
    }
    let writes = 0;
    return {
      async run() {
        const runs = await group.run<ContendTask, Contended>('contending', tasks);
        writes += runs.reduce((sum, run) => sum + run.writes, 0);
        const counted = vector.toTypedArray().reduce((sum, element) => sum + element, mutex[1]);
        assert.equal(counted, kind === 'fill' ? PAGE * LAST_FILL : writes, 'a write was lost');
        return kind === 'timed write' ? Math.max(...runs.map(({ longestWait }) => longestWait)) : timePerCall(runs);
      },
      async close() {
        await group.close();
        vector.dispose();
      },
    };
  });
}

function against(
  setting: Setting,
  workers: number,
  kind: Contention,
  bound: number,
  disjoint = false,
): Omit<Row, 'title'> {
  const contenders = [contender('uvec', setting, workers, kind, disjoint), contender(ONE, setting, 1, kind)];
  return { contenders, pace: PACE, target: { kind: 'speed', bound, against: [ONE] }, unjudged };
}

export const contention: Benchmark = {
  id: 'contention',
  needs: 'host',
  *rows(setting) {
    for (const workers of setting.tiny ? [4] : [4, 16, 64, 128]) {
      yield {
        part: `write-${workers}`,
        title: `${workers} workers write one range`,
        contenders: [contender('uvec', setting, workers, 'write'), contender(MUTEX, setting, workers, 'mutex')],
        pace: PACE,
        target: { kind: 'speed', bound: 1 / 6, against: [MUTEX] },
        unjudged,
      };
      if (workers > CORES) continue;
      yield {
        part: `wait-${workers}`,
        title: `the longest wait when ${workers} workers write one range`,
        contenders: [contender('uvec', setting, workers, 'timed write')],
        pace: PACE,
        target: { kind: 'worst', bound: 50_000 },
        unjudged,
      };
    }
    yield {
      part: 'mixed',
      title: '16 workers on one range, nine reads to each write',
      ...against(setting, 16, 'mixed', 1 / 3),
    };
    yield {
      part: 'disjoint',
      title: '16 workers write disjoint ranges of one vector',
      ...against(setting, 16, 'write', 1, true),
    };
  },
};

export const contendedFill: Benchmark = {
  id: 'contended-fill',
  needs: 'device',
  rows: (setting) => [{ title: '64 workers fill one range on the GPU', ...against(setting, 64, 'fill', 0.5) }],
};
