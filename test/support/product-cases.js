// Seeded cases of `matmul` and `nearest`, in any layout, and the GPUs whose kernels the tests force.
import { UVec } from 'uvec';
import { convert, map } from 'uvec/ops';
import { randomSource } from './random.js';

export const PRODUCT_TYPES = ['float16', 'bfloat16', 'float32', 'float64', 'int8', 'uint8'];

export const GPUS = [
  { capability: 50, multiprocessors: 16, blockBytes: 48 * 1024 },
  { capability: 86, multiprocessors: 28, blockBytes: 99 * 1024 },
  { capability: 90, multiprocessors: 132, blockBytes: 227 * 1024 },
];

/** No GPU has more tilings than this for a type. */
export const tilingsOf = ({ capability }, dtype) => (capability === 90 && dtype !== 'float64' ? 11 : 7);

const countOf = (shape) => shape.reduce((a, b) => a * b, 1);

export class ProductCases {
  constructor(seed) {
    this.random = randomSource(seed);
  }

  pick(list) {
    return list[Math.floor(this.random() * list.length)];
  }

  /** What surrounds its elements is NaN where the type has that, so that a stray load shows. */
  tensor(dtype, shape, kind = this.pick(['aligned', 'aligned', 'aligned', 'dense', 'shifted', 'strided']), offset = 0) {
    const order = [...shape.keys()];
    if (this.random() < 0.5) order.push(...order.splice(-2).reverse());
    const strides = [];
    let span = kind === 'strided' ? 2 : 1;
    for (const axis of order.reverse()) {
      strides[axis] = span;
      span *= Math.max(shape[axis], 1);
      if (kind !== 'dense') span = kind === 'aligned' ? 16 * Math.ceil(span / 16) : span + this.pick([0, 1, 2, 4]);
    }
    let first = kind === 'shifted' ? this.pick([1, 2, 4]) : 0;
    const turned = this.pick(order);
    if (kind === 'strided' && shape[turned] > 0) {
      first += (shape[turned] - 1) * strides[turned];
      strides[turned] *= -1;
    }
    const [least, spread] = { int8: [-128, 256], uint8: [0, 256] }[dtype] ?? [offset - 1, 2];
    const values = Float64Array.from({ length: countOf(shape) }, () => least + spread * this.random());
    const tensor = convert(UVec.full('float32', span + 4, dtype.includes('int') ? 77 : NaN), dtype).tensor(shape, {
      strides,
      offset: first,
    });
    return convert(UVec.from(values).tensor(shape), dtype, { out: tensor });
  }

  matmul(dtype, [m, n, k] = [0, 0, 0].map(() => this.pick([0, 1, 2, 5, 16, 33, 64, 130, 264]))) {
    const batches = this.pick([
      [[], []],
      [[], []],
      [[], []],
      [[3], []],
      [[2], [2]],
      [[2, 1], [3]],
    ]);
    const shapes = [
      m === 1 && this.random() < 0.5 ? [k] : [...batches[0], m, k],
      n === 1 && this.random() < 0.5 ? [k] : [...batches[1], k, n],
    ];
    const options = { dtype: this.pick([undefined, undefined, undefined, 'float32', 'float64']) };
    const biasType = this.pick([undefined, undefined, dtype, dtype, 'float32']);
    if (biasType && shapes[1].length > 1) options.bias = this.tensor(biasType, [n]);
    return { op: 'matmul', inputs: shapes.map((shape) => this.tensor(dtype, shape)), options };
  }

  /** Some rows are equal, are zeros, or have a NaN. */
  nearest(
    dtype,
    [m, n, k] = [this.pick([1, 3, 17, 70]), this.pick([1, 5, 64, 700, 3001]), this.pick([1, 3, 16, 33, 200])],
  ) {
    const offset = this.pick([0, 0, 0, 0, 100]);
    const [queries, rows] = [
      [m, k],
      [n, k],
    ].map((shape) => this.tensor(dtype, shape, undefined, offset));
    const anyRow = (of = rows) => of.at(Math.floor(this.random() * of.shape[0]));
    for (let copy = 0; copy < 4; copy++) convert(anyRow(), dtype, { out: anyRow(this.pick([rows, queries])) });
    for (const value of [0, 0, NaN]) {
      const out = anyRow(this.pick([rows, rows, queries]));
      map({ out, value }, ({ value }) => value, { out });
    }
    const [options, share] = [{ metric: this.pick(['l2', 'dot', 'cosine']) }, this.pick([0, 0, 0.01, 0.5])];
    const flags = Float32Array.from({ length: n + this.pick([-1, 0, 9]) }, () => (this.random() < share ? 3 : 0));
    if (share > 0) options.mask = convert(UVec.from(flags), this.pick(['uint8', 'float32']));
    return {
      op: 'nearest',
      inputs: [queries, rows, Math.min(this.pick([1, 1, 10, 10, 100, 2500]), share > 0 ? 200 : n)],
      options,
    };
  }
}
