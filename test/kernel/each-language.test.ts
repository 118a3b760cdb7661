// Known answers for the language of `each`. The random programs are in test/compiler/programs.test.ts.
import { array, struct } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { type Runner, runWith } from '../support/each.js';

const runners: Runner[] = [...allDevices, 'the PTX interpreter'];
const DOUBLES = { x: { read: 'float64' }, y: { write: 'float64' } } as const;

describe.each(runners)('on %s', (runner) => {
  /** Operands come from `x`, so that nothing is folded. */
  const evaluate = (expression: string, ...x: number[]) =>
    runWith(
      runner,
      DOUBLES,
      `const a = x[0], b = x[1], c = x[2]; y[0] = ${expression};`,
      { x: Float64Array.from(x), y: new Float64Array(1) },
      1,
    ).y[0];

  test.each([
    ['a % b', [-7, 3], -1],
    ['(a | 0) % (b | 0)', [-6, 3], -0],
    ['(a | 0) % (b | 0)', [-(2 ** 31), -1], -0],
    ['(a | 0) / (b | 0)', [7, 2], 3.5],
    ['(a | 0) * (b | 0)', [0, -5], -0],
    ['(a | 0) * (b | 0)', [2 ** 31 - 1, 2 ** 31 - 1], 4611686014132420600],
    ['a << b', [1, 31], -2147483648],
    ['a << b', [1, 33], 2],
    ['a >>> b', [-1, 0], 4294967295],
    ['a | 0', [2 ** 70 + 2 ** 20], 2 ** 20],
    ['(a | 0) + 1', [2147483647], 2147483648],
    ['Math.round(a)', [-0.5], -0],
    ['Math.round(a)', [0.49999999999999994], 0],
    ['Math.max(a, b)', [NaN, 1], NaN],
    ['Math.min(a, b)', [0, -0], -0],
    ['Math.max(a, b)', [-0, 0], 0],
    ['a * b + c', [1 + 2 ** -30, 1 - 2 ** -30, -1], 0],
    ['a ** b', [10, 15], 1e15],
    ['a ** b', [-1, Infinity], NaN],
    ['a ** b', [1, NaN], NaN],
    ['Math.hypot(a, b, c)', [NaN, 1, -Infinity], Infinity],
    ['a === undefined && a == null && a !== null && !Number.isNaN(a)', [], 1],
    ['(a ?? 5) + (b ?? 7)', [NaN], NaN],
    ['(a < b) === 1 || (a < b) != 1', [1, 2], 0],
    ['helpers.toFloat16(a)', [65519.99], 0x7bff],
    ['helpers.toFloat16(a)', [65520], 0x7c00],
    ['helpers.toFloat16(a)', [1 + 2 ** -11 + 2 ** -40], 0x3c01],
    ['helpers.toBfloat16(a)', [1 + 2 ** -8 + 2 ** -40], 0x3f81],
    ['helpers.fromFloat16(a) + helpers.fromBfloat16(b)', [0x3e00, 0xc000], -0.5],
  ])('%s of %j is %d', (expression, x, expected) => {
    expect(evaluate(expression, ...x)).toBe(expected);
  });

  test('stores convert as typed arrays do', () => {
    const args = { x: Float64Array.of(300.7, -1, NaN), y: new Uint8Array(3) };
    expect(runWith(runner, { ...DOUBLES, y: { write: 'uint8' } }, 'y[i] = x[i];', args, 3).y).toEqual([44, 255, 0]);
  });

  test('out of bounds, a read gives undefined and a store does nothing', () => {
    const body = `y[y.length] = y[-1] = y[0.5] = y[x[9]] = y[true] = 9;
      const missing = x[-1] === undefined && x[0.5] === undefined && y[x[9]] === undefined && y[true] === undefined;
      y[i] = missing ? x[i + 1] : 8;`;
    expect(runWith(runner, DOUBLES, body, { x: Float64Array.of(1, 2), y: new Float64Array(2) }, 2).y).toEqual([2, NaN]);
  });

  test('structs and arrays are read from the arguments', () => {
    const Ball = struct({ flag: 'uint8', radius: 'bfloat16', centre: array('float32', 3) });
    const balls = [0, 1].map((k) => ({ flag: k, radius: 1.5, centre: [10, 20, 30 + k] }));
    const body = 'const { centre, radius } = balls[1]; y[i] = centre[i] + radius * balls[1].flag * balls.length;';
    const { y } = runWith(runner, { balls: array(Ball, 2), y: DOUBLES.y }, body, { balls, y: new Float64Array(4) }, 4);
    expect(y).toEqual([13, 23, 34, NaN]);
  });

  test('vectors can be swapped, and a local array is new in each round', () => {
    const body = `let from = x, to = y;
      for (let k = 0; k < 3; k++) {
        const t = new Uint8ClampedArray(100);
        t[99] += 2.5;
        to[i] = from[i] + t[99];
        const spare = from; from = to; to = spare;
      }`;
    const args = { x: Float64Array.of(1), y: Float64Array.of(0) };
    expect(runWith(runner, { ...DOUBLES, x: DOUBLES.y }, body, args, 1)).toEqual({ x: [5], y: [7] });
  });

  test("with precision 'float32', whole numbers stay exact and floats stay near", () => {
    const body = 'y[0] = (2 ** 30 + i) * 3 + 1; y[1] = Math.exp(x[0] * 0.1) / 3 + x[0] % 0.75;';
    const args = { x: Float32Array.of(7), y: new Float64Array(2) };
    const { y } = runWith(runner, { ...DOUBLES, x: { read: 'float32' } }, body, args, 1, { precision: 'float32' });
    expect(y).toEqual([3 * 2 ** 30 + 1, expect.closeTo(Math.exp(0.7) / 3 + 0.25, 5)]);
  });

  test('Atomics out of bounds does nothing and gives 0', () => {
    const body = 'y[0] = Atomics.add(y, 2, 1) + Atomics.or(y, -1, 1) + Atomics.exchange(y, 2 ** 32, 1);';
    expect(runWith(runner, { y: { write: 'int32' } }, body, { y: Int32Array.of(5, 6) }, 1).y).toEqual([0, 6]);
  });

  const SINGLE = { precision: 'float32' };
  const { fround } = Math;

  test.each([
    // Nothing here is a single, a small integer or a float64 element.
    ['u[0] * 2 ** -32 < 1', 1],
    ['(9007199254740991 / 2147483648) | 0', 4194303],
    ['(i + 1) * 0.1', 0.1],
    ['Math.floor(f[0]) * 2 ** 25 + 1', 3 * 2 ** 25 + 1],
    ['(b[0] * 65536 * 200 + 1) / 1 | 0', 200 * 65536 * 200 + 1 - 2 ** 32],
    ['u[0] % 2 ** (b[0] - 196)', 15],
    ['b[u[0] + b[0] / 2 - 4294967395]', 200],
    ['f[0] * d[0]', 3.5 * 0.1],
    ['f[0] * (d[0] + 1) * 0.1', 3.5 * 1.1 * 0.1],
    ['f[0] * 0.1', fround(3.5 * fround(0.1))],
    ['f[0] + u[0]', 2 ** 32],
    ['Math.fround(d[0]) / 3', fround(fround(0.1) / 3)],
    ['b[0] * 0.7', fround(200 * fround(0.7))],
    ['b[0] / 255', fround(200 / 255)],
    ['f[1] * f[1] - 1', 2 ** -11 + 2 ** -24],
    ['f[2] === 0.1 && f[2] <= 0.1', 1],
  ])("under precision 'float32', %s is %d", (expression, expected) => {
    const args = {
      f: Float32Array.of(3.5, 1 + 2 ** -12, 0.1),
      d: Float64Array.of(0.1),
      u: Uint32Array.of(2 ** 32 - 1),
      b: Uint8Array.of(200),
    };
    const params = {
      f: { read: 'float32' },
      d: DOUBLES.x,
      u: { read: 'uint32' },
      b: { read: 'uint8' },
      y: DOUBLES.y,
    } as const;
    expect(runWith(runner, params, `y[0] = ${expression};`, { ...args, y: new Float64Array(1) }, 1, SINGLE).y).toEqual([
      expected,
    ]);
  });

  if (runner !== 'the PTX interpreter')
    test("under precision 'float32', a local Float64Array adds in doubles", () => {
      const body =
        'const sum = new Float64Array(1), one = x[0]; for (let k = 0; k < 2 ** 25; k++) sum[0] += one; y[0] = sum[0];';
      const args = { x: Float32Array.of(1), y: new Float64Array(1) };
      expect(runWith(runner, { ...DOUBLES, x: { read: 'float32' } }, body, args, 1, SINGLE).y).toEqual([2 ** 25]);
    });

  test('an argument may be negative, 0 or large in one launch, and ordinary in the next', () => {
    const params = { ...DOUBLES, n: 'int32' } as const;
    const run = (n: number) =>
      runWith(runner, params, 'y[i] = i * n + (i % n);', { x: new Float64Array(0), y: new Float64Array(3), n }, 3).y;
    expect([2, -2, 0, 2 ** 30].map(run)).toEqual([
      [0, 3, 4],
      [0, -1, -4],
      [NaN, NaN, NaN],
      [0, 2 ** 30 + 1, 2 ** 31 + 2],
    ]);
  });
});
