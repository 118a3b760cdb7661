// How uvec does each work of features.ts.
import { copyRanges, copyRangesAsync, copyTensor, copyTensorAsync, type Tensor } from 'uvec';
import * as ops from 'uvec/ops';
import { DATA_WORKS } from './data-works.js';
import type { Job, Works } from './job.js';
import { KERNEL_WORKS } from './kernel-works.js';
import { POOL_WORKS } from './pool-works.js';

/** An operation of `uvec/ops` and its async twin. */
function operation(name: keyof typeof ops, ...args: unknown[]): Job {
  const [blocking, twin] = [name, `${name}Async`].map((each) => Reflect.get(ops, each));
  return { run: () => blocking(...args), runAsync: () => twin(...args) };
}

const EXPRESSIONS: Record<string, (elements: { x: number; y: number }) => number> = {
  blend: ({ x, y }) => x + 0.25 * (y - x),
  distance: ({ x, y }) => Math.sqrt((x - 0.25) ** 2 + (y - 0.75) ** 2),
  gate: ({ x, y }) => (x / (1 + Math.exp(-x))) * y,
};

export const WORKS: Works = {
  convert: ({ x, to }) => operation('convert', x, to),
  sum: ({ x, axis }) => operation('sum', x, { axis }),
  min: ({ x, axis }) => operation('min', x, { axis }),
  max: ({ x, axis }) => operation('max', x, { axis }),
  argMin: ({ x, axis }) => operation('argMin', x, { axis }),
  argMax: ({ x, axis }) => operation('argMax', x, { axis }),
  mean: ({ x, axis }) => operation('mean', x, { axis }),
  variance: ({ x, axis }) => operation('variance', x, { axis }),
  softmax: ({ x, axis }) => operation('softmax', x, { axis }),
  normalize: ({ x, axis }) => operation('normalize', x, { axis }),
  map: ({ x, y, expression }) => operation('map', { x, y }, EXPRESSIONS[expression]),
  lazy({ x, y, axis }) {
    const squares = () => ops.lazy({ x, y }, ({ x, y }) => (x - Number(y)) ** 2);
    return { run: () => ops.sum(squares(), { axis }), runAsync: () => ops.sumAsync(squares(), { axis }) };
  },
  unique: ({ x }) => ({ ...operation('unique', x), result: ({ values, counts }) => [values, counts] }),
  searchSorted: ({ x, y }) => operation('searchSorted', x, y),
  matmul: ({ x, y }) => operation('matmul', x, y),
  nearest: ({ x, y, k }) => ({ ...operation('nearest', x, y, k, { metric: 'dot' }), result: ({ scores }) => scores }),
  topK: ({ x, k, axis, smallest }) => ({
    ...operation('topK', x, k, { axis, largest: !smallest }),
    result: ({ values }) => values, // the peers break ties in other ways
  }),
  scan: ({ x, axis, to }) => operation('scan', x, { axis, dtype: to }),
  sort: ({ x, axis, descending }) => operation('sort', x, { axis, descending }),
  argSort: ({ x, axis, descending }) => operation('argSort', x, { axis, descending }),
  gather: ({ x, indices, outOfRange }) => operation('gather', x, indices, { outOfRange }),
  scatter: ({ x, indices, out, outOfRange, reduce }) => operation('scatter', out, indices, x, { outOfRange, reduce }),
  select: ({ x, mask }) => operation('select', x, mask),
  nonzero: ({ mask }) => operation('nonzero', mask),

  fill: ({ out, value }) => ({
    run: () => void out.fill(value),
    runAsync: async () => void (await out.fillAsync(value)),
  }),
  copy: ({ x, out }) => ({ run: () => void out.copyFrom(x), runAsync: async () => void (await out.copyFromAsync(x)) }),
  copyTensor: ({ x, out }) => ({
    run: () => copyTensor(x as never, out),
    runAsync: () => copyTensorAsync(x as never, out),
  }),
  contiguous({ x }) {
    const tensor = x as unknown as Tensor;
    return { run: () => tensor.contiguous(), runAsync: () => tensor.contiguousAsync() };
  },
  equals({ x, lastDiffers }) {
    const y = x.clone();
    if (lastDiffers) y.view(y.length - 1).fill(0);
    return { run: () => x.equals(y), runAsync: () => x.equalsAsync(y), isComplete: true, close: () => y.dispose() };
  },
  copyRanges({ x, out, sourceBegins, targetBegins, lengths }) {
    const ranges = { source: x, target: out as typeof x, sourceBegins, targetBegins, lengths };
    return { run: () => copyRanges(ranges), runAsync: () => copyRangesAsync(ranges) };
  },

  ...KERNEL_WORKS,
  ...DATA_WORKS,
  ...POOL_WORKS,
};
