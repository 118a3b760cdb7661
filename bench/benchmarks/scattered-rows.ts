// A kernel leases all of a vector that was valid on both sides, after the host has rewritten some rows, or all of it.
import assert from 'node:assert/strict';
import { synchronize, UVec } from 'uvec';
import { Random } from '../../stress/random.js';
import { type Benchmark, LONG } from '../benchmark.js';
import { expectCopies, mark } from '../checks.js';
import { addFirst, addMarked } from '../kernels.js';
import { ELEMENT_BYTES, GiB, lengthOf, PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';

const WHOLE = 'a whole upload';

/** One page from each of `count` equal stretches, and never two neighbours. */
function scatter(vector: UVec<'uint32'>, count: number): UVec<'uint32'>[] {
  const random = new Random(1, 0);
  const stretch = Math.floor(vector.length / PAGE / count);
  return Array.from({ length: count }, (_, i) => {
    const begin = (i * stretch + random.below(stretch - 1)) * PAGE;
    return vector.view(begin, begin + PAGE);
  });
}

export const scatteredRows: Benchmark = {
  id: 'scattered',
  needs: 'device',
  *rows(setting) {
    const { device, tiny } = setting;
    const x = UVec.zeros('uint32', lengthOf(GiB, setting), { device });
    const sum = UVec.zeros('uint32', 1, { device });

    function rewriting(parts: UVec<'uint32'>[]): Trial {
      const length = parts.length * parts[0].length;
      return {
        run(value) {
          for (const part of parts) part.write((elements) => mark(elements, value));
          sum.fill(0, { device });
          synchronize(device);
          const assertCopies = expectCopies(x, { toDevice: [parts.length, length * ELEMENT_BYTES] });
          const started = performance.now();
          addFirst.launch({ x, sum }, { device, grid: 1, block: 1 });
          synchronize(device);
          const time = since(started);
          assertCopies();
          assert.equal(addMarked(device, x, value, sum), x.read((elements) => elements[0]) + length / PAGE);
          return time;
        },
      };
    }

    try {
      x.read(() => {});
      yield {
        title: 'a launch on 1 GiB after 2,500 scattered 4 KiB rows were rewritten',
        contenders: [local('uvec', () => rewriting(scatter(x, tiny ? 25 : 2500))), local(WHOLE, () => rewriting([x]))],
        pace: { ...LONG, warmUps: 4, rounds: 5 },
        target: { kind: 'speed', bound: 25, against: [WHOLE] },
      };
    } finally {
      x.dispose();
      sum.dispose();
    }
  },
};
