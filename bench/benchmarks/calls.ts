// The cost of single calls on small vectors that only the device holds: the mean of a batch.
import assert from 'node:assert/strict';
import { type Device, memoryStats, synchronize, UVec } from 'uvec';
import { BATCHED, type Benchmark } from '../benchmark.js';
import { expectCopies } from '../checks.js';
import { addFirst } from '../kernels.js';
import { CUPY, doing, type Kind, PYTORCH } from '../peers/peer.js';
import { PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';

const CALLS = 200;

function creating(device: Device): Trial {
  return {
    run() {
      const { mirrors } = memoryStats(device);
      let elements = 0;
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) {
        const vector = UVec.uninitialized('uint32', PAGE, { device });
        elements += vector.length;
        vector.dispose();
      }
      const time = since(started);
      assert.equal(elements, CALLS * PAGE);
      synchronize(device);
      assert(memoryStats(device).mirrors <= mirrors, 'disposed vectors kept their mirrors');
      return time / CALLS;
    },
  };
}

function launching(device: Device): Trial {
  const x = UVec.full('uint32', PAGE, 1, { device });
  const sum = UVec.zeros('uint32', PAGE, { device });
  const assertNoCopies = expectCopies(sum, {});
  return {
    run(value) {
      sum.fill(value, { device });
      synchronize(device);
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) addFirst.launch({ x, sum }, { grid: 1, block: 1 });
      synchronize(device);
      const time = since(started);
      assert.equal(sum.get(0), value + CALLS);
      assertNoCopies();
      return time / CALLS;
    },
    close() {
      x.dispose();
      sum.dispose();
    },
  };
}

function getting(device: Device): Trial {
  const vector = UVec.uninitialized('uint32', PAGE, { device });
  return {
    run(value) {
      vector.fill(value, { device });
      synchronize(device);
      let total = 0;
      const started = performance.now();
      for (let i = 0; i < CALLS; i++) total += vector.get(i);
      const time = since(started);
      assert.equal(total, value * CALLS);
      assert.deepEqual(vector.validOn(), [device]);
      return time / CALLS;
    },
    close: () => vector.dispose(),
  };
}

function call(kind: Kind, title: string, open: (device: Device) => Trial): Benchmark {
  return {
    id: kind,
    needs: 'peers',
    *rows({ device }, peers) {
      const work = { kind, length: PAGE, calls: CALLS };
      const withEvent = kind === 'launch' ? doing(peers, { ...work, kind: 'launchWithEvent' }, ', with an event') : [];
      yield {
        title,
        contenders: [local('uvec', () => open(device)), ...doing(peers, work), ...withEvent],
        pace: BATCHED,
        target: { kind: 'speed', bound: 1, against: [CUPY, PYTORCH] },
      };
    },
  };
}

export const create: Benchmark = call('create', 'create and dispose a GPU vector', creating);
export const launch: Benchmark = call('launch', 'launch with two valid vectors', launching);
export const get: Benchmark = call('get', 'get(i) from the GPU', getting);
