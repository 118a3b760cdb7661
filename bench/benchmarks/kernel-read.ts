// From launching a kernel on a vector that only the host holds, to the end of that kernel.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { kernel, synchronize, UVec } from 'uvec';
import type { Benchmark } from '../benchmark.js';
import { expectOneCopy } from '../checks.js';

// The timed kernel leases the whole vector but looks at only so many elements, so that its time is the upload's.
const PROBES = 1024;

const countEqual = kernel({
  name: 'count_equal',
  params: {
    elements: { read: 'uint32' },
    length: 'uint32',
    stride: 'uint32',
    value: 'uint32',
    matches: { write: 'uint32' },
  },
  // This module runs from dist/, and the PTX stays beside its source.
  ptx: readFileSync(new URL('../../../bench/benchmarks/count_equal.ptx', import.meta.url), 'utf8'),
  cpu({ elements, length, stride, value, matches }) {
    let count = 0;
    for (let i = 0; i < length; i += stride) if (elements[i] === value) count++;
    matches[0] += count;
  },
});

export const kernelRead: Benchmark = {
  name: 'kernel reads a stale vector',
  target: { of: 'speed', ratio: 0.9 },
  peer: (peer, setting) => peer.upload(setting),
  uvec({ device, length }) {
    const elements = UVec.uninitialized('uint32', length);
    const matches = UVec.zeros('uint32', 1, { device });
    return {
      sample(value) {
        elements.overwrite((array) => void array.fill(value));
        matches.fill(0, { device });
        synchronize(device);
        const assertOneCopy = expectOneCopy(elements, 'toDevice');

        const started = performance.now();
        countEqual.launch({ elements, length, stride: length / PROBES, value, matches }, { device, threads: PROBES });
        synchronize(device);
        const ms = performance.now() - started;

        countEqual.launch({ elements, length, stride: 1, value, matches }, { device, threads: 64 * PROBES });
        assert.equal(matches.get(0), PROBES + length, 'the kernels did not see what the host wrote');
        assertOneCopy();
        return ms;
      },
      close() {
        elements.dispose();
        matches.dispose();
      },
    };
  },
};
