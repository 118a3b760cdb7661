// `uvec/ops` on a GPU, against the faster of PyTorch and CuPy. Each run makes its results and frees them, as theirs do.
import assert from 'node:assert/strict';
import { type Device, kernel, UVec } from 'uvec';
import { argMax, argSort, convert, gather, max, scan, select, sort, sum, topK } from 'uvec/ops';
import { type Benchmark, isSelected, type Setting } from '../benchmark.js';
import { scoreRows } from '../kernels.js';
import { computePeers } from '../peers/compute.js';
import { CUPY, PYTORCH } from '../peers/peer.js';
import { randomFloats } from './each-workloads.js';
import { FLAT, paceOn, settled, warmUpCalls } from './settled.js';

const DIMENSIONS = 384;

const scaled = kernel({
  name: 'scaled',
  params: { x: { read: 'float32' }, out: { overwrite: 'int32' }, limit: 'int32' },
  each(i, { x, out, limit }) {
    out[i] = x[i] * limit;
  },
});

export function randomIntegers(length: number, limit: number, device: Device): UVec<'int32'> {
  const [x, out] = [randomFloats(length, device, 3), UVec.uninitialized('int32', length, { device })];
  scaled.launch({ x, out, limit }, { threads: length, device });
  x.dispose();
  return out;
}

/** As in python/compute.py. */
function dataFor({ device, tiny }: Setting) {
  const length = tiny ? 2 ** 16 : 2 ** 26;
  const rows = length / 64;
  const x = randomFloats(length, device);
  const [bits, wide] = [randomIntegers(length, 2, device), randomFloats(rows * DIMENSIONS, device)];
  const data = {
    x,
    integers: randomIntegers(length, 16, device),
    mask: convert(bits, 'uint8'),
    matrix: convert(wide, 'float16'),
    query: convert(x.view(0, DIMENSIONS), 'float16'),
    picks: randomIntegers(rows / 4, rows, device),
  };
  for (const vector of [bits, wide]) vector.dispose();
  return data;
}

type Data = ReturnType<typeof dataFor>;
type Results = { vector?: UVec; dispose(): void }[];

interface Work {
  part: string;
  title: string;
  bound: number;
  /** The bytes that it moves for each element, if 90 % of a flat copy's bandwidth meets its target too. */
  moves?: number;
  run(data: Data): Results;
}

const rowsOf = (x: UVec<'float32'>, length: number) => x.tensor([x.length / length, length]);

function search({ matrix, query }: Data): Results {
  const rows = matrix.length / DIMENSIONS;
  const scores = UVec.uninitialized('float32', rows, { device: matrix.validOn().at(-1) });
  scoreRows.launch({ matrix, query, scores, rows }, { threads: 8 * rows });
  const { values, indices } = topK(scores, 10);
  assert.equal(values.toTypedArray().length + indices.toTypedArray().length, 20);
  return [values, indices, scores];
}

const WORKS: Work[] = [
  { part: 'sum', title: 'sum of 2²⁶ float32', bound: 1.05, moves: 4, run: ({ x }) => [sum(x)] },
  { part: 'argmax', title: 'argMax of 2²⁶ float32', bound: 1.05, moves: 4, run: ({ x }) => [argMax(x)] },
  {
    part: 'row-sums',
    title: 'sums of 65,536 rows of 1,024',
    bound: 1.05,
    moves: 4,
    run: ({ x }) => [sum(rowsOf(x, 1024), { axis: 1 })],
  },
  {
    part: 'row-argmax',
    title: 'argMax of 65,536 rows of 1,024',
    bound: 1.05,
    moves: 4,
    run: ({ x }) => [argMax(rowsOf(x, 1024), { axis: 1 })],
  },
  { part: 'float16', title: '2²⁶ float32 to float16', bound: 1.05, moves: 6, run: ({ x }) => [convert(x, 'float16')] },
  { part: 'top-10', title: 'top 10 of 2²⁶', bound: 5, run: ({ x }) => Object.values(topK(x, 10)) },
  { part: 'top-1000', title: 'top 1,000 of 2²⁶', bound: 5, run: ({ x }) => Object.values(topK(x, 1000)) },
  {
    part: 'top-rows',
    title: 'top 10 of each of 64 rows of 2²⁰',
    bound: 4,
    run: ({ x }) => Object.values(topK(rowsOf(x, x.length / 64), 10, { axis: 1 })),
  },
  {
    part: 'top-small',
    title: 'top 10 of 2²⁰',
    bound: 3,
    run: ({ x }) => Object.values(topK(x.view(0, x.length / 64), 10)),
  },
  { part: 'scan', title: 'running sum of 2²⁶ int32', bound: 1.1, run: ({ integers }) => [scan(integers)] },
  { part: 'select', title: 'select half of 2²⁶ float32', bound: 2, run: ({ x, mask }) => [select(x, mask)] },
  {
    part: 'gather',
    title: 'gather 2¹⁸ rows of 768 bytes',
    bound: 1.1,
    run: ({ matrix, picks }) => [gather(matrix.tensor([matrix.length / DIMENSIONS, DIMENSIONS]), picks)],
  },
  {
    part: 'gather-skip',
    title: 'the same without waiting for the check of the indices, as the peers do',
    bound: 1.1,
    run: ({ matrix, picks }) => [
      gather(matrix.tensor([matrix.length / DIMENSIONS, DIMENSIONS]), picks, { outOfRange: 'skip' }),
    ],
  },
  { part: 'sort', title: 'sort 2²⁶ float32', bound: 1, run: ({ x }) => [sort(x)] },
  { part: 'argsort', title: 'argSort of 2²⁶ float32', bound: 1.3, run: ({ x }) => [argSort(x)] },
  { part: 'query', title: 'scores of 2²⁰ rows of 384 float16, and the top 10 on the host', bound: 1.2, run: search },
];

function free(results: Results): void {
  for (const result of results) result.dispose();
}

/** The host must give the same. The benchmark's floats add up exactly, but for the scores. */
function check({ part, run }: Work, data: Data): void {
  const found = run(data);
  if (part === 'query') {
    assert.equal((found[0] as UVec).get(0), max(found[2] as UVec<'float32'>, { device: 'cpu' }).get(0));
  } else {
    const onHost = new Proxy(data, {
      get: (_, name: 'x') => UVec.from(data[name].toTypedArray()).reinterpret(data[name].dtype),
    });
    const expected = run(onHost);
    for (const [at, result] of found.entries())
      assert(
        (result.vector ?? (result as UVec)).equals(expected[at].vector ?? (expected[at] as UVec)),
        'the host gives another result',
      );
    free(expected);
  }
  free(found);
}

export const opsOnGpu: Benchmark = {
  id: 'ops',
  needs: 'peers',
  async *rows(setting, peers) {
    const others = computePeers(peers, setting);
    const [small, data] = [dataFor({ ...setting, tiny: true }), dataFor(setting)];
    const copy = UVec.uninitialized('float32', data.x.length, { device: setting.device });
    const works = WORKS.filter(({ title }) => isSelected(title, setting));
    try {
      // V8 compiles their common code anew whenever it meets another operation, so all are met first.
      warmUpCalls(setting, () => free(works.flatMap(({ run }) => run(small))), 1000);
      for (const work of works) {
        const { part, title, bound, moves, run } = work;
        warmUpCalls(setting, () => free(run(small)), 5000);
        const rivals = await others.doing(part.replace('-skip', ''));
        const flat = moves ? [settled(FLAT, setting, () => copy.copyFrom(data.x, { device: setting.device }))] : [];
        yield {
          part,
          title,
          contenders: [
            settled(
              'uvec',
              setting,
              () => free(run(data)),
              () => check(work, data),
            ),
            ...rivals,
            ...flat,
          ],
          pace: { ...paceOn(setting.device), rounds: 11 },
          target: { kind: 'speed', bound, against: /^top|query/.test(part) ? [PYTORCH] : [PYTORCH, CUPY] },
          // A flat copy moves 8 bytes for each element.
          otherwise: moves
            ? { kind: 'time', bound: Number((moves / 8 / 0.9).toPrecision(3)), against: [FLAT] }
            : undefined,
        };
      }
    } finally {
      others.close();
      free([copy, ...Object.values(data), ...Object.values(small)]);
    }
  },
};
