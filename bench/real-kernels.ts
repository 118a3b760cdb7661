// Jobs from several fields as `each` kernels, each written the obvious way. The GPU's rows and the CPU's survey share them.
import { helper, kernel } from 'uvec';

type Precision = 'float64' | 'float32' | undefined;

const FLOATS = { read: 'float32' } as const;
const INTEGERS = { read: 'int32' } as const;

export const countKeys = kernel({
  name: 'count_keys',
  params: { keys: INTEGERS, out: { write: 'int32' } },
  each(i, { keys, out }) {
    out[keys[i]] += 1;
  },
});

export const sumGroups = kernel({
  name: 'sum_groups',
  params: { keys: INTEGERS, x: FLOATS, out: { write: 'float32' } },
  each(i, { keys, x, out }) {
    out[keys[i]] += x[i];
  },
});

export const softmaxRows = kernel({
  name: 'softmax_rows',
  params: { n: 'int32', x: FLOATS, out: { overwrite: 'float32' } },
  precision: 'float32',
  each(row, { n, x, out }, { parallelFor, parallelMax, parallelSum }) {
    const top = parallelMax(n, (j) => x[row * n + j]);
    const total = parallelSum(n, (j) => Math.exp(x[row * n + j] - top));
    parallelFor(n, (j) => {
      out[row * n + j] = Math.exp(x[row * n + j] - top) / total;
    });
  },
});

export const dotRows = kernel({
  name: 'dot_rows',
  params: { n: 'int32', x: FLOATS, y: FLOATS, out: { overwrite: 'float32' } },
  precision: 'float32',
  each(row, { n, x, y, out }, { parallelSum }) {
    out[row] = parallelSum(n, (j) => x[row * n + j] * y[j]);
  },
});

export const multiplySparse = kernel({
  name: 'multiply_sparse',
  params: { rows: INTEGERS, columns: INTEGERS, values: FLOATS, x: FLOATS, out: { write: 'float32' } },
  each(e, { rows, columns, values, x, out }) {
    out[rows[e]] += values[e] * x[columns[e]];
  },
});

export const TILE = 256;

/** A call is a tile of bodies. Each body is a position and a mass, and gets an acceleration. */
export const attractInTiles = kernel({
  name: 'attract_in_tiles',
  params: { x: FLOATS, out: { overwrite: 'float32' } },
  precision: 'float32',
  uses: () => [TILE],
  each(own, { x, out }, { parallelFor }) {
    const others = new Float32Array(4 * TILE);
    const sums = new Float32Array(3 * TILE);
    for (let start = 0; start < x.length; start += 4 * TILE) {
      parallelFor(4 * TILE, (j) => {
        others[j] = x[start + j];
      });
      parallelFor(TILE, (j) => {
        const body = 4 * (own * TILE + j);
        const [px, py, pz] = [x[body], x[body + 1], x[body + 2]];
        let [ax, ay, az] = [0, 0, 0];
        for (let k = 0; k < TILE; k++) {
          const [dx, dy, dz] = [others[4 * k] - px, others[4 * k + 1] - py, others[4 * k + 2] - pz];
          const inverse = 1 / Math.sqrt(dx * dx + dy * dy + dz * dz + 0.01);
          const pull = others[4 * k + 3] * inverse * inverse * inverse;
          ax += dx * pull;
          ay += dy * pull;
          az += dz * pull;
        }
        sums[3 * j] += ax;
        sums[3 * j + 1] += ay;
        sums[3 * j + 2] += az;
      });
    }
    parallelFor(3 * TILE, (j) => {
      out[own * 3 * TILE + j] = sums[j];
    });
  },
});

/** The Goldilocks prime. */
export const P = 0xffffffff00000001n;

const multiply = helper(
  (a: bigint, b: bigint) => (a * b) % P,
  () => [P],
);

export const power = helper(
  (base: bigint, exponent: bigint) => {
    let result = 1n;
    for (let square = base, left = exponent; left > 0n; left >>= 1n) {
      if (left & 1n) result = multiply(result, square);
      square = multiply(square, square);
    }
    return result;
  },
  () => [multiply],
);

/** One stage of a number-theoretic transform, in place. A call is a butterfly. */
export const transformStage = kernel({
  name: 'transform_stage',
  params: { out: { write: 'uint64' }, roots: { read: 'uint64' }, half: 'int32' },
  uses: () => [P, multiply],
  each(i, { out, roots, half }) {
    const j = i & (half - 1);
    const at = 2 * i - j;
    const u = out[at];
    const v = multiply(out[at + half], roots[half + j]);
    out[at] = (u + v) % P;
    out[at + half] = (u + P - v) % P;
  },
});

export const BATCH = 16;

/** Montgomery's trick: a call inverts the product of its elements, and takes that apart again. */
export const invertBatches = kernel({
  name: 'invert_batches',
  params: { x: { read: 'uint64' }, out: { overwrite: 'uint64' }, calls: 'int32' },
  uses: () => [BATCH, P, multiply, power],
  each(i, { x, out, calls }) {
    const before = new BigUint64Array(BATCH);
    let product = 1n;
    for (let k = 0; k < BATCH; k++) {
      before[k] = product;
      product = multiply(product, x[k * calls + i]);
    }
    let inverse = power(product, P - 2n);
    for (let k = BATCH - 1; k >= 0; k--) {
      out[k * calls + i] = multiply(inverse, before[k]);
      inverse = multiply(inverse, x[k * calls + i]);
    }
  },
});

/** It adds up the payoffs of a European call. */
export const priceOption = (precision: Precision) =>
  kernel({
    name: 'price_option',
    params: { spot: 'float32', strike: 'float32', drift: 'float32', spread: 'float32', out: { write: 'float64' } },
    precision,
    each(i, { spot, strike, drift, spread, out }, { normal }) {
      out[0] += Math.max(spot * Math.exp(drift + spread * normal(42, i)) - strike, 0);
    },
  });

/** A year at 5 %, with a volatility of 20 %. The mean payoff is 10.986. */
export const OPTION = { spot: 100, strike: 100, drift: 0.03, spread: 0.2 } as const;
