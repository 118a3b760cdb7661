import { expect, test } from 'vitest';
import { NO_ASSUMPTIONS, ordinarySizes } from '../../src/compiler/js/infer/assumptions.js';
import { infer } from '../../src/compiler/js/infer/infer.js';
import { heldIn } from '../../src/compiler/js/translate/values.js';
import { finished } from '../support/compiled.js';
import { lowered, nodesOf } from '../support/each.js';

/** Of what the last statement stores. */
function storedType(body: string, isOrdinary = true) {
  const program = lowered(body);
  const { inputs } = nodesOf(program).findLast(({ op }) => op === 'store');
  return finished(infer(program, isOrdinary ? ordinarySizes(program) : NO_ASSUMPTIONS))(inputs[2]);
}

test.each([
  ['y[0] = i + 1', 'i32'],
  ['y[0] = i + n', 'u32'],
  ['y[0] = i * n + i', 'i64'],
  ['y[0] = i * i', 'f64'],
  ['y[0] = i / n', 'f64'],
  ['y[0] = Math.floor(i / n) - i % n', 'i32'],
  ['y[0] = bytes[i] * bytes[i + 1]', 'i32'],
  ['y[0] = x[i] >>> 0', 'u32'],
  ['y[0] = Math.max(-x[i], 0.5)', 'f32'],
  ['y[0] = Math.max(x[i], 0.1)', 'f64'],
  ['y[0] = x[i] + x[0]', 'f64'],
  ['y[0] = Math.floor(Math.min(Math.max(x[i], 0), 255))', 'i32'],
  ['y[0] = i < n', 'bool'],
  ['for (let k = 0; k < n; k++) y[0] = k + 1', 'i32'],
  ['for (let k = x.length - 1; k >= 0; k--) y[0] = k', 'i32'],
  ['for (let k = 0; x[k] > 0; k++) y[0] = k', 'f64'],
  ['let h = 7; for (let k = 0; k < n; k++) h = (h * 31 + k) | 0; y[0] = h', 'i32'],
  ['let s = 0; for (let k = 0; k < 784; k++) s += bytes[k] * bytes[k]; y[0] = s', 'i32'],
  ['let s = 0; for (let k = 0; k < n; k++) if (x[k]) s -= bytes[k]; y[0] = s', 'i64'],
  ['let s = 0; for (let r = 0; r < 3; r++) for (let k = 9; k > 0; k -= 2) s += bytes[k]; y[0] = s', 'i32'],
  ['let s = 0; for (let k = 0; x[k] > 0; k++) s += bytes[k]; y[0] = s', 'f64'],
  ['let s = 1; for (let k = 0; k < n; k++) s += s; y[0] = s', 'f64'],
])('%s is held in %s', (body, register) => {
  expect(heldIn(storedType(body))).toBe(register);
});

test('without assumptions an index is wide, and a divisor may be 0', () => {
  expect(heldIn(storedType('y[0] = i + 1', false))).toBe('i64');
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
