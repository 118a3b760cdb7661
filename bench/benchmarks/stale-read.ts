// Reading a vector that is stale, on the host and from a kernel.
import assert from 'node:assert/strict';
import { type Device, synchronize, UVec } from 'uvec';
import { assertMarked, expectOneCopy, mark } from '../checks.js';
import { addFirst, addMarked } from '../kernels.js';
import { PAGE } from '../sizes.js';
import { since, type Trial } from '../trial.js';

export const last = (elements: ArrayLike<number>): number => elements[elements.length - 1];

/** Leaves `vector` valid on the device alone. Returns the check for a read that gave its last element. */
export function makeStale(vector: UVec<'uint32'>, device: Device, value: number): (seen: number) => void {
  vector.fill(value, { device });
  synchronize(device);
  const assertOneCopy = expectOneCopy(vector, 'toHost');
  return (seen) => {
    assert.equal(seen, value);
    assertOneCopy();
    vector.read((elements) => assertMarked(elements, value));
  };
}

export function hostRead(device: Device, length: number): Trial {
  const vector = UVec.uninitialized('uint32', length, { device });
  return {
    run(value) {
      const check = makeStale(vector, device, value);
      const started = performance.now();
      const seen = vector.read(last);
      const time = since(started);
      check(seen);
      return time;
    },
    close: () => vector.dispose(),
  };
}

export function kernelRead(device: Device, length: number): Trial {
  const x = UVec.full('uint32', length, 1);
  const sum = UVec.zeros('uint32', 1, { device });
  return {
    run(value) {
      x.write((elements) => mark(elements, value));
      sum.fill(0, { device });
      synchronize(device);
      const assertOneCopy = expectOneCopy(x, 'toDevice');
      const started = performance.now();
      addFirst.launch({ x, sum }, { device, grid: 1, block: 1 });
      synchronize(device);
      const time = since(started);
      assertOneCopy();
      assert.equal(addMarked(device, x, value, sum), value + length / PAGE);
      return time;
    },
    close() {
      x.dispose();
      sum.dispose();
    },
  };
}
