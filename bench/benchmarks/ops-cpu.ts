// `uvec/ops` on the CPU, against plain JavaScript on typed arrays. Both make their results.
import assert from 'node:assert/strict';
import type { UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { type Benchmark, isSelected } from '../benchmark.js';
import { randomFloats } from './each-workloads.js';
import { randomIntegers } from './ops.js';
import { PLAIN_LOOP, paceOn, settled } from './settled.js';

type Numbers = ArrayLike<number>;

function plainSum(x: Float32Array): Numbers {
  let total = 0;
  for (let i = 0; i < x.length; i++) total += x[i];
  return [total];
}

function plainArgMax(x: Float32Array): Numbers {
  let best = 0;
  for (let i = 1, largest = x[0]; i < x.length; i++) {
    if (x[i] <= largest) continue;
    largest = x[i];
    best = i;
  }
  return [best];
}

function plainTopTen(x: Float32Array): Numbers {
  const best = new Float32Array(10).fill(-Infinity);
  for (let i = 0; i < x.length; i++) {
    if (x[i] <= best[0]) continue;
    best[0] = x[i];
    best.sort();
  }
  return best.reverse();
}

function plainScan(x: Int32Array): Numbers {
  const sums = new Int32Array(x.length);
  for (let i = 0, total = 0; i < x.length; i++) sums[i] = total = (total + x[i]) | 0;
  return sums;
}

function plainConvert(x: Float32Array): Numbers {
  const wide = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) wide[i] = x[i];
  return wide;
}

function plainSelect(x: Float32Array, mask: Int32Array): Numbers {
  const kept = new Float32Array(x.length);
  let count = 0;
  for (let i = 0; i < x.length; i++) if (mask[i] !== 0) kept[count++] = x[i];
  return kept.subarray(0, count);
}

function plainNonzero(mask: Int32Array): Numbers {
  const indices = new Uint32Array(mask.length);
  let count = 0;
  for (let i = 0; i < mask.length; i++) if (mask[i] !== 0) indices[count++] = i;
  return indices.subarray(0, count);
}

function plainGather(x: Float32Array, indices: Int32Array): Numbers {
  const found = new Float32Array(indices.length);
  for (let i = 0; i < indices.length; i++) found[i] = x[indices[i]];
  return found;
}

function plainScatter(target: Float32Array, indices: Int32Array, x: Float32Array): Numbers {
  for (let i = 0; i < indices.length; i++) target[indices[i]] = x[i];
  return target;
}

const plainArgSort = (x: Float32Array): Numbers =>
  new Uint32Array(x.length).map((_, i) => i).sort((a, b) => x[a] - x[b] || a - b);

/** The same several times as fast, for a check without the rival. Floats that are not negative sort as their bits do. */
function quickArgSort(x: Float32Array): Numbers {
  const [bits, pairs] = [new Uint32Array(x.buffer), new Uint32Array(2 * x.length)];
  for (let i = 0; i < x.length; i++) [pairs[2 * i], pairs[2 * i + 1]] = [i, bits[i]];
  new BigUint64Array(pairs.buffer).sort();
  return bits.map((_, i) => pairs[2 * i]);
}

export const opsOnCpu: Benchmark = {
  id: 'ops-cpu',
  needs: 'host',
  *rows(given) {
    const setting = { ...given, device: 'cpu' } as const;
    const length = setting.tiny ? 2 ** 10 : 2 ** 24;
    const [x, target] = [1, 1].map((seed) => randomFloats(length, 'cpu', seed));
    const [mask, indices] = [2, length].map((limit) => randomIntegers(length, limit, 'cpu'));
    const [xs, targets, masks, positions] = [
      x.toTypedArray(),
      target.toTypedArray(),
      mask.toTypedArray(),
      indices.toTypedArray(),
    ];
    const scatter = (): UVec => {
      ops.scatter(target, indices, x);
      return target.view(0);
    };
    const works: Record<string, [() => UVec, () => Numbers]> = {
      sum: [() => ops.sum(x), () => plainSum(xs)],
      argMax: [() => ops.argMax(x), () => plainArgMax(xs)],
      topK: [() => ops.topK(x, 10).values, () => plainTopTen(xs)],
      scan: [() => ops.scan(mask), () => plainScan(masks)],
      convert: [() => ops.convert(x, 'float64'), () => plainConvert(xs)],
      select: [() => ops.select(x, mask), () => plainSelect(xs, masks)],
      nonzero: [() => ops.nonzero(mask), () => plainNonzero(masks)],
      gather: [() => ops.gather(x, indices), () => plainGather(xs, positions)],
      scatter: [scatter, () => plainScatter(targets, positions, xs)],
      sort: [() => ops.sort(x), () => xs.slice().sort()],
      argSort: [() => ops.argSort(x), () => plainArgSort(xs)],
    };
    for (const [part, [ours, plain]] of Object.entries(works)) {
      const title = `${part} of 2²⁴ elements on the CPU`;
      if (!isSelected(title, setting)) continue;
      const isSort = /sort/i.test(part);
      let plainResult: Numbers | undefined;
      const check = (): void => {
        const expected = plainResult ?? (part === 'argSort' ? quickArgSort(xs) : plain());
        const found = ours().toTypedArray() as Float32Array;
        assert(
          found.length === expected.length && found.every((value, at) => value === expected[at]),
          'the results differ',
        );
      };
      const rival = isSort ? "a typed array's sort" : PLAIN_LOOP;
      const runPlain = (): void => {
        plainResult = plain();
      };
      // A plain sort takes seconds, so it is run once, without settling.
      const contenders = [
        settled('uvec', setting, () => ours().dispose(), check),
        settled(rival, { ...setting, tiny: isSort || setting.tiny }, runPlain),
      ];
      const pace = { ...paceOn('cpu'), ...(isSort && { warmUps: 0, rounds: 1 }) };
      yield {
        part,
        title,
        contenders,
        pace,
        target: { kind: 'speed', bound: part === 'sort' ? 4 : 1, against: [rival] },
      };
    }
    for (const vector of [x, target, mask, indices]) vector.dispose();
  },
};
