// From releasing eight workers to read a vector that only the device holds, to the last being inside its callback.
import assert from 'node:assert/strict';
import { Piscina } from 'piscina';
import { synchronize, UVec } from 'uvec';
import type { RaceResult, RaceTask } from '../../workers/racing-read.js';
import type { Benchmark } from '../benchmark.js';
import { assertAll, expectOneCopy } from '../checks.js';

const WORKERS = 8;

export const racingRead: Benchmark = {
  name: `${WORKERS} workers race to read it`,
  target: { of: 'time', ratio: 1.35 },
  peer: (peer, setting) => peer.download(setting),
  uvec({ device, length }) {
    const vector = UVec.uninitialized('uint32', length, { device });
    const pool = new Piscina<RaceTask, RaceResult>({
      filename: new URL('../../workers/racing-read.js', import.meta.url).href,
      minThreads: WORKERS,
      maxThreads: WORKERS,
    });
    return {
      async sample(value) {
        vector.fill(value, { device });
        synchronize(device);
        const assertOneCopy = expectOneCopy(vector, 'toHost');

        const task = { vector: vector.readonly().share(), barrier: new SharedArrayBuffer(4), workers: WORKERS };
        const results = await Promise.all(Array.from({ length: WORKERS }, () => pool.run(task)));

        for (const { ends } of results) assert.deepEqual(ends, [value, value], 'a worker read stale data');
        assertOneCopy();
        vector.read((elements) => assertAll(elements, value));
        // The barrier opens when the last worker arrives at it.
        const opened = Math.max(...results.map(({ arrivedNs }) => Number(arrivedNs)));
        const lastEntered = Math.max(...results.map(({ enteredNs }) => Number(enteredNs)));
        return (lastEntered - opened) / 1e6;
      },
      async close() {
        await pool.close();
        vector.dispose();
      },
    };
  },
};
