// Calls of uvec/ops that between them need each kind of generated kernel, for tools that check the code itself.
import { UVec } from 'uvec';
import * as ops from 'uvec/ops';

/** Rows that a few threads, a warp, a block and several blocks take. */
const SHAPES = [
  [700, 3],
  [70, 32],
  [33, 1001],
  [2, 70_000],
];
const REDUCTIONS = [ops.sum, ops.mean, ops.variance, ops.max, ops.argMin, ops.softmax, ops.normalize];
const TYPES = ['float32', 'float16', 'float64', 'int8', 'uint16', 'int32', 'uint64'];

export function runArrayPrograms(device) {
  const zeros = (dtype, length) => UVec.zeros(dtype, length, { device });
  const keysFor = (length, k) =>
    ops.map({ x: zeros('uint8', length), k }, ({ k }, _, i) => (7 * i) % k, { dtype: 'int32' });
  for (const [which, dtype] of TYPES.entries()) {
    const shapes = which === 0 ? SHAPES : [SHAPES[which % SHAPES.length]];
    for (const [rows, width] of shapes) {
      const flat = ops.convert(keysFor(rows * width + 1, 100), dtype).view(which % 2, rows * width + (which % 2));
      const x = flat.tensor([rows, width]);
      for (const reduce of REDUCTIONS.slice(0, dtype.startsWith('float') ? undefined : -2))
        for (const axis of [0, 1]) reduce(x, { axis });
      ops.map({ x, y: flat.tensor([width, rows]).transpose() }, ({ x, y }) => Math.exp(Number(x)) > Number(y));
      ops.gather(x, keysFor(50, rows));
      ops.scatter(zeros(dtype, 9 * rows * width).tensor([9 * rows, width]), keysFor(rows, 9), x);
      for (const groups of [8, 50_000])
        ops.scatter(zeros(dtype, groups), keysFor(flat.length, groups), flat, { reduce: which < 4 ? 'add' : 'max' });
      ops.searchSorted(flat, x);
      ops.unique(flat);
      for (const axis of [0, 1]) {
        ops.scan(x, { axis });
        ops.argSort(x, { axis });
        for (const k of [2, 3000]) ops.topK(x, Math.min(k, x.shape[axis]), { axis });
      }
      ops.select(flat, flat);
      ops.scatter(zeros(dtype, flat.length), keysFor(flat.length, flat.length), flat);
    }
  }
}
