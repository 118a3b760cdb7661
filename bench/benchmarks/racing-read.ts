// From releasing eight workers to read a vector that only the device holds, to the last being inside its callback.
import assert from 'node:assert/strict';
import { UVec } from 'uvec';
import type { RaceResult, RaceTask } from '../../workers/racing-read.js';
import { type Benchmark, LONG, type Setting } from '../benchmark.js';
import { BARE_DRIVER, doing } from '../peers/peer.js';
import { ELEMENT_BYTES, lengthOf, MiB } from '../sizes.js';
import { local, type Trial } from '../trial.js';
import { makeStale } from './stale-read.js';
import { WORKERS, WorkerGroup } from './worker-group.js';

function race(setting: Setting, length: number): Trial {
  const { device } = setting;
  const vector = UVec.uninitialized('uint32', length, { device });
  const workers = new WorkerGroup(setting);
  const tasks = Array.from({ length: workers.size }, () => ({ vector: vector.readonly().share() }));
  return {
    async run(value) {
      const check = makeStale(vector, device, value);
      const results = await workers.run<RaceTask, RaceResult>('racing-read', tasks);
      for (const { ends } of results) assert.deepEqual(ends, [value, value], 'a worker read stale data');
      check(results[0].ends[1]);
      // The gate opens when the last worker arrives at it.
      return Math.max(...results.map(({ entered }) => entered)) - Math.max(...results.map(({ arrived }) => arrived));
    },
    async close() {
      await workers.close();
      vector.dispose();
    },
  };
}

export const racingRead: Benchmark = {
  id: 'racing-read',
  needs: 'device',
  *rows(setting, peers) {
    const length = lengthOf(256 * MiB, setting);
    yield {
      title: `${WORKERS} workers race to read a stale 256 MiB`,
      contenders: [
        local('uvec', () => race(setting, length)),
        ...doing(peers.slice(0, 1), { kind: 'download', length }),
      ],
      pace: LONG,
      target: { kind: 'time', bound: 1.35, against: [BARE_DRIVER] },
      bytes: length * ELEMENT_BYTES,
    };
  },
};
