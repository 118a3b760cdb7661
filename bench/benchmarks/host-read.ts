// From asking to read a vector that only the device holds, to being inside the callback.
import { synchronize, UVec } from 'uvec';
import type { Benchmark } from '../benchmark.js';
import { assertAll, expectOneCopy } from '../checks.js';

export const hostRead: Benchmark = {
  name: 'host reads a stale vector',
  target: { of: 'speed', ratio: 0.9 },
  peer: (peer, setting) => peer.download(setting),
  uvec({ device, length }) {
    const vector = UVec.uninitialized('uint32', length, { device });
    return {
      sample(value) {
        vector.fill(value, { device });
        synchronize(device);
        const assertOneCopy = expectOneCopy(vector, 'toHost');

        const started = performance.now();
        const ms = vector.read((elements) => {
          const elapsed = performance.now() - started;
          // The end arrives last, and a scan from the start would give an unfinished copy time to get there.
          assertAll(elements.subarray(-1), value);
          assertAll(elements, value);
          return elapsed;
        });

        assertOneCopy();
        return ms;
      },
      close: () => vector.dispose(),
    };
  },
};
