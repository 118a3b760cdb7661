// The survey's `each` kernels, written as a user first would, and graphs of them.
import { type Device, kernel, record, type UVec } from 'uvec';
import * as jobs from '../real-kernels.js';
import { free } from './data.js';
import type { Given, Job, Works } from './job.js';

const FLOATS = { x: { read: 'float32' }, out: { overwrite: 'float32' } } as const;
const TWO_FLOATS = { ...FLOATS, y: { read: 'float32' } } as const;
const ROWS = { ...TWO_FLOATS, width: 'int32' } as const;

interface Launchable {
  launch(args: never, shape: { device: Device; threads: number }): void;
  launchAsync(args: never, shape: { device: Device; threads: number }): Promise<void>;
}

/** The device is named, since a launch on the host's data would go to a GPU. */
function launching(
  device: Device,
  launchable: Launchable,
  args: Omit<Given, 'x'>,
  threads: number = args.out.length,
): Required<Pick<Job, 'run' | 'runAsync'>> {
  const shape = { device, threads };
  return {
    run: () => launchable.launch(args as never, shape),
    runAsync: () => launchable.launchAsync(args as never, shape),
  };
}

/** For a launch that adds to `out`. */
function fromZeros(out: UVec<'float32'>, { run, runAsync }: ReturnType<typeof launching>): Job {
  return {
    run() {
      out.fill(0);
      run();
    },
    runAsync: () => out.fillAsync(0).then(runAsync),
  };
}

/** Each case defines its kernel anew, as another part of a program would. */
export const KERNEL_WORKS: Works = {
  axpy({ x, y, out, precision, device }) {
    const axpy = kernel({
      name: 'axpy',
      params: TWO_FLOATS,
      precision,
      each(i, { x, y, out }) {
        out[i] = 1.5 * x[i] + y[i];
      },
    });
    return launching(device, axpy, { x, y, out });
  },
  axpy16({ x, y, out, precision, device }) {
    const params = { x: { read: 'float16' }, y: { read: 'float16' }, out: { overwrite: 'float16' } } as const;
    const axpy16 = kernel({
      name: 'axpy16',
      params,
      precision,
      each(i, { x, y, out }, { fromFloat16, toFloat16 }) {
        out[i] = toFloat16(1.5 * fromFloat16(x[i]) + fromFloat16(y[i]));
      },
    });
    return launching(device, axpy16, { x, y, out });
  },
  gelu({ x, out, precision, device }) {
    const gelu = kernel({
      name: 'gelu',
      params: FLOATS,
      precision,
      each(i, { x, out }) {
        out[i] = 0.5 * x[i] * (1 + Math.tanh(0.7978845608 * (x[i] + 0.044715 * x[i] ** 3)));
      },
    });
    return launching(device, gelu, { x, out });
  },
  bias({ x, y, out, width, precision, device }) {
    const bias = kernel({
      name: 'bias',
      params: ROWS,
      precision,
      each(i, { x, y, out, width }) {
        out[i] = x[i] + y[i % width];
      },
    });
    return launching(device, bias, { x, y, out, width });
  },
  gray({ x, out, precision, device }) {
    const gray = kernel({
      name: 'gray',
      params: { ...FLOATS, x: { read: 'uint8' } },
      precision,
      each(i, { x, out }) {
        out[i] = 0.299 * x[3 * i] + 0.587 * x[3 * i + 1] + 0.114 * x[3 * i + 2];
      },
    });
    return launching(device, gray, { x, out });
  },
  convolve({ x, y, out, width, precision, device }) {
    const convolve = kernel({
      name: 'convolve',
      params: ROWS,
      precision,
      each(i, { x, y, out, width }) {
        const corner = i + 2 * Math.floor(i / (width - 2));
        let total = 0;
        for (let row = 0; row < 3; row++)
          for (let k = 0; k < 3; k++) total += x[corner + row * width + k] * y[3 * row + k];
        out[i] = total;
      },
    });
    return launching(device, convolve, { x, y, out, width });
  },
  rowDots({ x, y, out, width, precision, device }) {
    const rowDots = kernel({
      name: 'row_dots',
      params: ROWS,
      precision,
      each(i, { x, y, out, width }) {
        let total = 0;
        for (let k = 0; k < width; k++) total += x[i * width + k] * y[k];
        out[i] = total;
      },
    });
    return launching(device, rowDots, { x, y, out, width });
  },
  rowSoftmax({ x, out, width, precision, device }) {
    const softmax = kernel({
      name: 'softmax',
      params: { ...FLOATS, width: 'int32' },
      precision,
      each(i, { x, out, width }) {
        let most = -Infinity;
        let total = 0;
        for (let k = 0; k < width; k++) most = Math.max(most, x[i * width + k]);
        for (let k = 0; k < width; k++) total += Math.exp(x[i * width + k] - most);
        for (let k = 0; k < width; k++) out[i * width + k] = Math.exp(x[i * width + k] - most) / total;
      },
    });
    return launching(device, softmax, { x, out, width }, x.length / width);
  },
  product({ x, y, out, width, precision, device }) {
    const product = kernel({
      name: 'product',
      params: ROWS,
      precision,
      each(i, { x, y, out, width }) {
        const column = i % width;
        let total = 0;
        for (let k = 0; k < width; k++) total += x[i - column + k] * y[k * width + column];
        out[i] = total;
      },
    });
    return launching(device, product, { x, y, out, width });
  },
  histogram({ x, out, device }) {
    const histogram = kernel({
      name: 'histogram',
      params: { x: { read: 'int32' }, out: { write: 'int32' } },
      each(i, { x, out }) {
        Atomics.add(out, x[i], 1);
      },
    });
    return fromZeros(out, launching(device, histogram, { x, out }, x.length));
  },

  countKeys: ({ keys, out, device }) => fromZeros(out, launching(device, jobs.countKeys, { keys, out }, keys.length)),
  sumGroups: ({ keys, x, out, device }) =>
    fromZeros(out, launching(device, jobs.sumGroups, { keys, x, out }, x.length)),
  softmaxRows: ({ n, x, out, device }) => launching(device, jobs.softmaxRows, { n, x, out }, x.length / n),
  dotRows: ({ n, x, y, out, device }) => launching(device, jobs.dotRows, { n, x, y, out }),
  multiplySparse: ({ rows, columns, values, x, out, device }) =>
    fromZeros(out, launching(device, jobs.multiplySparse, { rows, columns, values, x, out }, rows.length)),
  attractInTiles: ({ x, out, device }) => launching(device, jobs.attractInTiles, { x, out }, x.length / 4 / jobs.TILE),
  transform({ x, roots, out, device }) {
    const stages = Array.from({ length: Math.log2(x.length) }, (_, level) =>
      launching(device, jobs.transformStage, { out, roots, half: 2 ** level }, x.length / 2),
    );
    return {
      run() {
        out.copyFrom(x);
        for (const { run } of stages) run();
      },
      async runAsync() {
        await out.copyFromAsync(x);
        for (const { runAsync } of stages) await runAsync();
      },
    };
  },
  invertBatches: ({ x, out, device }) =>
    launching(device, jobs.invertBatches, { x, out, calls: x.length / jobs.BATCH }, x.length / jobs.BATCH),
  priceOption: ({ out, paths, device }) =>
    fromZeros(out, launching(device, jobs.priceOption(undefined), { ...jobs.OPTION, out }, paths)),

  /** Each branch is a chain of kernels that shares no element with the others. */
  branches({ x, out, branches, depth, steps, device }) {
    const stir = kernel({
      name: 'stir',
      params: { from: { read: 'uint32' }, to: { overwrite: 'uint32' }, steps: 'int32' },
      each(i, { from, to, steps }) {
        let value = from[i] | 0;
        for (let step = 0; step < steps; step++) value = Math.imul(value ^ (value >>> 15), 0x2c1b3c6d);
        to[i] = value;
      },
    });
    const between = Array.from({ length: depth - 1 }, () => x.clone());
    const stages = [x, ...between, out].map((stage: UVec<'uint32'>) => stage.split(branches));
    const graph = record(device, () => {
      for (let branch = 0; branch < branches; branch++) {
        for (let at = 0; at < depth; at++) {
          const [from, to] = [stages[at][branch], stages[at + 1][branch]];
          stir.launch({ from, to, steps }, { threads: to.length });
        }
      }
    });
    const close = (): void => {
      graph.dispose();
      free(between);
    };
    return { run: () => graph.run(), runAsync: () => graph.runAsync(), close };
  },
};
