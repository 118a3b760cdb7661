// `matmul` and `nearest` beside PyTorch, and on the CPU beside NumPy too. python/product_jobs.py reads each row's part.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { record, type Tensor } from 'uvec';
import { convert, gather, lazy, map, matmul, max, type Nearest, nearest, scope, sum } from 'uvec/ops';
import { loadImages, PIXELS } from '../../examples/mnist/dataset.js';
import { type Benchmark, isSelected, type Row, type Setting } from '../benchmark.js';
import { computePeers, hostPeers, NUMPY } from '../peers/compute.js';
import { type Peer, PYTORCH } from '../peers/peer.js';
import { Inputs } from './array-works.js';
import { NEW_PROCESS, processes } from './new-process.js';
import { paceOn, settled, warmUpCalls } from './settled.js';

type Type = 'float16' | 'bfloat16' | 'float32' | 'float64' | 'uint8';
type Make = (type: Type, rows: number, columns: number) => Tensor<Type>;

interface Work {
  part: string;
  title: string;
  bound: number;
  prepare(make: Make, inputs: Inputs): { run(): void; check(): void };
}

const CORES = 16;
const inWords = (count: number): string => (count === 2 ** 20 ? '2²⁰' : count.toLocaleString('en'));

function assertClose(found: Tensor, expected: Tensor, tolerance: number): void {
  const errors = lazy(
    { a: found as Tensor<Type>, b: expected as Tensor<Type> },
    ({ a, b }) => Math.abs(a - b) / (Math.abs(b) + 1),
  );
  assert(max(errors).get(0) <= tolerance, 'the result is wrong');
}

/** The last row is checked against a reduction. */
const product = (type: Type, m: number, n: number, k: number, bound: number): Work => ({
  ...{ part: `matmul-${type}-${m}-${n}-${k}`, title: `${[m, n, k].map(inWords).join(' × ')} in ${type}`, bound },
  prepare(make) {
    const [a, b] = [make(type, m, k), make(type, n, k)];
    const [turned, last] = [b.transpose(), a.shape[0] - 1];
    const expected = (): Tensor =>
      sum(
        lazy({ a: a.at(last), b }, ({ a, b }) => a * b),
        { axis: 1 },
      );
    return {
      run: () => matmul(a, turned).dispose(),
      check: () => scope(() => assertClose(matmul(a, turned).at(last), expected(), 0.01)),
    };
  },
});

/** The last query's best score is checked likewise. */
const search = (
  type: Type,
  metric: 'dot' | 'l2',
  m: number,
  n: number,
  k: number,
  count: number,
  bound: number,
): Work => ({
  part: `${metric}-${type}-${m}-${n}-${k}-${count}`,
  title: `the best ${count} by ${metric} of ${inWords(n)} rows of ${k} ${type}, for ${inWords(m)} ${m > 1 ? 'queries' : 'query'}`,
  bound,
  prepare(make) {
    const [queries, rows] = [make(type, m, k), make(type, n, k)];
    const [last, wanted, sign] = [queries.shape[0] - 1, Math.min(count, rows.shape[0]), metric === 'dot' ? 1 : -1];
    function check(): void {
      const terms = lazy({ q: queries.at(last), rows, sign }, ({ q, rows, sign }) =>
        sign > 0 ? q * rows : -((q - rows) ** 2),
      );
      const [all, { indices }] = [sum(terms, { axis: 1 }), nearest(queries, rows, wanted, { metric })];
      assertClose(gather(all, indices.at(last).slice(0, 0, 1)), max(all, { keepDims: true }), 1e-6);
    }
    return { run: () => nearest(queries, rows, wanted, { metric }).dispose(), check: () => scope(check) };
  },
});

const network = (type: Type, batch: number): Work => ({
  ...{
    part: `network-${type}-${batch}`,
    title: `a network of 768, 3,072 and 768 in ${type}, for a batch of ${batch}`,
    bound: 1.2,
  },
  prepare(make, inputs) {
    const [x, first, second] = [make(type, batch, 768), make(type, 3072, 768), make(type, 768, 3072)];
    const [inner, outer, hidden, y] = [
      make(type, 1, 3072),
      make(type, 1, 768),
      make(type, batch, 3072),
      make(type, batch, 768),
    ];
    const graph = inputs.keep(
      record(inputs.device, () => {
        matmul(x, first.transpose(), { bias: inner, out: hidden });
        map({ hidden }, ({ hidden }) => Math.max(hidden, 0), { out: hidden });
        matmul(hidden, second.transpose(), { bias: outer, out: y });
      }),
    );
    const expected = (): Tensor => matmul(hidden, second.transpose(), { bias: outer, device: 'cpu' });
    return { run: () => graph.run(), check: () => scope(() => assertClose(y, expected(), 0.01)) };
  },
});

const mnist: Work = {
  ...{
    part: 'l2-uint8-10000-60000-784-1',
    title: "all of MNIST's nearest neighbours, in uint8 beside float32",
    bound: 5,
  },
  prepare(_, inputs) {
    const [tests, known] = (['t10k', 'train'] as const).map((part) =>
      inputs.keep(loadImages(part)).tensor([-1, PIXELS]),
    );
    const queries = tests.slice(0, 0, Math.min(inputs.length, tests.shape[0]), 1);
    const find = (device = inputs.device): Nearest<Tensor<'uint8'>, unknown> => nearest(queries, known, 1, { device });
    const check = (): void => scope(() => assertClose(find().indices, find('cpu').indices, 0));
    return { run: () => find().dispose(), check };
  },
};

async function* race(setting: Setting, peers: Peer[], all: readonly Work[], isOnCpu: boolean): AsyncIterable<Row> {
  const [{ device, tiny }, works] = [setting, all.filter(({ title }) => isSelected(title, setting))];
  const others = isOnCpu
    ? hostPeers(setting)
    : computePeers(
        peers.filter(({ name }) => name === PYTORCH),
        setting,
      );
  const prepared = ({ prepare }: Work, most: number): [Inputs, ReturnType<Work['prepare']>] => {
    const inputs = new Inputs(most, device);
    const make: Make = (type, ...sizes) => {
      const shape = sizes.map((size) => Math.min(size, most));
      const given = {
        x: inputs.floats(shape[0] * shape[1]),
        scale: type === 'uint8' ? 256 : 2,
        shift: type === 'uint8' ? 0 : -1,
      };
      return inputs
        .keep(
          convert(
            lazy(given, ({ x, scale, shift }) => x * scale + shift),
            type,
          ),
        )
        .tensor(shape);
    };
    return [inputs, prepare(make, inputs)];
  };
  try {
    const [small, { run: warm }] = prepared(works[0] ?? all[0], 16);
    warmUpCalls(setting, warm, 5000);
    small.dispose();
    for (const work of works) {
      const [inputs, { run, check }] = prepared(work, tiny ? 40 : Infinity);
      yield {
        ...{ part: work.part, title: isOnCpu ? `${work.title}, on the CPU` : work.title },
        contenders: [settled('uvec', setting, run, check), ...(await others.doing(`product-${work.part}`))],
        target: { kind: 'speed', bound: work.bound, against: isOnCpu ? [NUMPY, PYTORCH] : [PYTORCH] },
        pace: { ...paceOn(device), rounds: isOnCpu ? 3 : 7 },
        ...(isOnCpu && availableParallelism() < CORES && { unjudged: `products on fewer than ${CORES} cores` }),
      };
      inputs.dispose();
    }
  } finally {
    others.close();
  }
}

const onGpu = (id: string, works: readonly Work[]): Benchmark => ({
  id,
  needs: 'peers',
  rows: (setting, peers) => race(setting, peers, works, false),
});

const [QUERIES, BOTH] = [
  [1, 16, 64, 256, 1024],
  ['float16', 'float32'],
] as const;
const SEARCH_BOUNDS = { float16: [1.3, 1.5, 2.3, 3.5, 3.5], float32: [1.2, 1.3, 1.4, 1.4, 1.4] };
const NARROW = [
  [1, 2 ** 20, 384],
  [16, 2 ** 20, 384],
  [256, 2 ** 20, 384],
  [256, 3072, 768],
  [1000, 1001, 999],
];
const ON_CPU = [
  ...[1, 64].map((m) => search('float32', 'dot', m, 200_000, 384, 10, 1.5)),
  product('float32', 2048, 2048, 2048, 0.7),
];

export const PRODUCTS: Benchmark[] = [
  onGpu('nearest', [
    ...BOTH.flatMap((type) =>
      QUERIES.map((m, at) => search(type, 'dot', m, 2 ** 20, 384, 10, SEARCH_BOUNDS[type][at])),
    ),
    search('float32', 'l2', 2 ** 20, 256, 64, 1, 2.5),
    mnist,
  ]),
  onGpu(
    'matmul',
    (['float16', 'bfloat16', 'float32', 'float64'] as const).map((type) =>
      product(type, 4096, 4096, 4096, type === 'float64' ? 0.5 : 0.85),
    ),
  ),
  {
    ...onGpu(
      'narrow-matmul',
      BOTH.flatMap((type) => NARROW.map(([m, n, k]) => product(type, m, n, k, 0.7))),
    ),
    meanTargets: { [PYTORCH]: 1 },
  },
  onGpu(
    'network',
    BOTH.flatMap((type) => [1, 32, 256].map((batch) => network(type, batch))),
  ),
  {
    id: 'first-product',
    needs: 'peers',
    rows: (setting) =>
      ['matmul', 'nearest'].map((part) => ({
        ...{
          part,
          title: `the first ${part} of a process, with nothing cached and the GPU started`,
          pace: { ...NEW_PROCESS, rounds: 3 },
        },
        contenders: processes(setting, [], ['../children/first-product.js', setting.device, part], [], Number, {
          CUDA_CACHE_DISABLE: '1',
        }),
        target: { kind: 'median', bound: 300_000 },
      })),
  },
  { id: 'products-cpu', needs: 'host', rows: (setting) => race({ ...setting, device: 'cpu' }, [], ON_CPU, true) },
];
