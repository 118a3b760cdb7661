// Operations on so few elements that only the cost of the call counts. Each run makes its result and frees it.
import assert from 'node:assert/strict';
import type { UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { type Benchmark, isSelected } from '../benchmark.js';
import { computePeers } from '../peers/compute.js';
import { PYTORCH } from '../peers/peer.js';
import { randomFloats } from './each-workloads.js';
import { paceOn, settled, warmUpCalls } from './settled.js';

type Run = (x: UVec<'float32'>, options?: { device: 'cpu' }) => UVec;

/** As in python/compute.py. */
const WORKS: [part: string, title: string, run: Run][] = [
  ['sum', 'a warm sum of 1,000 float32', (x, options) => ops.sum(x, options)],
  ['argmax', 'a warm argMax of 1,000 float32', (x, options) => ops.argMax(x, options)],
  ['float16', 'a warm convert of 1,000 float32 to float16', (x, options) => ops.convert(x, 'float16', options)],
  ['map', 'a warm map of 1,000 float32', (x, options) => ops.map({ x, k: 2 }, ({ x, k }) => x * k, options)],
];

export const smallOps: Benchmark = {
  id: 'small-ops',
  needs: 'peers',
  async *rows(setting, peers) {
    const others = computePeers(peers, setting);
    const x = randomFloats(1000, setting.device);
    try {
      // V8 compiles their common code anew whenever it meets another operation, so all are met first.
      for (const [, , run] of [...WORKS, ...WORKS]) warmUpCalls(setting, () => run(x).dispose(), 5000);
      for (const [part, title, run] of WORKS) {
        if (!isSelected(title, setting)) continue;
        const check = (): void =>
          assert(run(x).equals(run(x.clone(), { device: 'cpu' })), 'the host gives another result');
        yield {
          part,
          title,
          contenders: [
            settled('uvec', setting, () => run(x).dispose(), check),
            ...(await others.doing(`small-${part}`)),
          ],
          pace: { ...paceOn(setting.device), kept: 3 },
          target: { kind: 'speed', bound: 1, against: [PYTORCH] },
        };
      }
    } finally {
      others.close();
      x.dispose();
    }
  },
};
