// Array programs as a user of `uvec/ops` would write them. python/array_jobs.py has the same under the same names.
import { type Device, type ScalarType, type Tensor, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { randomFloats } from './each-workloads.js';
import { randomIntegers } from './ops.js';

type Result = UVec<ScalarType> | Tensor<ScalarType>;

/** Makes a work's inputs, and frees them afterwards. */
export class Inputs {
  readonly length: number;
  readonly device: Device;
  readonly #made: { dispose(): void }[] = [];

  constructor(length: number, device: Device) {
    this.length = length;
    this.device = device;
  }

  floats(length = this.length): UVec<'float32'> {
    return this.keep(randomFloats(length, this.device, this.#made.length + 1));
  }

  halves(length = this.length): UVec<'float16'> {
    return this.keep(ops.convert(this.floats(length), 'float16'));
  }

  keys(limit: number): UVec<'int32'> {
    return this.keep(randomIntegers(this.length, limit, this.device));
  }

  rows(width: number): Tensor<'float32'> {
    const own = Math.min(width, this.length);
    return this.floats(this.length - (this.length % own)).tensor([-1, own]);
  }

  keep<T extends { dispose(): void }>(made: T): T {
    this.#made.push(made);
    return made;
  }

  dispose(): void {
    for (const made of this.#made) made.dispose();
  }
}

export interface ArrayWork {
  part: string;
  title: string;
  /** The bytes that it must move for each element. */
  moves?: number;
  /** It gives a run, which makes its results. Without a device that follows the data. */
  prepare(inputs: Inputs): (options?: { device: Device }) => Result[];
}

const inWords = (count: number): string => count.toLocaleString('en');

type Prepare = (inputs: Inputs) => (options?: { device: Device }) => Result;

const work = (part: string, title: string, moves: number | undefined, prepare: Prepare): ArrayWork => ({
  ...{ part, title, ...(moves && { moves }) },
  prepare(inputs) {
    const run = prepare(inputs);
    return (options) => [run(options)];
  },
});

export const EXPRESSIONS: ArrayWork[] = [
  work('affine', '(x - mean) * scale + shift, along rows of 1,024', 8, (inputs) => {
    const given = { x: inputs.rows(1024), mean: inputs.floats(1024), scale: inputs.floats(1024), shift: 0.5 };
    return (options) => ops.map(given, ({ x, mean, scale, shift }) => (x - mean) * scale + shift, options);
  }),
  work('transposed', '0.5 * (x + yᵀ) - 1', 12, (inputs) => {
    const side = Math.sqrt(inputs.length);
    const given = { x: inputs.rows(side), y: inputs.rows(side).transpose() };
    return (options) => ops.map(given, ({ x, y }) => 0.5 * (x + y) - 1, options);
  }),
  work('blend', 'a clamped blend of x and y', 12, (inputs) => {
    const given = { x: inputs.floats(), y: inputs.floats(), t: 1.5 };
    return (options) => ops.map(given, ({ x, y, t }) => Math.min(Math.max(x + t * (y - x), 0), 1), options);
  }),
  work('gate', 'x / (1 + exp(-x)) * y, in float16', 6, (inputs) => {
    const given = { x: inputs.halves(), y: inputs.halves() };
    return (options) => ops.map(given, ({ x, y }) => (x / (1 + Math.exp(-x))) * y, options);
  }),
  work('outer', 'exp(-(column - row)² * gamma)', 4, (inputs) => {
    const side = Math.sqrt(inputs.length);
    const given = { column: inputs.floats(side).tensor([side, 1]), row: inputs.floats(side), gamma: 3 };
    return (options) => ops.map(given, ({ column, row, gamma }) => Math.exp(-((column - row) ** 2) * gamma), options);
  }),
  work('distance', 'sqrt((x - a)² + (y - b)²)', 12, (inputs) => {
    const given = { x: inputs.floats(), y: inputs.floats(), a: 0.25, b: 0.75 };
    return (options) => ops.map(given, ({ x, y, a, b }) => Math.sqrt((x - a) ** 2 + (y - b) ** 2), options);
  }),
  work('norm', '(x - mean) / sqrt(spread + ε) * gain + bias, in float16', 4, (inputs) => {
    const column = (): Tensor<'float16'> => inputs.halves(inputs.length / 1024).tensor([-1, 1]);
    const [x, gain, bias] = [inputs.halves().tensor([-1, 1024]), inputs.halves(1024), inputs.halves(1024)];
    const given = { x, mean: column(), spread: column(), gain, bias };
    return (options) =>
      ops.map(
        given,
        ({ x, mean, spread, gain, bias }) => ((x - mean) / Math.sqrt(spread + 0.01)) * gain + bias,
        options,
      );
  }),
  work('huber', 'the Huber loss of x and y', 12, (inputs) => {
    const given = { x: inputs.floats(), y: inputs.floats() };
    const huber = ({ x, y }: { x: number; y: number }): number => {
      const error = Math.abs(x - y);
      return error < 0.5 ? error * error : error - 0.25;
    };
    return (options) => ops.map(given, huber, options);
  }),
  work('gelu', 'GELU written out', 8, (inputs) => {
    const given = { x: inputs.floats() };
    return (options) =>
      ops.map(given, ({ x }) => 0.5 * x * (1 + Math.tanh(0.7978845608 * (x + 0.044715 * x * x * x))), options);
  }),
  work('adam', 'a step of Adam, with 12 operators', 20, (inputs) => {
    const given = { p: inputs.floats(), g: inputs.floats(), m: inputs.floats(), v: inputs.floats(), rate: 0.001 };
    return (options) =>
      ops.map(
        given,
        ({ p, g, m, v, rate }) => p - (rate * (0.9 * m + 0.1 * g)) / (Math.sqrt(0.999 * v + 0.001 * g * g) + 1e-8),
        options,
      );
  }),
];

export const FUSED_REDUCTIONS: ArrayWork[] = [
  work('squared', 'the squared distance of x and y', 8, (inputs) => {
    const given = { x: inputs.floats(), y: inputs.floats() };
    return (options) =>
      ops.sum(
        ops.lazy(given, ({ x, y }) => (x - y) ** 2),
        options,
      );
  }),
  work('squared-rows', 'the squared distance of each row of 384 from a query', 4, (inputs) => {
    const given = { rows: inputs.rows(384), q: inputs.floats(384) };
    return (options) =>
      ops.sum(
        ops.lazy(given, ({ rows, q }) => (rows - q) ** 2),
        { axis: 1, ...options },
      );
  }),
  work('weighted', 'the mean of x * weight', 8, (inputs) => {
    const given = { x: inputs.floats(), weight: inputs.floats() };
    return (options) =>
      ops.mean(
        ops.lazy(given, ({ x, weight }) => x * weight),
        options,
      );
  }),
  work('masked', 'the count of x > 0.5 and y < 0.25', 8, (inputs) => {
    const given = { x: inputs.floats(), y: inputs.floats() };
    return (options) =>
      ops.sum(
        ops.lazy(given, ({ x, y }) => x > 0.5 && y < 0.25),
        options,
      );
  }),
];

const WIDTHS = [32, 384, 4096];

const alongRows = (name: 'softmax' | 'normalize') => (width: number) =>
  work(`${name}-${width}`, `${name} of rows of ${inWords(width)}`, 8, (inputs) => {
    const x = inputs.rows(width);
    return (options) => Reflect.get(ops, name)(x, options);
  });

export const REDUCTIONS: ArrayWork[] = [
  ...(['sum', 'max', 'argMax', 'mean', 'variance'] as const).flatMap((name) => {
    const reduce = Reflect.get(ops, name) as (x: ops.Source, options?: object) => Result;
    const along = (axis: number, width: number): ArrayWork =>
      work(`${name}-${axis}-${width}`, `${name} along axis ${axis} of rows of ${inWords(width)}`, 4, (inputs) => {
        const x = inputs.rows(width);
        return (options) => reduce(x, { axis, ...options });
      });
    const ofAll = work(name, `${name} of all`, 4, (inputs) => {
      const x = inputs.floats();
      return (options) => reduce(x, options);
    });
    return [ofAll, ...[0, 1].flatMap((axis) => WIDTHS.map((width) => along(axis, width)))];
  }),
  ...WIDTHS.map(alongRows('softmax')),
];

const GROUPS = [8, 1e4, 1e7];

export const GROUPINGS: ArrayWork[] = [
  ...WIDTHS.map(alongRows('normalize')),
  ...GROUPS.map((groups) =>
    work(`scatter-${groups}`, `scatter with 'add' into ${inWords(groups)} groups`, undefined, (inputs) => {
      const count = Math.min(groups, inputs.length);
      const [keys, x] = [inputs.keys(count), inputs.floats()];
      return (options) => {
        const sums = UVec.zeros('float32', count, options ?? { device: inputs.device });
        ops.scatter(sums, keys, x, { reduce: 'add', ...options });
        return sums;
      };
    }),
  ),
  ...GROUPS.map(
    (groups): ArrayWork => ({
      part: `unique-${groups}`,
      title: `unique with counts, of keys below ${inWords(groups)}`,
      prepare(inputs) {
        const keys = inputs.keys(groups);
        return (options) => {
          const { values, counts } = ops.unique(keys, options);
          return [values, counts];
        };
      },
    }),
  ),
  work('search', 'searchSorted of a quarter as many values in as many', undefined, (inputs) => {
    const [sorted, values] = [
      inputs.keep(ops.sort(inputs.floats(inputs.length / 4))),
      inputs.floats(inputs.length / 4),
    ];
    return (options) => ops.searchSorted(sorted, values, options);
  }),
];
