// `map` and `lazy`: known answers, aliasing, graphs and refusals. numpy.test.ts has their random cases.
import { helper, memoryStats, record, setMemoryLimit, struct, Tensor, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { holdInWorker } from '../support/threads.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

const { lazy, map } = ops;
const typed = (result) => [result.dtype, ...contents(result)];

describe.each(allDevices)('on %s', (device) => {
  const floats = (...values: number[]) => UVec.from(Float32Array.from(values), { device });
  const halves = (...values: number[]) => ops.convert(floats(...values), 'float16');

  test('shapes broadcast as in NumPy, and the index counts the places of its own function', () => {
    const [a, b] = [counting(12, device).tensor([4, 1, 3]), counting(5, device).tensor([5, 1])];
    const result = map({ a, b }, ({ a, b }) => 10 * a + b);
    expect([result.shape, result.get(3, 4, 1)]).toEqual([[4, 5, 3], 104]);
    const [x, column] = [counting(3, device), counting(2, device).tensor([2, 1])];
    const inner = lazy({ x }, (_, __, i) => i);
    expect(contents(map({ inner, column }, ({ inner }, _, i) => 10 * i + inner))).toEqual([0, 11, 22, 30, 41, 52]);
    expect(contents(map({ x: ints([], device), one: ints([1]) }, ({ x }) => x))).toEqual([]);
    expect(map({ x: ints([4], device).tensor([]) }, ({ x }) => x + 1).shape).toEqual([]);
  });

  test('the type follows from the inputs and from what the function returns', () => {
    const [x, h] = [ints([1, 3], device), halves(1.5)];
    expect(typed(map({ x }, ({ x }) => x / 2))).toEqual(['float64', 0.5, 1.5]);
    const doubled = map({ h }, ({ h }) => h * 2);
    expect([doubled.dtype, doubled.get(0)]).toEqual(['float16', 3]);
    expect(typed(map({ x }, ({ x }) => x > 2))).toEqual(['uint8', 0, 1]);
    expect(typed(map({ x, k: -2n }, ({ x, k }) => BigInt(x) * k))).toEqual(['int64', -2n, -6n]);
    expect(typed(map({ x, k: 2n ** 63n }, ({ x, k }) => BigInt(x) + k))).toEqual([
      'uint64',
      2n ** 63n + 1n,
      2n ** 63n + 3n,
    ]);
    expect(map({ h, b: ops.convert(h, 'bfloat16') }, ({ h, b }) => h + b).dtype).toBe('float32');
  });

  test('numbers saturate, and bigints wrap', () => {
    const x = ints([1, 3], device);
    expect(contents(map({ x }, ({ x }) => x * 100 - 150, { dtype: 'uint8' }))).toEqual([0, 150]);
    expect(contents(map({ x }, ({ x }) => BigInt(x) * 100n, { dtype: 'int8' }))).toEqual([100, 44]);
    expect(contents(map({ x }, ({ x }) => BigInt(x) << 70n, { dtype: 'float64' }))).toEqual([2 ** 70, 3 * 2 ** 70]);
    expect(contents(map({ x }, ({ x }) => (x > 1 ? 2 ** 63 : NaN), { dtype: 'int64' }))).toEqual([0n, 2n ** 63n - 1n]);
  });

  test('a number that is compared with a single is rounded to one, whatever the other inputs are', () => {
    const inputs = { price: floats(19.98, 19.99, 20), id: ints([1, 1, 1], device), limit: 19.99 };
    const flags = (fn, options?) => contents(map(inputs, fn, { dtype: 'uint8', ...options }));
    expect(flags(({ price, id, limit }) => id === 1 && price < limit)).toEqual([1, 0, 0]);
    expect(flags(({ price, limit }) => limit <= price)).toEqual([0, 1, 1]);
    expect(flags(({ price }) => price === 19.99)).toEqual([0, 1, 0]);
    expect(flags(({ price, limit }) => (price >= limit ? (price < 19.9899999 ? 2 : 1) : 0))).toEqual([0, 1, 1]);
    expect(flags(({ price, limit }) => price >= limit && limit === 19.99)).toEqual([0, 1, 1]);
    expect(flags(({ price }) => Math.abs(price) < 19.99)).toEqual([1, 0, 0]);
    expect(flags(({ price, limit }) => -price > -limit)).toEqual([1, 0, 0]);
    expect(flags(({ price, limit }, _, i) => price < (i > 1 ? 5 : limit / 2 + 9.995))).toEqual([1, 0, 0]);
    expect(flags(({ price, limit }) => price < limit, { precision: 'float64' })).toEqual([1, 1, 0]);
  });

  test('singles are computed in single precision, and a number among the inputs counts as a literal', () => {
    const x = floats(0.1, 2 ** 24);
    expect(contents(map({ x, k: 1 }, ({ x, k }) => x + k - x))).toEqual([1, 0]);
    expect(map({ x, k: 1 }, ({ x, k }) => x + k - x, { precision: 'float64' }).get(1)).toBe(1);
    expect(map({ x, k: 1 }, ({ x, k }) => x + k - x, { dtype: 'float64' }).get(1)).toBe(1);
    expect(contents(map({ x, k: 0.1 }, ({ x, k }) => x === k))).toEqual([1, 0]);
  });

  test('a function may have loops, local arrays and helpers, and is never called for a place that does not exist', () => {
    const STEPS = [3, 1];
    const next = helper(
      (n: number) => (n % 2 === 0 ? n / 2 : STEPS[0] * n + STEPS[1]),
      () => [STEPS],
    );
    const collatz = ({ n }) => {
      const seen = new Int32Array(2);
      for (let value = n; value !== 1; value = next(value)) seen[value % 2]++;
      return seen[0] + seen[1];
    };
    const n = ints(range(1, 70), device);
    const steps = lazy({ n }, collatz, { uses: () => [next] });
    expect(contents(map({ steps }, ({ steps }) => steps))).toEqual(range(1, 70).map((n) => collatz({ n })));
    expect([ops.max(steps).get(0), ops.variance(steps).get(0) > 0]).toEqual([112, true]);
  });

  test('uses is read at every call', () => {
    const x = ints([1], device);
    const scaled = (k: number) => map({ x }, ({ x }) => x * k, { uses: () => [k] }).get(0);
    expect([2, 3, -0, 0, 2].map(scaled)).toEqual([2, 3, -0, 0, 2]);
  });

  describe.each(forms)('in the %s form', (_, call) => {
    test('out may be an input: the same, shifted, transposed or broadcast', async () => {
      const plusOne = ({ x }) => x + 1;
      const v = owned(counting(10_000, device));
      expect(await call(ops, 'map', { x: v }, plusOne, { out: v })).toBe(v);
      await call(ops, 'map', { x: v.view(0, 9999) }, plusOne, { out: v.view(1) });
      expect(contents(v)).toEqual([1, ...range(2, 10_001)]);
      const square = v.tensor([100, 100]);
      await call(ops, 'map', { x: square.transpose() }, plusOne, { out: square });
      expect(contents(v)).toEqual(range(0, 10_000).map((at) => 100 * (at % 100) + Math.floor(at / 100) + 2));
      await call(ops, 'map', { x: v, first: v.view(0, 1) }, ({ x, first }) => x - first, { out: v });
      expect([v.get(0), v.get(9999)]).toEqual([0, 9999]);
    });

    test('the gaps of a strided out keep their values, whatever its shape is', async () => {
      const all = UVec.full('int32', 8, 9, { device });
      await call(ops, 'map', { x: counting(4, device) }, ({ x }) => x, {
        out: all.tensor([2, 2], { strides: [1, 4] }),
      });
      expect(contents(all)).toEqual([0, 2, 9, 9, 1, 3, 9, 9]);
    });
  });

  test.each([
    [70, 67],
    [68, 72],
    [3, 200],
    [200, 3],
    [130, 516],
  ])('a transposed input of [%i, %i] meets a plain one', (height, width) => {
    const [x, y] = [
      [height, width],
      [width, height],
    ].map((shape) => owned(counting(height * width, device)).tensor(shape));
    const out = owned(UVec.full('int32', height * width + 9, -1, { device }));
    map({ x, y: y.transpose() }, ({ x, y }) => x + 3 * y, { out: out.tensor([height, width]) });
    const expected = range(0, height * width).map((at) => at + 3 * ((at % width) * height + Math.floor(at / width)));
    expect(contents(out)).toEqual([...expected, ...Array(9).fill(-1)]);
  });

  test('a lazy reads its inputs when it is used', () => {
    const x = ints([1, 2], device);
    const doubled = lazy({ x }, ({ x }) => 2 * x);
    x.set(0, 10);
    x.append([3]);
    expect(ops.sum(doubled).get(0)).toBe(30);
    x.dispose();
    expect(thrownBy(() => ops.sum(doubled))).toEqual(refusal('DISPOSED'));
  });

  test('a lazy is rounded to 16 bits only if it is asked to be', () => {
    const h = halves(300);
    expect(ops.max(lazy({ h }, ({ h }) => h * h)).get(0)).toBe(90_000);
    expect(ops.sum(lazy({ h }, ({ h }) => h * h, { dtype: 'float16' })).get(0)).toBe(Infinity);
  });

  test('a lazy that is used again and again is computed once', () => {
    let x = lazy({ x: ints([1], device) }, ({ x }) => x);
    for (let step = 0; step < 50; step++) x = lazy({ a: x, b: x }, ({ a, b }) => a + b);
    expect(ops.sum(x).get(0)).toBe(2 ** 50);
  });

  test('the same vector under two names does not decide for two vectors', () => {
    const [x, y] = [ints([5], device), ints([3], device)];
    const difference = (a, b) => map({ a, b }, ({ a, b }) => a - b).get(0);
    expect([difference(x, x), difference(x, y), difference(y, y)]).toEqual([0, 2, 0]);
  });

  test('a graph keeps the numbers of each call, and follows the length of its inputs', () => {
    const x = floats(1, 2);
    const scaled = (k: number) => map({ x, k }, ({ x, k }) => x * k);
    let results = [];
    scaled(7);
    const graph = record(device, () => {
      results = [scaled(2), scaled(3), ops.mean(lazy({ x, k: 5n }, ({ x, k }) => x * Number(k))), ops.softmax(x)];
    });
    scaled(7);
    x.append([3]);
    graph.run({ times: 2 });
    expect(results.slice(0, 3).map(contents)).toEqual([[2, 4, 6], [3, 6, 9], [10]]);
    expect(results[3].get(2)).toBeCloseTo(0.66524);
  });

  test('a call waits for a writer of any input', async () => {
    const [x, y] = [ints([1], device), ints([2], device)];
    const [both, holder] = [lazy({ x, y }, ({ x, y }) => x + y), await holdInWorker(y, 'write')];
    expect(thrownBy(() => ops.sum(both, { timeoutMs: 1 }))).toEqual(refusal('TIMEOUT'));
    const total = ops.sumAsync(both);
    await holder.release();
    expect((await total).get(0)).toBe(3);
  });

  test('a scope keeps what a returned lazy refers to', () => {
    const plusOne = ops.scope(() => lazy({ sorted: ops.sort(ints([2, 1], device)) }, ({ sorted }) => sorted + 1));
    expect(contents(ops.convert(plusOne, 'int32'))).toEqual([2, 3]);
  });
});

test.each(accelerators)('on %s, fused and strided sources take no temporary of their size', (device) => {
  const x = owned(UVec.full('float32', 2 ** 22, 1, { device })).tensor([2048, 2048]);
  const [keys, sums] = [owned(UVec.zeros('int32', 2048, { device })), Tensor.zeros('float32', [4, 2048], { device })];
  const [out, squares] = [Tensor.zeros('float32', x.shape, { device }), lazy({ x: x.transpose() }, ({ x }) => x * x)];
  setMemoryLimit(device, memoryStats(device).usedBytes + 2 ** 22);
  onTestFinished(() => setMemoryLimit(device, Infinity));
  for (const axis of [0, 1, undefined])
    for (const name of ['sum', 'variance', 'argMax']) Reflect.get(ops, name)(squares, { axis }).dispose();
  ops.convert(squares, 'float32', { out });
  ops.softmax(out.transpose(), { out: out.transpose() });
  ops.gather(x.transpose(), keys, { out });
  ops.scatter(sums, keys, squares);
  ops.scatter(sums, keys, squares, { reduce: 'add' });
  expect(sums.get(0, 5)).toBe(2049);
  expect(thrownBy(() => ops.sort(squares, { out }))).toEqual(refusal('OUT_OF_MEMORY'));
});

test.each(['cpu', 'emu:0'] as const)('on %s, a function with console.log runs as itself', (device) => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const noisy = ({ x, k }, _, i) => {
    console.log(i, x);
    return BigInt(x) * k;
  };
  const inner = lazy({ x: ints([5, 6], device), k: 50n }, noisy, { dtype: 'uint8' });
  expect(contents(map({ inner }, ({ inner }) => inner + 0.5))).toEqual([250.5, 44.5]);
  expect(log.mock.calls).toEqual([
    [0, 5],
    [1, 6],
  ]);
});

const x = ints([1, 2, 3, 4]);
const outside = 2;

test.each([
  [/LENGTH.*a has the shape \[4\], but b has the shape \[3\]/, () => map({ a: x, b: x.view(1) }, ({ a }) => a)],
  [/LENGTH.*\[2, 2\], but b has the shape \[4\]/, () => lazy({ a: x.tensor([2, 2]), b: x.tensor([4]) }, ({ a }) => a)],
  [/LENGTH.*shape \[4\], but out has \[3\]/, () => map({ x }, ({ x }) => x, { out: x.view(1) })],
  [/DTYPE.*int32.*float32/, () => map({ x }, ({ x }) => x, { out: x, dtype: 'float32' })],
  [/DTYPE.*the input p must hold numbers/, () => map({ p: UVec.zeros(struct({ a: 'int32' }), 1) }, () => 1)],
  [
    /DTYPE.*not float64. Give the lazy a dtype/,
    () =>
      ops.gather(
        x,
        lazy({ x }, ({ x }) => x - 1),
      ),
  ],
  [/ARGUMENT.*by name/, () => map(x, (x) => x)],
  [/ARGUMENT.*must be an object/, () => map([x], ([x]) => x)],
  [/ARGUMENT.*needs a vector or a tensor/, () => map({ k: 1 }, ({ k }) => k)],
  [/ARGUMENT.*the input y must be.*UVec.from/, () => map({ x, y: [1, 2] }, ({ x }) => x)],
  [/ARGUMENT.*must be a function/, () => map({ x }, 'x + 1')],
  [/ARGUMENT.*precision/, () => map({ x }, ({ x }) => x, { precision: 'float16' })],
  [/ARGUMENT.*not a lazy/, () => map({ x }, ({ x }) => x, { out: lazy({ x }, ({ x }) => x) })],
  [/RANGE.*64 bits/, () => map({ x, k: 2n ** 64n }, ({ x }) => x)],
  [
    /COMPILE.*outside is a variable from outside.*among the inputs.*uses: \(\) => \[outside\]/s,
    () => map({ x }, ({ x }) => x * outside),
  ],
  [/COMPILE.*there is no input y/, () => map({ x }, ({ y }) => y)],
  [/COMPILE.*returns nothing/, () => map({ x }, ({ x }) => void x)],
  [/COMPILE.*an object, where a number is needed/, () => map({ x }, (x) => x)],
  [/COMPILE.*\(\{ x \}\) =>/s, () => map({ x }, (x) => 2 * x)],
  [/COMPILE.*gather/s, () => map({ x }, ({ x }) => x[0])],
  [/a lazy belongs to its thread/, () => structuredClone({ result: lazy({ x }, ({ x }) => x) })],
  [/LIMIT.*256 functions/, () => range(0, 257).reduce((x) => lazy({ x }, ({ x }) => x), x)],
  [/LIMIT.*4096/, () => map(Object.fromEntries(range(0, 300).map((at) => [`v${at}`, ints([at])])), () => 1)],
])('%s refuses %s', (message, attempt) => {
  expect(attempt).toThrow(message);
});
