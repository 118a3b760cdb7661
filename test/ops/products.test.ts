// `matmul` and `nearest`: random cases against NumPy, known answers, and refusals.
import { memoryStats, record, setMemoryLimit, synchronize, Tensor, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { convert, lazy, map, matmul, nearest } from 'uvec/ops';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms } from '../support/expect.js';
import { PRODUCT_TYPES, ProductCases } from '../support/product-cases.js';
import { runs, seed } from '../support/sequences.js';
import { contents, owned, range } from '../support/vectors.js';
import { compareProducts } from './compare-products.js';

describe.each(PRODUCT_TYPES)('of %s', { timeout: 120_000 * runs }, (dtype) => {
  test('matmul agrees with NumPy', () => {
    const source = new ProductCases(10 * seed + PRODUCT_TYPES.indexOf(dtype));
    const unusual = [
      [1, 1, 30_000],
      [3, 20, 20_001],
      [1001, 1, 70],
      [1, 1001, 70],
      [7, 70, 4500],
    ];
    compareProducts(
      [...range(0, 10 * runs).map(() => source.matmul(dtype)), ...unusual.map((sizes) => source.matmul(dtype, sizes))],
      allDevices,
    );
  });

  test('nearest agrees with NumPy', () => {
    const source = new ProductCases(10 * seed + PRODUCT_TYPES.indexOf(dtype));
    const unusual = [
      [2, 70_000, 8],
      [600, 40, 24],
      [5, 30, 4500],
    ];
    compareProducts(
      [
        ...range(0, 10 * runs).map(() => source.nearest(dtype)),
        ...unusual.map((sizes) => source.nearest(dtype, sizes)),
      ],
      allDevices,
    );
  });
});

describe.each(allDevices)('on %s', { timeout: 60_000 }, (device) => {
  const matrix = (rows, dtype = 'float32') => Tensor.from(rows, { dtype, device });
  const floats = (...values: number[]) => UVec.from(Float32Array.from(values), { device });
  const noise = (shape, offset = 0, seed = 1) =>
    owned(
      map(
        { like: owned(Tensor.zeros('float32', shape, { device })), offset, seed },
        ({ offset, seed }, { random }, i) => offset + random(seed, i),
      ),
    );

  describe.each(forms)('in the %s form', (_, call) => {
    test('vectors give vectors', async () => {
      const product = await call(ops, 'matmul', floats(1, 2), floats(3, 4));
      const { scores, indices } = await call(ops, 'nearest', floats(1, 1), floats(5, 5, 0, 1, 1, 0, 9), 3);
      expect([product, scores, indices].map((each) => [each instanceof UVec, contents(each)])).toEqual([
        [true, [11]],
        [true, [1, 1, 32]],
        [true, [1, 2, 0]],
      ]);
    });
  });

  test('out may be strided, and may be an operand', () => {
    const x = matrix([
      [1, 2],
      [3, 4],
    ]);
    expect(matmul(x, x, { out: x.transpose(), bias: floats(10, 20) }).toTypedArray()).toEqual(
      Float32Array.of(17, 30, 25, 42),
    );
    const out = {
      scores: matrix([
        [0, 0],
        [0, 0],
      ]).transpose(),
    };
    expect(contents(nearest(x, x, 2, { out }).scores)).toEqual([0, 458, 0, 458]);
  });

  test('singles keep all their bits, 16-bit floats add up in singles, and bytes exactly', () => {
    const x = Tensor.full('float32', [130, 64], 1 + 2 ** -20, { device });
    expect(
      matmul(
        x,
        map({ like: Tensor.zeros('float32', [64, 64]) }, (_, __, i) => i % 65 === 0, { dtype: 'float32' }),
      ).get(129, 63),
    ).toBe(1 + 2 ** -20);
    const ones = convert(UVec.full('uint8', 8192, 1, { device }), 'float16');
    expect(matmul(ones, ones, { dtype: 'float32' }).get(0)).toBe(8192);
    const bytes = UVec.full('uint8', 33_025, 255, { device });
    expect(matmul(bytes, bytes).get(0)).toBe(33_025 * 255 ** 2);
    const bias = UVec.full('int64', 1, 2n ** 60n);
    expect(matmul(bytes.view(0, 1), bytes.view(0, 1), { bias, dtype: 'int64' }).get(0)).toBe(2n ** 60n + 255n ** 2n);
  });

  test.each([3, 40])('points of %i elements far from the origin have their true neighbours', (width) => {
    const [points, queries] = [noise([5000, width], 10_000), noise([20, width], 10_000, 2)];
    const distances = lazy({ q: queries.reshape([20, 1, width]), points }, ({ q, points }) => (q - points) ** 2, {
      dtype: 'float64',
    });
    const best = ops.topK(convert(ops.sum(distances, { axis: 2 }), 'float32'), 5, { axis: 1, largest: false });
    expect(Object.values(nearest(queries, points, 5)).map(contents)).toEqual(Object.values(best).map(contents));
  });

  test.each([1e-30, 1e30])('rows of the size %d have their cosines', (size) => {
    const rows = matrix(range(0, 300).map((row) => (row === 200 ? [3 * size, 4 * size] : [row % 2, 0])));
    const { scores, indices } = nearest(floats(3, 4), rows, 2, { metric: 'cosine' });
    expect([contents(scores), contents(indices)]).toEqual([
      [1, Math.fround(0.6)],
      [200, 1],
    ]);
  });

  test.each([1e-320, 1e-170, 1e160, 1e307])(
    'doubles of the size %d have their cosines, as rows and as queries',
    (size) => {
      const rows = matrix(
        [
          [0, 0],
          [1, 0],
          [3 * size, 4 * size],
          [-3, -4],
        ],
        'float64',
      );
      const { scores, indices } = nearest(
        matrix(
          [
            [3, 4],
            [3 * size, 4 * size],
          ],
          'float64',
        ),
        rows,
        4,
        { metric: 'cosine' },
      );
      expect(contents(indices)).toEqual([2, 1, 0, 3, 2, 1, 0, 3]);
      expect(contents(scores)).toEqual([1, 0.6, 0, -1, 1, 0.6, 0, -1].map((score) => expect.closeTo(score, 12)));
      expect(Math.max(...contents(scores).map(Math.abs))).toBeLessThanOrEqual(1);
    },
  );

  test('NaNs come last, and then what is missing', () => {
    const [rows, mask] = [floats(NaN, 1, Infinity, 2, 3), UVec.from(Uint8Array.of(1, 1, 1, 0))];
    const found = (metric) => Object.values(nearest(floats(1), rows, 4, { mask, metric })).map(contents);
    expect(found('l2')).toEqual([
      [0, Infinity, NaN, Infinity],
      [1, 2, 0, 2 ** 32 - 1],
    ]);
    expect(found('dot')).toEqual([
      [Infinity, 1, NaN, -Infinity],
      [2, 1, 0, 2 ** 32 - 1],
    ]);
    expect(contents(nearest(floats(1), floats(), 1, { mask, indexType: 'uint64' }).indices)).toEqual([2n ** 64n - 1n]);
  });

  test.each([0, 1, 997, 2])('a mask that keeps every %ith of many rows gives what those alone give', (every) => {
    const [rows, queries, like] = [noise([150_000, 24]), noise([140, 24]), UVec.zeros('uint8', 150_000, { device })];
    const mask = lazy({ like, every }, ({ every }, _, i) => i % every === 0);
    ops.scope(() => {
      for (const asked of [queries, queries.slice(0, 0, 2)]) {
        const [found, kept] = [nearest(asked, rows, 5, { mask }), ops.nonzero(mask)];
        if (every === 0) expect(new Set(contents(found.indices))).toEqual(new Set([2 ** 32 - 1]));
        if (every === 0) continue;
        const alone = nearest(asked, ops.gather(rows, kept), 5);
        expect([found.scores, found.indices].map(contents)).toEqual(
          [alone.scores, ops.gather(kept, alone.indices)].map(contents),
        );
      }
    });
  });

  test('a graph follows rows that are appended, and gives the same bits in every run', () => {
    const [rows, queries, weights] = [floats(5, 5), matrix([[0, 0]]), noise([3000, 70])];
    let [found, product] = [];
    const graph = record(device, () => {
      found = nearest(queries, rows, 1);
      product = matmul(weights.transpose(), weights);
    });
    graph.run();
    const first = product.toTypedArray();
    rows.append([...range(0, 2000).map(() => 9), 1, 1, 0]);
    graph.run();
    expect([contents(found.indices), product.toTypedArray()]).toEqual([[1001], first]);
  });
});

describe.each(accelerators)('on %s', { timeout: 60_000 }, (device) => {
  test('temporary memory does not grow with queries times rows', () => {
    const rows = map({ like: Tensor.zeros('float32', [2 ** 15, 4], { device }) }, (_, { random }, i) => random(1, i));
    const queries = rows.reshape([2, -1, 4]);
    synchronize(device);
    setMemoryLimit(device, memoryStats(device).usedBytes + 40 * 2 ** 20, { collect: false });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    expect(contents(owned(nearest(queries, rows, 1)).indices)).toEqual(range(0, 2 ** 15));
  });
});

const zeros = (shape, dtype = 'float32') => Tensor.zeros(dtype, shape);

test.each([
  [/LENGTH.*\[2, 3\] and \[2, 3\].*inner sizes are 3 and 2/, () => matmul(zeros([2, 3]), zeros([2, 3]))],
  [/LENGTH.*\[2, 1, 1\] and \[3, 1, 1\].*broadcast/, () => matmul(zeros([2, 1, 1]), zeros([3, 1, 1]))],
  [/LENGTH.*needs an axis/, () => matmul(zeros([]), zeros([1]))],
  [/LENGTH.*bias has the shape \[3\].*\[3, 2\]/, () => matmul(zeros([3, 1]), zeros([1, 2]), { bias: zeros([3]) })],
  [/DTYPE.*(float16.*float32|float32.*float16)/, () => matmul(zeros([1]), zeros([1], 'float16'))],
  [/DTYPE.*not int32/, () => matmul(zeros([1], 'int32'), zeros([1], 'int32'))],
  [/LIMIT: uint8.*33025 terms here, not 33026/, () => matmul(zeros([33_026], 'uint8'), zeros([33_026], 'uint8'))],
  [/LIMIT: int8.*33025 terms here, not 33026/, () => nearest(zeros([33_026], 'int8'), zeros([33_026], 'int8'), 1)],
  [/LENGTH.*\[2, 3\] and \[5, 4\]/, () => nearest(zeros([2, 3]), zeros([5, 4]), 1)],
  [/LENGTH.*mask must have one axis/, () => nearest(zeros([3]), zeros([5, 3]), 1, { mask: zeros([5, 1]) })],
  [/RANGE.*k is 6.*5 rows/, () => nearest(zeros([3]), zeros([5, 3]), 6)],
  [/ARGUMENT.*metric/, () => nearest(zeros([3]), zeros([5, 3]), 1, { metric: 'euclidean' })],
  [/ARGUMENT.*\{ scores, indices \}/, () => nearest(zeros([3]), zeros([5, 3]), 1, { out: zeros([1]) })],
])('%s refuses %s', (message, attempt) => {
  expect(attempt).toThrow(message);
});
