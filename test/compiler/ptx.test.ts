import { kernel } from 'uvec';
import { expect, test } from 'vitest';
import { fromText } from '../support/each.js';

const FLOATS = { x: { read: 'float32' }, y: { write: 'float32' } } as const;

test("no text of the user's reaches the PTX", () => {
  const { ptx } = kernel({
    name: 'plain',
    params: { secret1: { write: 'float32' } },
    helpers: { 'secret2"\n.entry': (secret3) => secret3 },
    each(i, { secret1 }, { 'secret2"\n.entry': secret4 }) {
      secret1[i] = secret4(i); // secret5
    },
  });
  expect(ptx).toContain('.entry each_plain(');
  expect(ptx).not.toContain('secret');
});

test('arithmetic names its rounding, so that only the compiler fuses it', () => {
  const body = 'y[i] = x[i] * 0.1 + y[0];';
  expect(new Set(fromText(FLOATS, body).ptx.match(/(add|mul)\S*\.f\d+/g))).toEqual(
    new Set(['mul.rn.f64', 'add.rn.f64']),
  );
  expect(fromText(FLOATS, body, { precision: 'float32' }).ptx).toContain('fma.rn.f32');
});

test('one operation on singles that is stored as a single needs no double', () => {
  expect(fromText(FLOATS, 'y[i] = x[i] / y[i];').ptx).not.toMatch(/\.f64 %d\d/);
});

test('only the functions that are used are included', () => {
  const functions = (body: string) =>
    fromText(FLOATS, body)
      .ptx.match(/^\.func.* \w+\($/gm)
      ?.map((line) => /\w+(?=\($)/.exec(line)[0]);
  expect(functions('Math.exp(i); y[i] = 1;')).toBeUndefined();
  expect(functions('y[i] = Math.sin(i);')).toEqual(['__internal_trig_reduction_slowpathd', 'uvec_sin_f64']);
});

const doublesIn = (ptx: string) => ptx.split('\n').filter((line) => /\.f64/.test(line) && !line.includes('.reg'));

const SINGLES = {
  ...FLOATS,
  bytes: { read: 'uint8' },
  shorts: { read: 'int16' },
  out: { write: 'uint8' },
  n: 'int32',
  a: 'float32',
} as const;
const FUNCTIONS = Object.getOwnPropertyNames(Math).filter(
  (name) => /^[a-z]/.test(name) && !/random|sumPrecise/.test(name),
);

test.each([
  ...FUNCTIONS.map((name) => `y[i] = Math.${name}(x[i], a) * 0.1;`),
  'y[i] = Math.log(1 + Math.exp(x[i])) % a + Math.hypot(x[i], a, 1);',
  'y[i] = 0.5 * x[i] * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x[i] + 0.044715 * x[i] ** 3)));',
  'out[i] = x[i] * 255;',
  'out[i] = Math.min(255, Math.max(0, Math.round(x[i] / a) + 128));',
  'out[i] = 0.299 * bytes[3 * i] + 0.587 * bytes[3 * i + 1] + 0.114 * bytes[3 * i + 2];',
  'y[i] = (bytes[i] / 255 - 0.5) * 2 + Math.sqrt(shorts[i]) + ((shorts[i] / 3) | 0);',
  'y[i] = x[i] > 0.1 ? x[i] : 0.1; if (x[i] === 0.3) y[i] = x[Math.floor(x[i] * 7)];',
  'const t = new Uint8ClampedArray(1); t[0] = x[i]; y[i] = t[0];',
  'let s = 0; for (let r = 0; r < 3; r++) for (let k = 0; k < 3; k++) s += bytes[i + r * n + k]; out[i] = s / 9;',
  'let top = -1e30; for (let k = 0; k < n; k++) top = Math.max(top, x[i * n + k]); y[i] = top + i;',
  'y[i] = x[Math.floor(i / n) + (i % n) * n] + 1 / Math.sqrt(x[i]);',
])("under precision 'float32', %s has no instruction on doubles", (body) => {
  expect(doublesIn(fromText(SINGLES, body, { precision: 'float32' }).ptx)).toEqual([]);
});
