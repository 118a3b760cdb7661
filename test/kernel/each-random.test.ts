import { normal, random } from 'uvec';
import { describe, expect, test } from 'vitest';
import { philox } from '../../src/kernel/random.js';
import { allDevices } from '../support/devices.js';
import { fromText, runWith } from '../support/each.js';

const PARAMS = { y: { write: 'float64' }, seed: 'float64' } as const;

// These are the known answers that the authors of Philox have published.
test.each([
  [
    [0, 0, 0, 0],
    [0, 0],
    [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
  ],
  [Array(4).fill(0xffffffff), [0xffffffff, 0xffffffff], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]],
  [
    [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
    [0xa4093822, 0x299f31d0],
    [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
  ],
])('Philox4x32-10 of %j', (counter, key, expected) => {
  expect(philox(counter, key)).toEqual(expected);
});

test('random has the top 53 bits of its first two words', () => {
  expect(random(0, 0)).toBe(Number(0x6627e8d5e169c58dn >> 11n) / 2 ** 53);
  expect(Math.floor(random(5 * 2 ** 32 + 3, 7 * 2 ** 32 + 1) * 2 ** 32)).toBe(philox([1, 7, 0, 0], [3, 5])[0]);
});

describe.each(allDevices)('on %s', (device) => {
  const draw = (call: string, length: number, precision = 'float64'): number[] =>
    runWith(device, PARAMS, `y[i] = helpers.${call}`, { y: new Float64Array(length), seed: 2 ** 53 - 1 }, length, {
      precision,
    }).y;

  test.each(['float64', 'float32'])('random has the same bits as on the host, under %s', (precision) => {
    const found = draw('random(seed, i * 2 ** 40 + i)', 1000, precision);
    expect(found).toEqual(found.map((_, i) => random(2 ** 53 - 1, i * 2 ** 40 + i)));
  });

  test.each([
    ['float64', 12],
    ['float32', 3],
  ])('a million normal numbers in %s', (precision, digits) => {
    const found = draw('normal(1, i)', 1_000_000, precision);
    const mean = (power: number) => found.reduce((sum, value) => sum + value ** power, 0) / found.length;
    expect(Math.abs(mean(1))).toBeLessThan(0.004);
    expect(Math.abs(mean(2) - 1)).toBeLessThan(0.006);
    expect(Math.abs(mean(4) - 3)).toBeLessThan(0.05);
    for (let i = 0; i < 100; i++) expect(found[i]).toBeCloseTo(normal(1, i), digits);
  });
});

test("random numbers and nested loops need no doubles under precision 'float32'", () => {
  const body = `const { normal, random, parallelSum } = helpers;
    y[i] = parallelSum(n, (j) => x[j] * normal(1, i) + x[j] * random(n, j)) + parallelSum(n, (j) => x[j] > 0);`;
  const params = { n: 'int32', x: { read: 'float32' }, y: { write: 'float32' } } as const;
  expect(fromText(params, body, { precision: 'float32' }).ptx.replace(/\.reg.*/g, '')).not.toContain('.f64');
});
