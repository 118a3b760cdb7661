import { kernel, UVec } from 'uvec';
import { sum } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText, runWith } from '../support/each.js';
import { randomSource } from '../support/random.js';

const P = 2n ** 64n - 2n ** 32n + 1n;

describe.each([...allDevices, 'the PTX interpreter' as const])('on %s', (runner) => {
  // `s`, `u` and `d` are loaded, so that nothing is folded.
  test.each([
    [`(u[0] * u[0]) % ${P}n`, 1n],
    ['s[0] / s[1]', -3n],
    ['s[0] % s[1]', -1n],
    ['s[2] >> (68n + s[1])', -1n],
    ['s[1] ** 64n - 1n', -1n],
    ['2n ** 64n - 1n', -1n],
    ['(2n ** (s[1] & 7n)) << s[2]', 2n],
    ['s[0] / s[9]', 0n],
    ['(u[0] * u[0]) % (u[9] * u[0])', 0n],
    ['s[-1] + s[0.5] + new BigInt64Array(1)[1]', 0n],
    ['BigInt(d[0])', -2n],
    ['BigInt(d[1]) + BigInt(d[2]) + BigInt(d[9])', 0n],
    ['BigInt(d[3])', 2n ** 20n],
    ['BigInt((s[0] < d[0]) + (u[0] > Number(u[0])) * 2 + (s[1] == 2) * 4 + (s[1] === 2) * 8 + (s[0] < d[2]) * 16)', 5n],
    ['BigInt.asIntN(128, BigInt(Number((u[1] << 64n) + 1n) - 2 ** 117)) >> 60n', 32n],
    ['(s[9] || s[1]) + (s[9] && s[1]) + (s[9] ?? 5n)', 2n],
  ])('%s is %s', (expression, expected) => {
    const params = {
      s: { read: 'int64' },
      u: { read: 'uint64' },
      d: { read: 'float64' },
      y: { write: 'int64' },
    } as const;
    const args = {
      s: BigInt64Array.of(-7n, 2n, -1n),
      u: BigUint64Array.of(P - 1n, 2n ** 53n + 1n),
      d: Float64Array.of(-2.9, Infinity, NaN, 2 ** 70 + 2 ** 20),
      y: new BigInt64Array(1),
    };
    expect(runWith(runner, params, `y[0] = ${expression}`, args, 1).y).toEqual([expected]);
  });

  test.each([
    `${P}n`,
    '(2n ** 64n - 59n)',
    '998244353n',
    '(2n ** 61n - 1n)',
    '(2n ** 100n + 7n)',
    'm',
    '(m >> 37n)',
    '(m * m)',
  ])('products are divided by %s', (modulus) => {
    const random = randomSource(3);
    const half = () =>
      BigInt([0, 1, 2 ** 31, 2 ** 32 - 1, 2 ** 32 - 2][Math.floor(random() * 9)] ?? Math.floor(random() * 2 ** 32));
    const count = runner === 'the PTX interpreter' ? 60 : 20_000;
    const x = BigUint64Array.from({ length: count + 2 }, () => (half() << 32n) | half());
    const body = `const m = x[i + 2] | (1n << 37n); const p = x[i] * x[i + 1]; y[2 * i] = p % ${modulus}; y[2 * i + 1] = p / ${modulus};`;
    const args = [
      { x: { read: 'uint64' }, y: { write: 'uint64' } },
      body,
      { x, y: new BigUint64Array(2 * count) },
      count,
    ] as const;
    expect(runWith(runner, ...args).y.join()).toBe(runWith('V8', ...args).y.join());
  });

  test('a sum of 64-bit integers is exact past 64 bits', () => {
    const body = 'let total = 0n; for (const v of x) total += v; y[0] = total / BigInt(x.length);';
    const args = { x: new BigUint64Array(5).fill(P), y: new BigUint64Array(1) };
    expect(runWith(runner, { x: { read: 'uint64' }, y: { write: 'uint64' } }, body, args, 1).y).toEqual([P]);
  });
});

test.each(allDevices)('on %s, the result of sum is the argument of a kernel', (device) => {
  const [x, y] = [UVec.from(Int32Array.of(1, 3), { device }), UVec.zeros('float64', 2)];
  const share = kernel({
    name: 'share',
    params: { x: { read: 'int32' }, total: { read: 'int64' }, again: 'int64', y: { write: 'float64' } },
    each(i, { x, total, again, y }) {
      y[i] = x[i] / Number(total[0] + again);
    },
  });
  const total = sum(x);
  share.launch({ x, total, again: total.get(0), y }, { device, threads: 2 });
  expect([...y]).toEqual([0.125, 0.375]);
});

test.each([
  ['y[0] = x[0] * x[1] * x[2]', undefined],
  ['y[0] = ((x[0] * x[1] * x[2]) & 0xffffn) % 7n', undefined],
  ['let h = 1n; for (const v of x) h = h * 31n + v; y[0] = h', undefined],
  ['y[0] = (x[0] * x[1] * x[2]) % 7n', 'asUintN'],
  ['y[0] = (x[0] * x[1] * -x[2]) % 7n', 'asIntN'],
  ['let h = 1n; for (const v of x) h = (h * 31n) ^ (h >> 7n); y[0] = h', 'asUintN'],
  ['let h = 1n; for (const v of x) h += h + v; y[0] = h / 3n', 'asUintN'],
  ['y[0] = (1n << x[0]) / 3n', 'asUintN'],
])('%s needs the remedy %s', (body, remedy) => {
  const define = () => fromText({ x: { read: 'uint64' }, y: { write: 'uint64' } }, body);
  if (remedy) expect(define).toThrow(new RegExp(`more than 128 bits.*BigInt\\.${remedy}`, 's'));
  else expect(define().ptx).toContain('.entry');
});
