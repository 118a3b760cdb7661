// The same loops as `each` kernels and in CUDA C.
import { type Device, type EachArgs, type Kernel, type KernelArgs, kernel, type Params, UVec } from 'uvec';
import { loadImages, PIXELS } from '../../examples/mnist/dataset.js';
import type { Setting } from '../benchmark.js';

export interface Workload {
  part: string;
  title: string;
  /** Of its time, as a multiple of CUDA C's. */
  bound: number;
  /** With `isExact`, CUDA C has the same number types and fuses nothing, and so must give the same results. */
  isExact: boolean;
  prepare(setting: Setting): Prepared;
}

export interface Prepared {
  /** Each writes to a vector of its own. */
  launches: Record<'each' | 'cuda', (out: UVec) => void>;
  newOutput(): UVec;
  inputs: UVec[];
}

function both<const P extends Params>(
  device: Device,
  definition: { params: P; each(i: number, args: EachArgs<P>): void; cuda: string; isExact?: boolean },
  args: Omit<KernelArgs<P>, 'out'>,
  threads: number,
): Prepared['launches'] {
  const { params, each, cuda, isExact } = definition;
  const launching = (chosen: Kernel<P>) => (out: UVec) =>
    chosen.launch({ ...args, out } as KernelArgs<P>, { device, threads });
  const source = `extern "C" __global__ void loop${cuda.replace('{', '{ const int i = blockIdx.x * blockDim.x + threadIdx.x;')}`;
  return {
    each: launching(kernel({ name: 'loop', params, each })),
    cuda: launching(kernel({ name: 'loop', params, source, compilerOptions: isExact ? ['--fmad=false'] : [] })),
  };
}

const scramble = kernel({
  name: 'scramble',
  params: { out: { overwrite: 'float32' }, seed: 'int32' },
  each(i, { out, seed }) {
    let bits = Math.imul(i ^ seed, 0x9e3779b1);
    bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    out[i] = ((bits ^ (bits >>> 15)) >>> 8) / 2 ** 24;
  },
});

/** Evenly spread from 0 to 1. */
export function randomFloats(length: number, device: Device, seed = 1): UVec<'float32'> {
  const out = UVec.uninitialized('float32', length, { device });
  scramble.launch({ out, seed: seed << 27 }, { device, threads: length });
  return out;
}

const FLOATS = { read: 'float32' } as const;
const lengthOf = ({ tiny }: Setting): number => (tiny ? 2 ** 8 : 2 ** 26);

function onFloats(
  setting: Setting,
  launches: (x: UVec<'float32'>, y: UVec<'float32'>) => Prepared['launches'],
): Prepared {
  const [x, y] = [1, 2].map((seed) => randomFloats(lengthOf(setting), setting.device, seed));
  return {
    launches: launches(x, y),
    inputs: [x, y],
    newOutput: () => UVec.zeros('float32', x.length, { device: setting.device }),
  };
}

export const WORKLOADS: Workload[] = [
  {
    part: 'saxpy',
    title: 'saxpy on 2²⁶ float32',
    bound: 1.1,
    isExact: false,
    prepare: (setting) =>
      onFloats(setting, (x) =>
        both(
          setting.device,
          {
            params: { a: 'float32', x: FLOATS, out: { write: 'float32' }, n: 'int32' },
            each(i, { a, x, out }) {
              out[i] += a * x[i];
            },
            cuda: '(float a, const float* __restrict__ x, float* out, int n) { if (i < n) out[i] += a * x[i]; }',
          },
          { a: 0.7, x, n: x.length },
          x.length,
        ),
      ),
  },
  {
    part: 'fused',
    title: '(x * 2 + 1) * x - y on 2²⁶ float32',
    bound: 1.1,
    isExact: false,
    prepare: (setting) =>
      onFloats(setting, (x, y) =>
        both(
          setting.device,
          {
            params: { x: FLOATS, y: FLOATS, out: { overwrite: 'float32' }, n: 'int32' },
            each(i, { x, y, out }) {
              out[i] = (x[i] * 2 + 1) * x[i] - y[i];
            },
            cuda: `(const float* __restrict__ x, const float* __restrict__ y, float* out, int n) {
            if (i < n) out[i] = (x[i] * 2 + 1) * x[i] - y[i];
          }`,
          },
          { x, y, n: x.length },
          x.length,
        ),
      ),
  },
  {
    part: 'stencil',
    title: 'a five-point stencil on 8192² float32',
    bound: 1.1,
    isExact: false,
    prepare: (setting) =>
      onFloats(setting, (x) =>
        both(
          setting.device,
          {
            params: { x: FLOATS, out: { write: 'float32' }, size: 'int32' },
            each(i, { x, out, size }) {
              const row = Math.floor(i / size);
              const column = i % size;
              if (row < 1 || row >= size - 1 || column < 1 || column >= size - 1) return;
              out[i] = 0.2 * (x[i] + x[i - 1] + x[i + 1] + x[i - size] + x[i + size]);
            },
            cuda: `(const float* __restrict__ x, float* out, int size) {
            const int row = i / size, column = i % size;
            if (row < 1 || row >= size - 1 || column < 1 || column >= size - 1) return;
            out[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - size] + x[i + size]);
          }`,
          },
          { x, size: Math.sqrt(x.length) },
          x.length,
        ),
      ),
  },
  {
    part: 'histogram',
    title: 'a histogram of 2²⁶ float32 in 4,096 bins, with Atomics.add',
    bound: 1.3,
    isExact: true,
    prepare: (setting) => ({
      ...onFloats(setting, (x) =>
        both(
          setting.device,
          {
            params: { x: FLOATS, out: { write: 'uint32' }, n: 'int32' },
            each(i, { x, out }) {
              Atomics.add(out, Math.floor(x[i] * 4096), 1);
            },
            cuda: '(const float* __restrict__ x, unsigned* out, int n) { if (i < n) atomicAdd(&out[int(floor(x[i] * 4096.0))], 1); }',
            isExact: true,
          },
          { x, n: x.length },
          x.length,
        ),
      ),
      newOutput: () => UVec.zeros('uint32', 4096, { device: setting.device }),
    }),
  },
  {
    part: 'mandelbrot',
    title: 'the Mandelbrot set, 4096² points of up to 1,000 steps',
    bound: 1.3,
    isExact: true,
    prepare({ device, tiny }) {
      const size = tiny ? 16 : 4096;
      const launches = both(
        device,
        {
          params: { out: { overwrite: 'int32' }, size: 'int32', limit: 'int32' },
          each(i, { out, size, limit }) {
            const cx = (3 * (i % size)) / size - 2;
            const cy = (3 * Math.floor(i / size)) / size - 1.5;
            let steps = 0;
            for (let x = 0, y = 0; steps < limit && x * x + y * y <= 4; steps++) {
              const next = x * x - y * y + cx;
              y = 2 * x * y + cy;
              x = next;
            }
            out[i] = steps;
          },
          cuda: `(int* out, int size, int limit) {
          if (i >= size * size) return;
          const double cx = 3.0 * (i % size) / size - 2, cy = 3.0 * (i / size) / size - 1.5;
          int steps = 0;
          for (double x = 0, y = 0; steps < limit && x * x + y * y <= 4; steps++) {
            const double next = x * x - y * y + cx;
            y = 2 * x * y + cy;
            x = next;
          }
          out[i] = steps;
        }`,
          isExact: true,
        },
        { size, limit: 1000 },
        size * size,
      );
      return { launches, inputs: [], newOutput: () => UVec.zeros('int32', size * size, { device }) };
    },
  },
  {
    part: 'mnist',
    title: "MNIST's nearest neighbour among 6,000 images, one of 10,000 queries for each thread",
    bound: 1.3,
    isExact: true,
    prepare({ device, tiny }) {
      const [train, queries] = [loadImages('train'), loadImages('t10k')];
      const [images, n] = tiny ? [2, 2] : [6000, 10_000];
      const launches = both(
        device,
        {
          params: {
            train: { read: 'uint8' },
            queries: { read: 'uint8' },
            out: { overwrite: 'int32' },
            images: 'int32',
            n: 'int32',
          },
          each(i, { train, queries, out, images }) {
            let best = 0;
            let bestDistance = Infinity;
            for (let image = 0; image < images; image++) {
              let distance = 0;
              for (let pixel = 0; pixel < 784; pixel++) {
                const difference = train[image * 784 + pixel] - queries[i * 784 + pixel];
                distance += difference * difference;
              }
              if (distance < bestDistance) {
                best = image;
                bestDistance = distance;
              }
            }
            out[i] = best;
          },
          cuda: `(const unsigned char* __restrict__ train, const unsigned char* __restrict__ queries, int* out, int images, int n) {
          if (i >= n) return;
          int best = 0;
          double bestDistance = 1e300;
          for (int image = 0; image < images; image++) {
            double distance = 0;
            for (int pixel = 0; pixel < ${PIXELS}; pixel++) {
              const int difference = train[image * ${PIXELS} + pixel] - queries[i * ${PIXELS} + pixel];
              distance += difference * difference;
            }
            if (distance < bestDistance) {
              best = image;
              bestDistance = distance;
            }
          }
          out[i] = best;
        }`,
          isExact: true,
        },
        { train, queries, images, n },
        n,
      );
      return { launches, inputs: [train, queries], newOutput: () => UVec.zeros('int32', n, { device }) };
    },
  },
];
