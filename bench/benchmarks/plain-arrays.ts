// Copies between a vector on the device and the user's own typed array, whose pages have been touched.
import assert from 'node:assert/strict';
import { type Device, synchronize, UVec } from 'uvec';
import { type Benchmark, LONG } from '../benchmark.js';
import { assertMarked, expectCopies, mark } from '../checks.js';
import { addMarked } from '../kernels.js';
import { CUPY, doing, type Kind } from '../peers/peer.js';
import { ELEMENT_BYTES, lengthOf, MiB, PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';

function copyTo(device: Device, length: number): Trial {
  const vector = UVec.uninitialized('uint32', length, { device });
  const array = new Uint32Array(length).fill(1);
  return {
    run(value) {
      vector.fill(value, { device });
      synchronize(device);
      const assertNoMirrorCopies = expectCopies(vector, {});
      const started = performance.now();
      vector.copyTo(array);
      const time = since(started);
      assertMarked(array, value);
      assertNoMirrorCopies();
      return time;
    },
    close: () => vector.dispose(),
  };
}

function copyFrom(device: Device, length: number): Trial {
  const vector = UVec.uninitialized('uint32', length, { device });
  const sum = UVec.zeros('uint32', 1, { device });
  const array = new Uint32Array(length).fill(1);
  return {
    run(value) {
      mark(array, value);
      sum.fill(0, { device });
      synchronize(device);
      const assertNoMirrorCopies = expectCopies(vector, {});
      const started = performance.now();
      vector.copyFrom(array, { device });
      synchronize(device);
      const time = since(started);
      assert.equal(addMarked(device, vector, value, sum), length / PAGE);
      assertNoMirrorCopies();
      return time;
    },
    close() {
      vector.dispose();
      sum.dispose();
    },
  };
}

function plainCopy(id: string, title: string, kind: Kind, open: typeof copyTo): Benchmark {
  return {
    id,
    needs: 'peers',
    *rows(setting, peers) {
      const length = lengthOf(256 * MiB, setting);
      yield {
        title,
        contenders: [local('uvec', () => open(setting.device, length)), ...doing(peers, { kind, length })],
        pace: { ...LONG, rounds: 5 },
        target: { kind: 'speed', bound: 2, against: [CUPY] },
        bytes: length * ELEMENT_BYTES,
      };
    },
  };
}

export const plainDownload: Benchmark = plainCopy(
  'plain-to',
  '256 MiB to a plain typed array',
  'plainDownload',
  copyTo,
);
export const plainUpload: Benchmark = plainCopy(
  'plain-from',
  '256 MiB from a plain typed array',
  'plainUpload',
  copyFrom,
);
