import { array, type Params, struct } from 'uvec';
import { expect, test } from 'vitest';
import { fromText, runWith } from '../support/each.js';
import { refusal, thrownBy } from '../support/expect.js';

const PARAMS: Params = {
  x: { read: 'float16' },
  y: { write: 'float16' },
  brain: { write: 'bfloat16' },
  singles: { write: 'float32' },
  shorts: { write: 'uint16' },
  counts: { write: 'int32' },
  value: 'float16',
  pattern: 'uint16',
  pair: struct({ a: 'float16', taps: array('bfloat16', 2) }),
};
const helpers = { twice: (v) => v * 2, same: (v) => v, sum: (v) => v[0] + v[1] };
const CONVERSIONS = 'const { fromFloat16, toFloat16, fromBfloat16, toBfloat16 } = helpers;';
const define = (body: string) => fromText(PARAMS, `${CONVERSIONS}\n${body}`, { helpers });

const ARITHMETIC = /takes the bits of a float16 for its value.*fromFloat16\(bits\)/s;
const NUMBER = /stores a number in a vector of float16.*toFloat16\(value\)/s;

test.each([
  ['y[i] = x[i] * 2', ARITHMETIC],
  ['y[i] = -x[i]', ARITHMETIC],
  ['y[i] += x[i]', ARITHMETIC],
  ['y[i]++', ARITHMETIC],
  ['if (x[i] > 0) counts[i] = 1', ARITHMETIC],
  ['y[i] = Math.max(x[i], 0)', ARITHMETIC],
  ['singles[i] = Math.exp(+x[i])', ARITHMETIC],
  ['counts[i] = Number.isNaN(x[i])', ARITHMETIC],
  ['Atomics.add(counts, 0, x[i])', ARITHMETIC],
  ['y[i] = toFloat16(x[i])', ARITHMETIC],
  ['singles[i] = fromBfloat16(x[i])', ARITHMETIC],
  ['singles[i] = toFloat16(value) / 2', ARITHMETIC],
  ['let last = 0; for (let k = 0; k < 3; k++) { singles[k] = last / 2; last = x[k]; }', ARITHMETIC],
  ['const t = new Float32Array(2); t[i] = x[i] ?? 0; singles[i] = t[0] + 1', ARITHMETIC],
  ['singles[i] = (i ? shorts : x)[0] * 2', ARITHMETIC],
  ['singles[i] = helpers.twice(x[i])', /of helper twice: this takes the bits/],
  ['singles[i] = helpers.sum(x)', /of helper sum: this takes the bits/],
  ['singles[i] = brain[i] * 2', /fromBfloat16\(bits\)/],
  ['singles[i] = helpers.same(x[i])', /bits of a float16 in a vector of float32.*Store fromFloat16\(bits\)/s],
  ['brain[i] = x[i]', /Store toBfloat16\(fromFloat16\(bits\)\)/],
  ['y[i] = toBfloat16(value)', /Store toFloat16\(fromBfloat16\(bits\)\)/],
  ['y[i] = fromFloat16(x[i]) * 2', NUMBER],
  ['y[i] = i ? x[i] : singles[i]', NUMBER],
  ['y[i] = counts[i]', NUMBER],
  ['y[i] = i', NUMBER],
  ['y[i] = value', NUMBER],
  ['y[i] = pair.a', NUMBER],
  ['y[i] = pair.taps[i]', NUMBER],
  ['y[i] = new Float32Array([value])[i]', NUMBER],
  ['(i ? shorts : y)[0] = i / 2', NUMBER],
  ...['1', '1.5', '-2', '-0', 'NaN', 'Infinity', 'true'].map((constant) => [`y[i] = ${constant}`, NUMBER] as const),
])('%s is refused', (body, message) => {
  const error = thrownBy(() => define(body));
  expect(error).toEqual(refusal('COMPILE'));
  expect(error.message).toMatch(message);
});

test('the caret stands at the operation that takes the bits', () => {
  const [, line, caret] = thrownBy(() => define('singles[i] = 1 + x[i] * helpers.twice(i)')).message.split('\n');
  expect(line.slice(caret.indexOf('^'))).toBe('x[i] * helpers.twice(i)');
});

test.each([
  'y[i] = 0; brain[i] = 0x3f80',
  'let v; if (i) v = x[i]; y[i] = helpers.same(v)',
  'y[i] = x[i] & 0x7fff; y[i] ^= 0x8000; y[i] = ~x[i]',
  'counts[i] = (x[i] >> 10 & 31) - 15',
  'if (x[i] === y[i] || x[i] != 0x3c00 || !x[i]) y[i] = x[i] || y[0]',
  'switch (x[i]) { case 0: counts[i] = 1; }',
  'singles[i] = singles[x[i]]; Atomics.add(counts, x[i], 1); shorts[x[i]]++',
  'shorts[i] = x[i]; counts[i] = x[i]; y[i] = shorts[i]; y[0] = pattern',
  'const t = new Uint16Array(2); t[i] = x[i]; y[i] = t[1 - i]',
  'singles[i] = value * pair.a + pair.taps[i]',
  'let v = x[i]; v = fromFloat16(v); y[i] = toFloat16(v * 2)',
])('%s is allowed', (body) => {
  expect(define(body).ptx).toContain('st.global');
});

test.each(['cpu', 'the PTX interpreter'] as const)('the remedies work on %s', (runner) => {
  const { x, y, brain, singles } = PARAMS;
  const body = `${CONVERSIONS}
    y[0] = toFloat16(helpers.twice(fromFloat16(x[0])));
    y[1] = ((x[0] | 0) + 1) & 0xffff;
    brain[0] = toBfloat16(fromFloat16(x[0]));
    singles[0] = fromFloat16(x[0]);`;
  const args = {
    x: Uint16Array.of(0x3e00),
    y: new Uint16Array(2),
    brain: new Uint16Array(1),
    singles: new Float32Array(1),
  };
  const found = runWith(runner, { x, y, brain, singles }, body, args, 1, { helpers });
  expect(found).toMatchObject({ y: [0x4200, 0x3e01], brain: [0x3fc0], singles: [1.5] });
});
