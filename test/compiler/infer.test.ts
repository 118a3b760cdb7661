import { expect, test } from 'vitest';
import { registerFor } from '../../src/compiler/emit/values.js';
import { NO_ASSUMPTIONS, ordinarySizes } from '../../src/compiler/infer/assumptions.js';
import { infer } from '../../src/compiler/infer/infer.js';
import { lowered, nodesOf } from '../support/each.js';

/** Of what the last statement stores. */
function storedType(body: string, isOrdinary = true) {
  const program = lowered(body);
  const { inputs } = nodesOf(program).findLast(({ op }) => op === 'store');
  return infer(program, isOrdinary ? ordinarySizes(program) : NO_ASSUMPTIONS)(inputs[2]);
}

test.each([
  ['y[0] = i + 1', 's32'],
  ['y[0] = i + n', 'u32'],
  ['y[0] = i * n + i', 's64'],
  ['y[0] = i * i', 'f64'],
  ['y[0] = i / n', 'f64'],
  ['y[0] = Math.floor(i / n) - i % n', 's32'],
  ['y[0] = bytes[i] * bytes[i + 1]', 's32'],
  ['y[0] = x[i] >>> 0', 'u32'],
  ['y[0] = Math.max(-x[i], 0.5)', 'f32'],
  ['y[0] = Math.max(x[i], 0.1)', 'f64'],
  ['y[0] = x[i] + x[0]', 'f64'],
  ['y[0] = Math.floor(Math.min(Math.max(x[i], 0), 255))', 's32'],
  ['y[0] = i < n', 'pred'],
  ['for (let k = 0; k < n; k++) y[0] = k + 1', 's32'],
  ['for (let k = x.length - 1; k >= 0; k--) y[0] = k', 's32'],
  ['for (let k = 0; x[k] > 0; k++) y[0] = k', 'f64'],
  ['let h = 7; for (let k = 0; k < n; k++) h = (h * 31 + k) | 0; y[0] = h', 's32'],
])('%s is held in %s', (body, register) => {
  expect(registerFor(storedType(body))).toBe(register);
});

test('without assumptions an index is wide, and a divisor may be 0', () => {
  expect(registerFor(storedType('y[0] = i + 1', false))).toBe('s64');
  expect([true, false].map((isOrdinary) => storedType('y[0] = i % n', isOrdinary).nan)).toEqual([false, true]);
});

test('undefined, NaN and -0 are tracked', () => {
  expect(storedType('y[0] = bytes[i]')).toMatchObject({ undefined: true, nan: true, negativeZero: false });
  expect(storedType('y[0] = -bytes[i]')).toMatchObject({ undefined: false, nan: true, negativeZero: true });
  expect(storedType('y[0] = bytes[i] | 0')).toMatchObject({ nan: false, min: 0, max: 255 });
});

test('a long chain of variables in a loop settles', () => {
  const names = Array.from({ length: 300 }, (_, k) => `v${k}`);
  const shifts = names.slice(1).map((name, k) => `${names[k]} = ${name};`);
  const body = `let ${names.map((name) => `${name} = 0`)}; while (x[0]) { ${shifts.join('')} v299 = 0.5; } y[0] = v0;`;
  expect(storedType(body).isWhole).toBe(false);
});
