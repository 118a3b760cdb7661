// Loops as a user would first write them, for the rows that compare `each` with CUDA C, Numba and plain JavaScript.
// The peers' forms have the same number types: elements are singles, and arithmetic is in doubles unless it says otherwise.
import { type Device, type EachArgs, type Params, UVec } from 'uvec';
import { randomFloats } from './each-workloads.js';

const FLOATS = { read: 'float32' } as const;
const PARAMS = { x: FLOATS, y: FLOATS, out: { write: 'float32' }, n: 'int32', m: 'int32' } as const satisfies Params;

/** The number of calls, the lengths of `x`, `y` and `out`, and the two numbers. */
export type Sizes = { threads: number; x: number; y: number; out: number; n: number; m: number };

export interface Loop {
  title: string;
  params: typeof PARAMS;
  each(i: number, args: EachArgs<typeof PARAMS>): void;
  /** For a side of so many elements, which the title leaves out. */
  sizes(side: number): Sizes;
  /** Its body in CUDA C, where `real` is the type that `each` computes in. */
  cuda?: string;
}

const loop = (
  title: string,
  sizes: (side: number) => Partial<Sizes> & { threads: number },
  each: Loop['each'],
  cuda?: string,
): Loop => ({
  title,
  params: PARAMS,
  each,
  cuda,
  sizes(side) {
    const given = sizes(side);
    return { x: given.threads, y: 1, out: given.threads, n: side, m: side, ...given };
  },
});

const square = (side: number): { threads: number; y: number } => ({ threads: side * side, y: side * side });

/** bench/peers/python/numba_loops.py has each of them under the same name. */
export const LOOPS = {
  saxpy: loop('saxpy', square, (i, { x, y, out }) => {
    out[i] = 0.7 * x[i] + y[i];
  }),
  silu: loop('x / (1 + exp(-x))', square, (i, { x, out }) => {
    out[i] = x[i] / (1 + Math.exp(-x[i]));
  }),
  gelu: loop(
    'GELU with ** 3',
    square,
    (i, { x, out }) => {
      out[i] = 0.5 * x[i] * (1 + Math.tanh(0.7978845608 * (x[i] + 0.044715 * x[i] ** 3)));
    },
    `const real v = x[i];
    out[i] = real(0.5) * v * (1 + tanh(real(0.7978845608) * (v + real(0.044715) * (v * v * v))));`,
  ),
  stencil: loop('a five-point stencil', square, (i, { x, out, n }) => {
    const row = Math.floor(i / n);
    const column = i % n;
    if (row < 1 || row >= n - 1 || column < 1 || column >= n - 1) return;
    out[i] = 0.2 * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }),
  convolution: loop(
    'a 3 × 3 convolution',
    (side) => ({ ...square(side), y: 9 }),
    (i, { x, y, out, n }) => {
      const row = Math.floor(i / n);
      const column = i % n;
      if (row < 1 || row >= n - 1 || column < 1 || column >= n - 1) return;
      let total = 0;
      for (let r = -1; r <= 1; r++)
        for (let c = -1; c <= 1; c++) total += x[(row + r) * n + column + c] * y[(r + 1) * 3 + c + 1];
      out[i] = total;
    },
    `const int row = i / n, column = i % n;
    if (row < 1 || row >= n - 1 || column < 1 || column >= n - 1) return;
    real total = 0;
    for (int r = -1; r <= 1; r++)
      for (int c = -1; c <= 1; c++) total += real(x[(row + r) * n + column + c]) * y[(r + 1) * 3 + c + 1];
    out[i] = total;`,
  ),
  dots: loop(
    'dot products of 384',
    (side) => ({ threads: side, x: side * 384, y: 384, n: 384 }),
    (i, { x, y, out, n }) => {
      let total = 0;
      for (let k = 0; k < n; k++) total += x[i * n + k] * y[k];
      out[i] = total;
    },
  ),
  product: loop(
    'a matrix product',
    square,
    (i, { x, y, out, n }) => {
      const row = Math.floor(i / n);
      const column = i % n;
      let total = 0;
      for (let k = 0; k < n; k++) total += x[row * n + k] * y[k * n + column];
      out[i] = total;
    },
    `const int row = i / n, column = i % n;
    real total = 0;
    for (int k = 0; k < n; k++) total += real(x[row * n + k]) * y[k * n + column];
    out[i] = total;`,
  ),
  mandelbrot: loop('the Mandelbrot set', square, (i, { out, n }) => {
    const cx = (3 * (i % n)) / n - 2;
    const cy = (3 * Math.floor(i / n)) / n - 1.5;
    let steps = 0;
    for (let x = 0, y = 0; steps < 256 && x * x + y * y <= 4; steps++) {
      const next = x * x - y * y + cx;
      y = 2 * x * y + cy;
      x = next;
    }
    out[i] = steps;
  }),
  bodies: loop(
    'N-body',
    (side) => ({ threads: side, x: 4 * side, out: 3 * side }),
    (i, { x, out, n }) => {
      const px = x[4 * i];
      const py = x[4 * i + 1];
      const pz = x[4 * i + 2];
      let ax = 0;
      let ay = 0;
      let az = 0;
      for (let j = 0; j < n; j++) {
        const dx = x[4 * j] - px;
        const dy = x[4 * j + 1] - py;
        const dz = x[4 * j + 2] - pz;
        const square = dx * dx + dy * dy + dz * dz + 0.01;
        const pull = x[4 * j + 3] / (square * Math.sqrt(square));
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
      }
      out[3 * i] = ax;
      out[3 * i + 1] = ay;
      out[3 * i + 2] = az;
    },
    `const real px = x[4 * i], py = x[4 * i + 1], pz = x[4 * i + 2];
    real ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      const real dx = x[4 * j] - px, dy = x[4 * j + 1] - py, dz = x[4 * j + 2] - pz;
      const real square = dx * dx + dy * dy + dz * dz + real(0.01), pull = x[4 * j + 3] / (square * sqrt(square));
      ax += dx * pull; ay += dy * pull; az += dz * pull;
    }
    out[3 * i] = ax; out[3 * i + 1] = ay; out[3 * i + 2] = az;`,
  ),
  means: loop(
    'k-means with a local array of 64, and 64 centres',
    (side) => ({ threads: side, x: 64 * side, y: 64 * 64, m: 64 }),
    (i, { x, y, out, m }) => {
      const point = new Float32Array(64);
      for (let d = 0; d < 64; d++) point[d] = x[i * 64 + d];
      let best = 0;
      let least = Infinity;
      for (let centre = 0; centre < m; centre++) {
        let distance = 0;
        for (let d = 0; d < 64; d++) distance += (point[d] - y[centre * 64 + d]) ** 2;
        if (distance < least) {
          least = distance;
          best = centre;
        }
      }
      out[i] = best;
    },
    `float point[64];
    for (int d = 0; d < 64; d++) point[d] = x[i * 64 + d];
    int best = 0;
    real least = 1e30;
    for (int centre = 0; centre < m; centre++) {
      real distance = 0;
      for (int d = 0; d < 64; d++) {
        const real difference = real(point[d]) - y[centre * 64 + d];
        distance += difference * difference;
      }
      if (distance < least) { least = distance; best = centre; }
    }
    out[i] = best;`,
  ),
  histogram: loop(
    'a histogram in 256 bins with +=',
    (side) => ({ ...square(side), out: 256 }),
    (i, { x, out }) => {
      out[Math.floor(x[i] * 256)] += 1;
    },
  ),
} satisfies Record<string, Loop>;

export type LoopArguments = Record<'x' | 'y' | 'out', UVec<'float32'>> & Record<'n' | 'm', number>;

export function argumentsFor({ x, y, out, n, m }: Sizes, device: Device): LoopArguments {
  return {
    x: randomFloats(x, device, 1),
    y: randomFloats(y, device, 2),
    out: UVec.zeros('float32', out, { device }),
    n,
    m,
  };
}
