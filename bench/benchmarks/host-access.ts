// Leases on a vector that only the host holds, while many idle threads have it attached.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { UVec } from 'uvec';
import { BATCHED, type Benchmark } from '../benchmark.js';
import { PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';

const THREADS = 32;
const CALLS = 5000;
const ATOMIC = 'Atomics.add';

const first = (elements: ArrayLike<number>): number => elements[0];
const bump = (elements: Uint32Array): number => elements[0]++;

function reading(vector: UVec<'uint32'>): Trial {
  return {
    run(value) {
      vector.set(0, value);
      let right = 0;
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) if (vector.read(first) === value) right++;
      const time = since(started);
      assert.equal(right, CALLS);
      return time / CALLS;
    },
  };
}

function writing(vector: UVec<'uint32'>): Trial {
  return {
    run(value) {
      vector.set(0, value);
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) vector.write(bump);
      const time = since(started);
      assert.equal(vector.get(0), value + CALLS);
      return time / CALLS;
    },
  };
}

function adding(): Trial {
  const words = new Int32Array(new SharedArrayBuffer(4));
  return {
    run(value) {
      words[0] = value;
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) Atomics.add(words, 0, 1);
      const time = since(started);
      assert.equal(words[0], value + CALLS);
      return time / CALLS;
    },
  };
}

export const hostAccess: Benchmark = {
  id: 'host-access',
  needs: 'host',
  async *rows({ tiny }) {
    const vector = UVec.zeros('uint32', PAGE);
    const file = new URL('../../workers/attached.js', import.meta.url);
    const idlers = Array.from({ length: tiny ? 1 : THREADS }, () => new Worker(file, { workerData: vector.share() }));
    try {
      await Promise.all(idlers.map((idler) => once(idler, 'message')));
      yield {
        part: 'read',
        title: `read of a valid vector, ${THREADS} threads attached`,
        contenders: [local('uvec', () => reading(vector)), local(ATOMIC, adding)],
        pace: BATCHED,
        target: { kind: 'time', bound: 10, against: [ATOMIC] },
      };
      yield {
        part: 'write',
        title: `write of a host-only vector, ${THREADS} threads attached`,
        contenders: [local('uvec', () => writing(vector)), local(ATOMIC, adding)],
        pace: BATCHED,
        target: { kind: 'time', bound: 15, against: [ATOMIC] },
      };
    } finally {
      await Promise.all(idlers.map((idler) => idler.terminate()));
      vector.dispose();
    }
  },
};
