// Known answers of the statistics and of the operations on groups. numpy.test.ts has their random cases.
import { record, struct, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { randomSource } from '../support/random.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  const floats = (...values: number[]) => UVec.from(Float32Array.from(values), { device });
  const doubles = (values: ArrayLike<number>) => owned(UVec.from(Float64Array.from(values), { device }));

  test('a large offset does not spoil a variance', () => {
    expect(contents(ops.variance(doubles([4, 7, 13, 16].map((x) => 1e9 + x)), { ddof: 1 }))).toEqual([30]);
    const times = UVec.from(
      BigInt64Array.from([4n, 7n, 13n, 16n], (x) => 2n ** 62n + x),
      { device },
    );
    expect(contents(ops.variance(times, { ddof: 1 }))).toEqual([30]);
    const many = doubles(Float64Array.from({ length: 2 ** 20 }, (_, at) => 1e15 + (at % 2)));
    expect(ops.variance(many).get(0)).toBeCloseTo(0.25, 12);
  });

  test('reductions of nothing, and of too little', () => {
    const none = floats().tensor([0, 2]);
    expect([ops.sum, ops.mean, ops.variance].map((op) => contents(op(none, { axis: 0 })))).toEqual([
      [0, 0],
      [NaN, NaN],
      [NaN, NaN],
    ]);
    expect([ops.max(none, { axis: 1 }).shape, ops.softmax(none).shape]).toEqual([[0], [0, 2]]);
    expect(contents(ops.variance(floats(1), { ddof: 1 }))).toEqual([NaN]);
  });

  test('axes may be a list, and may be kept', () => {
    const x = counting(24, device).tensor([2, 3, 4]);
    const kept = ops.sum(x, { axis: [-1, 0], keepDims: true });
    expect([kept.shape, contents(kept)]).toEqual([
      [1, 3, 1],
      [60n, 92n, 124n],
    ]);
    expect([ops.mean(x, { keepDims: true }).shape, ops.max(x, { axis: [] }).shape]).toEqual([
      [1, 1, 1],
      [2, 3, 4],
    ]);
    expect(contents(ops.argMin(x.slice(2, 3, -1, -1), { axis: [1, 2] }))).toEqual([3, 3]);
  });

  test('ties go to the lowest index in row-major order, however the elements lie', () => {
    const v = owned(UVec.full('float32', 300 * 400, -1, { device }));
    const x = v.tensor([400, 300]).transpose();
    v.set(5 * 300 + 200, 0);
    v.set(350 * 300 + 7, -0);
    expect([ops.argMax(x).get(0), ops.max(x).get(0), ops.max(v).get(0)]).toEqual([7 * 400 + 350, -0, 0]);
  });

  test('softmax and normalize neither overflow nor underflow', () => {
    expect(contents(ops.softmax(floats(1000, 1000, -Infinity)))).toEqual([0.5, 0.5, 0]);
    const masked = owned(UVec.full('float32', 2 ** 18, -Infinity, { device }));
    masked.view(2 ** 18 - 2).fill(-1000);
    expect(contents(ops.softmax(masked).view(2 ** 18 - 3))).toEqual([0, 0.5, 0.5]);
    const rows = floats(0, 0, 3e38, 0, 0, 1e-45).tensor([3, 2]);
    expect(contents(ops.normalize(rows))).toEqual([0, 0, 1, 0, 0, 1]);
    for (const scale of [2 ** 1000, 2 ** -1070])
      expect(contents(ops.normalize(doubles([3 * scale, 4 * scale])))).toEqual([0.6, 0.8]);
    const long = doubles(Float64Array.from({ length: 2 ** 18 }, (_, at) => (at < 2 ** 18 - 4 ? 1e-300 : 1e300)));
    expect(ops.normalize(long).get(2 ** 18 - 1)).toBeCloseTo(0.5, 14);
  });

  test.each([4, 100_000])('scatter combines 16-bit floats in 32 bits, in a target of %i rows', (rows) => {
    const table = owned(ops.convert(owned(UVec.full('float32', 2 * rows, 4, { device })), 'float16')).tensor([rows, 2]);
    const keys = ints([1, -1, ...range(0, 4092).map(() => 3), 1, rows], device).tensor([64, 64]);
    const firstRows = () => contents(ops.convert(table.slice(0, 0, 4), 'float32'));
    expect(() => ops.scatter(table, keys, 1, { reduce: 'add' })).toThrow(refusal('RANGE'));
    expect(firstRows()).toEqual([4, 4, 4, 4, 4, 4, 4, 4]);
    ops.scatter(table, keys, 1, { reduce: 'add', outOfRange: 'skip' });
    expect(firstRows()).toEqual([4, 4, 6, 6, 4, 4, 4096, 4096]);
    ops.scatter(table, ints([3, 2, 3]), ops.convert(floats(9, 7, 1, 8, 5, 8), 'float16'), { reduce: 'min' });
    expect(firstRows()).toEqual([4, 4, 6, 6, 1, 4, 5, 7]);
  });

  describe.each(forms)('in the %s form', (_, call) => {
    test('scatter adds, keeps extremes and counts', async () => {
      const [sums, keys] = [doubles([0, 0, 0]), ints([0, 1, 2], device)];
      await call(ops, 'scatter', sums, keys, doubles([1e17, 1, 2]), { reduce: 'add' });
      expect(contents(sums)).toEqual([1e17, 1, 2]);
      await call(ops, 'scatter', sums, ints([0, 1, 1, 2]), doubles([5, NaN, 0, 3]), { reduce: 'min' });
      expect(contents(sums)).toEqual([5, NaN, 2]);
      const counts = ints([10, 10, 10], device);
      await call(ops, 'scatter', counts, ints([2, 0, 2]), 1, { reduce: 'add' });
      await expect(call(ops, 'scatter', counts, ints([0, 3]), 1, { reduce: 'add' })).rejects.toEqual(refusal('RANGE'));
      await call(ops, 'scatter', counts, ints([-1, 1, 3]), 1, { reduce: 'add', outOfRange: 'skip' });
      expect(contents(counts)).toEqual([11, 11, 12]);
    });

    test('unique has NaNs as one, and frees all its parts', async () => {
      const found = await call(ops, 'unique', floats(2, NaN, -1, 2, NaN, 0).tensor([2, 3]), { inverse: true });
      expect(Object.values(found).map(contents)).toEqual([
        [-1, 0, 2, NaN],
        [1, 1, 2, 2],
        [2, 3, 0, 2, 3, 1],
      ]);
      expect([found.inverse.shape, found.values.validOn().includes(device)]).toEqual([[2, 3], true]);
      found[Symbol.dispose]();
      expect([found.values.disposed, found.counts.disposed, found.inverse.vector.disposed]).toEqual([true, true, true]);
    });
  });

  test('sums in 16 bits go on growing', () => {
    const counts = UVec.zeros('float16', 2, { device });
    ops.scatter(counts, owned(UVec.zeros('uint8', 10_000, { device })), 1, { reduce: 'add' });
    expect([counts.get(0), counts.get(1)]).toEqual([10_000, 0]);
  });

  test.each([8, 100_000, 6_000_000])('no update of %i groups is lost', (groups) => {
    const [places, counts] = [
      owned(UVec.zeros('int8', 12_000_000, { device })),
      owned(UVec.zeros('int32', groups, { device })),
    ];
    const keys = ops.lazy({ places, groups }, ({ groups }, _, i) => (i * 7) % groups, { dtype: 'int32' });
    ops.scatter(counts, keys, 1, { reduce: 'add' });
    expect([ops.min(counts).get(0), ops.max(counts).get(0)]).toEqual([12_000_000 / groups, 12_000_000 / groups]);
  });

  test.each([20, 2 ** 24])('the last of many values wins in a target of %i', (length) => {
    const [target, x] = [owned(UVec.zeros('int32', length, { device })), owned(counting(200_000, device))];
    ops.scatter(
      target,
      ops.lazy({ x }, ({ x }) => x % 10, { dtype: 'int32' }),
      x,
    );
    expect(contents(target.view(0, 11))).toEqual([...range(199_990, 200_000), 0]);
  });

  test.each([
    ['int8', (at) => (at * 7) % 256],
    ['int32', (at) => -5 + (at % 1000)],
    ['int32', (at) => at >> 3],
    ['int32', (at) => (at === 200_000 ? 2 ** 31 - 1 : -(2 ** 31) + (at % 3))],
    ['uint32', (at) => 2 ** 32 - 1 - (at % 5)],
    ['int64', (at) => -(2n ** 63n) + BigInt(at % 9)],
    ['uint64', (at) => 2n ** 64n - 1n - BigInt(at % 9)],
  ])('unique counts many %s: %s', (dtype, valueAt) => {
    const x = owned(UVec.zeros(dtype, 2 ** 18));
    x.write((xs) => xs.forEach((_, at) => void Reflect.set(xs, at, valueAt(at))));
    const expected = new Map();
    for (const value of x.toTypedArray().sort()) expected.set(value, (expected.get(value) ?? 0) + 1);
    const { values, counts } = owned(ops.unique(x, { device }));
    expect([values, counts].map(contents)).toEqual([[...expected.keys()], [...expected.values()]]);
  });

  test.each([
    ['even', (u) => u],
    ['skewed', (u) => Math.exp(60 * u)],
    ['equal', () => 1],
    ['endless', (u) => (u < 0.01 ? -Infinity : u > 0.99 ? NaN : Math.floor(u * 100))],
  ])('searchSorted finds many values among %s ones', (_, spread) => {
    const random = randomSource(3);
    const [sorted, values] = [0, 1].map(() => Float32Array.from({ length: 80_000 }, () => spread(random())));
    values.set([NaN, Infinity, -Infinity, -1, 1e30]);
    const [a, b] = [sorted.sort(), values].map((each) => owned(UVec.from(each, { device })));
    for (const side of ['left', 'right'] as const) {
      // So few values are found by bisection alone.
      const inParts = range(0, 4).flatMap((part) =>
        contents(ops.searchSorted(a, b.view(20_000 * part, 20_000 * (part + 1)), { side })),
      );
      expect(contents(ops.searchSorted(a, b, { side }))).toEqual(inParts);
    }
  });

  test('all but unique can be recorded', () => {
    const [x, keys, sums] = [floats(3, 4), ints([1, 1], device), floats(0, 0)];
    let places = keys;
    const graph = record(device, () => {
      ops.scatter(sums, keys, ops.normalize(x), { reduce: 'max', outOfRange: 'skip' });
      places = ops.searchSorted(x, ops.variance(x));
    });
    x.copyFrom(Float32Array.of(0, 1));
    graph.run();
    expect([sums, places].map(contents)).toEqual([[0, 1], [1]]);
    expect(thrownBy(() => record(device, () => ops.unique(x)))).toEqual(refusal('ARGUMENT'));
  });
});

const [v, matrix] = [ints([0, 1]), ints([0, 1]).tensor([1, 2])];

test.each([
  ['ARGUMENT', () => ops.sum(matrix, { axis: [1, -1] })],
  ['ARGUMENT', () => ops.sum(v, { keepDims: 1 })],
  ['ARGUMENT', () => ops.variance(v, { ddof: -1 })],
  ['ARGUMENT', () => ops.scatter(v, v, 1, { reduce: 'sum' })],
  ['ARGUMENT', () => ops.searchSorted(v, v, { side: 'middle' })],
  ['ARGUMENT', () => ops.unique(v, { inverse: 'yes' })],
  ['DTYPE', () => ops.softmax(v)],
  ['DTYPE', () => ops.scatter(v, v, 0.5)],
  ['DTYPE', () => ops.scatter(UVec.zeros(struct({ a: 'int32' }), 2), v, 1, { reduce: 'add' })],
  ['LENGTH', () => ops.searchSorted(matrix, v)],
  ['RANGE', () => ops.mean(matrix, { axis: [0, 2] })],
])('%s refuses %s', (code, attempt) => {
  expect(thrownBy(attempt)).toEqual(refusal(code));
});
