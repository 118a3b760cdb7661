// `Math` and 16-bit floats in `each`, on every GPU and with every instruction set of the CPU.
import { describe, expect, test } from 'vitest';
import { gpus } from '../support/devices.js';
import { type Runner, runWith } from '../support/each.js';
import { instructionSets, withInstructionSet } from '../support/instruction-sets.js';

const DOUBLES = { x: { read: 'float64' }, y: { write: 'float64' } } as const;

const places: [title: string, runner: Runner, set: string | undefined][] = [
  ...[...gpus, 'the PTX interpreter' as const].map((runner) => [runner, runner, undefined]),
  ...instructionSets.map((set) => [`the CPU with ${set}`, 'cpu', set]),
];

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

describe.each(places)('on %s', (_, runner, set) => {
  withInstructionSet(set);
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

  test.each([...ONE, 'atan2', 'hypot', 'pow'])('in float32, Math.%s is within 4 ulp of a single', (name) => {
    const [first, second] = [Float32Array.from(a), Float32Array.from(b)];
    const params = { a: { read: 'float32' }, b: { read: 'float32' }, y: { write: 'float32' } } as const;
    const body = `y[i] = Math.${name}(a[i]${ONE.includes(name) ? '' : ', b[i]'});`;
    const { y } = runWith(runner, params, body, { a: first, b: second, y: first.slice() }, a.length, {
      precision: 'float32',
    });
    const expected = first.map((value, k) => Math[name](value, second[k]));
    const [foundBits, expectedBits] = [Float32Array.from(y), expected].map(({ buffer }) => new Int32Array(buffer));
    const wrong = [...a.keys()].filter(
      (k) => !Object.is(y[k], expected[k]) && Math.abs(foundBits[k] - expectedBits[k]) > 4,
    );
    expect(wrong.slice(0, 5).map((k) => `${first[k]}, ${second[k]}: ${y[k]}, not ${expected[k]}`)).toEqual([]);
  });

  test.each(['Float16', 'Bfloat16'])('every %s converts to its value, and ties round to even', (format) => {
    const params = { y: DOUBLES.y, bits: { write: 'uint16' } } as const;
    const body = `const { from${format}: from, to${format}: to } = helpers, low = from(i), middle = (low + from(i + 1)) / 2;
      y[i] = low;
      bits[4 * i] = to(low); bits[4 * i + 1] = to(middle); bits[4 * i + 2] = to(Math.fround(middle)); bits[4 * i + 3] = to(middle * (1 + 2 ** -40));`;
    const threads = runner === 'the PTX interpreter' ? 50 : 2 ** 16;
    const [found, expected] = [runner, 'V8' as const].map((each) =>
      runWith(each, params, body, { y: new Float64Array(threads), bits: new Uint16Array(4 * threads) }, threads),
    );
    expect(
      Object.keys(params).map((name) => found[name].findIndex((value, k) => !Object.is(value, expected[name][k]))),
    ).toEqual([-1, -1]);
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

describe.each(places)('on %s', (_, runner, set) => {
  withInstructionSet(set);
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
    const [found, expected] = [runner, 'V8' as const].map(
      (each) => runWith(each, DOUBLES, body, { x, y: x.slice() }, x.length).y,
    );
    expect([...x.keys()].filter((k) => ulpsApart(found[k], expected[k]) > 4)).toEqual([]);
  });
});
