// Known answers for the language of `each`. The random programs are in test/compiler/emit.test.ts.
import { array, struct } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices, gpus } from '../support/devices.js';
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

  test('Atomics out of bounds throws where the function itself runs, and else gives 0', () => {
    const run = () =>
      runWith(
        runner,
        { y: { write: 'int32' } },
        'y[0] = Atomics.add(y, 2, 1) + Atomics.or(y, -1, 1);',
        { y: Int32Array.of(5, 6) },
        1,
      );
    if (runner === 'cpu' || runner === 'emu:0') expect(run).toThrow(RangeError);
    else expect(run().y).toEqual([0, 6]);
  });
});

const ONE = 'acos acosh asin asinh atan atanh cbrt cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh'.split(
  ' ',
);
const EDGES = [
  0,
  1,
  2,
  0.5,
  3,
  10,
  1e-300,
  5e-324,
  709.7,
  710.4,
  745,
  1e22,
  1.7e308,
  Math.PI,
  Math.PI / 2,
  Infinity,
  NaN,
];

function ulpsApart(a: number, b: number): number {
  if (Object.is(a, b)) return 0;
  if (Number.isNaN(a) || Number.isNaN(b)) return Infinity;
  const [first, second] = new BigInt64Array(Float64Array.of(a, b).buffer);
  return Math.abs(Number(first - second));
}

describe.each([...gpus, 'the PTX interpreter' as const])('on %s', (runner) => {
  const count = runner === 'the PTX interpreter' ? 50 : 100_000;
  const signed = EDGES.flatMap((edge) => [edge, -edge]);
  const spread = (k: number) => Math.sin(k * 12.9898) * 10 ** ((k % 7) * (k % 11 === 0 ? 9 : 1) - 3);
  const a = Float64Array.from([
    ...signed.flatMap((edge) => signed.map(() => edge)),
    ...Array.from({ length: count }, (_, k) => spread(k)),
  ]);
  const b = a.map((_, k) => (k < signed.length ** 2 ? signed[k % signed.length] : spread(3 * k + 1)));

  test.each([...ONE, 'atan2', 'hypot', 'pow'])("Math.%s is within 4 ulp of V8's", (name) => {
    const call = `Math.${name}(a[i]${ONE.includes(name) ? '' : ', b[i]'})`;
    const { y } = runWith(
      runner,
      { a: DOUBLES.x, b: DOUBLES.x, y: DOUBLES.y },
      `y[i] = ${call};`,
      { a, b, y: a.slice() },
      a.length,
    );
    const expected = (k: number) => Math[name](a[k], b[k]);
    const wrong = [...a.keys()].filter((k) => ulpsApart(y[k], expected(k)) > 4);
    expect(wrong.slice(0, 5).map((k) => `${a[k]}, ${b[k]}: ${y[k]}, not ${expected(k)}`)).toEqual([]);
  });
});

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, k) => first + k);

function powerOfTwo(exponent: number): number {
  let power = 1;
  for (let k = 0; k < Math.abs(exponent); k++) power *= exponent < 0 ? 0.5 : 2;
  return power;
}

type Row = [a: number, b: number, result: number];
const wholePowers = (base: number) =>
  range(0, 53)
    .map((exponent): Row => [base, exponent, Number(BigInt(base) ** BigInt(exponent))])
    .filter(([, , power]) => Math.abs(power) < 2 ** 53);

const EXACT: Record<string, Row[]> = {
  'Math.log2(a[i])': range(-1074, 1023).map((e) => [powerOfTwo(e), 0, e]),
  'Math.log10(a[i])': range(0, 22).map((e) => [Number(`1e${e}`), 0, e]),
  'Math.cbrt(a[i])': [...range(-300, 300), 208063, ...range(-358, 341).map(powerOfTwo)].map((r) => [r * r * r, 0, r]),
  'a[i] ** b[i]': [
    ...range(-1074, 1023).map((e): Row => [2, e, powerOfTwo(e)]),
    ...range(-99, 99).map((e): Row => [-0.5, e, powerOfTwo(-e) * (e % 2 ? -1 : 1)]),
    ...range(-99, 99).map((e): Row => [16, e / 4, powerOfTwo(e)]),
    ...[-7, -3, 3, 5, 10, 1001].flatMap(wholePowers),
    ...[3, 6, 10, 47].flatMap(wholePowers).map(([base, e, power]): Row => [base * base, e / 2, power]),
    [3 ** 8, 0.375, 27],
    [powerOfTwo(-1074), 0.5, powerOfTwo(-537)],
    [powerOfTwo(-1024), -1 / 1024, 2],
  ],
};

describe.each([...gpus, 'the PTX interpreter' as const])('on %s', (runner) => {
  describe.each([
    ['float64', Float64Array],
    ['float32', Float32Array],
  ] as const)('in %s', (precision, Floats) => {
    const params = { a: { read: precision }, b: { read: precision }, y: { write: precision } };

    test.each(Object.keys(EXACT))('%s is exact where it is a whole number or a power of two', (call) => {
      const rows = EXACT[call].filter((row) => Floats.from(row).every((value, at) => value === row[at]));
      const [a, b] = [0, 1].map((column) => Floats.from(rows, (row) => row[column]));
      const { y } = runWith(runner, params, `y[i] = ${call};`, { a, b, y: a.slice() }, a.length, { precision });
      expect(rows.map(([first, second], k) => [first, second, y[k]])).toEqual(rows);
    });
  });

  test.each([3, 4, 10])("Math.hypot of %i arguments is within 4 ulp of V8's", (count) => {
    const spread = range(1, runner === 'the PTX interpreter' ? 200 : 100_000).map(
      (k) => Math.sin(k) * (k % 5 ? 1e-3 : 2),
    );
    const x = Float64Array.from([...spread, ...EDGES.flatMap((edge) => [...Array(count).fill(-edge), 1]), ...EDGES]);
    const body = `y[i] = Math.hypot(${range(0, count - 1).map((k) => `x[i + ${k}]`)});`;
    const [found, expected] = [runner, 'cpu' as const].map(
      (each) => runWith(each, DOUBLES, body, { x, y: x.slice() }, x.length).y,
    );
    expect([...x.keys()].filter((k) => ulpsApart(found[k], expected[k]) > 4)).toEqual([]);
  });
});
