import { array, type Params } from 'uvec';
import { expect, test } from 'vitest';
import { fromText, runWith } from '../support/each.js';

const PARAMS: Params = { taps: array('int32', 2), y: { write: 'int32' } };
const cases = (make: (k: number) => string) => Array.from({ length: 410 }, (_, k) => make(k)).join('');

// Each row has a refused function, its remedy, and the function as that remedy leaves it, which stores 3.
test.each([
  ['y[0] = __pow(3, 1)', /Write Math\.pow/, 'y[0] = Math.pow(3, y[0] - 1)'],
  ['y[0] = 3 + Math.random() * 0', /random\(seed, i\)/, 'y[0] = 3 + helpers.random(1, i) * 0'],
  ['const t = new Array(3); y[0] = t.length', /array literal/, 'const t = [0, 0, 0]; y[0] = t.length'],
  ['for (const k in taps) y[0] = taps[k]', /Count with for/, 'for (let k = 0; k < taps.length; k++) y[0] = taps[k]'],
  ['y[0] = parseInt(3.5)', /Math\.trunc/, 'y[0] = Math.trunc(3.5)'],
  ['y[0] = Number(1n + y[0])', /BigInt\(value\)/, 'y[0] = Number(1n + BigInt(y[0]))'],
  ['y[0] = 3n', /Number\(value\)/, 'y[0] = Number(3n)'],
  ['y[0] = Number(-1n >>> 62n)', /asUintN\(64, value\) >> count/, 'y[0] = Number(BigInt.asUintN(64, -1n) >> 62n)'],
  [
    'let p = 1n; for (let k = 0; k < y[0] - 1; k++) p = p * 3n; y[0] = Number(p)',
    /asUintN\(64, value\)/,
    'let p = 1n; for (let k = 0; k < y[0] - 1; k++) p = BigInt.asUintN(64, p * 3n); y[0] = Number(p)',
  ],
  [
    'let p = -1n; for (let k = 0; k < y[0] - 1; k++) p = p * 3n; y[0] = -Number(p)',
    /asIntN\(64, value\)/,
    'let p = -1n; for (let k = 0; k < y[0] - 1; k++) p = BigInt.asIntN(64, p * 3n); y[0] = -Number(p)',
  ],
  [
    'let v = i ? [1] : [2]; v[0]++; y[0] = v[0]',
    /v = \[v\[0\] \+ 1/,
    'let v = i ? [1] : [2]; v = [v[0] + 1]; y[0] = v[0]',
  ],
  [
    'let s = 0; helpers.parallelFor(3, (j) => { s += j; }); y[0] = s',
    /parallelSum/,
    'y[0] = helpers.parallelSum(3, (j) => j)',
  ],
  [
    'let s = 0; helpers.parallelFor(3, (j) => { s |= j; }); y[0] = s',
    /typed array of the outer call/,
    'const s = new Int32Array(1); helpers.parallelFor(3, (j) => { s[0] |= j; }); y[0] = s[0]',
  ],
  [
    'y[0] = helpers.parallelSum(1, () => helpers.parallelSum(3, () => 1))',
    /plain loop/,
    'y[0] = helpers.parallelSum(1, () => { let s = 0; for (let k = 0; k < 3; k++) s++; return s; })',
  ],
  ['y[0] = isNaN(i) + 3', /Number\.isNaN/, 'y[0] = Number.isNaN(i) + 3'],
  ['y[0] = Number.isInteger(i) * 3', /Math\.trunc\(v\) === v/, 'y[0] = (Math.trunc(i) === i) * 3'],
  [
    'y[0] = ++taps[0]',
    /in a loop/,
    'const t = new Int32Array(taps.length); for (let k = 0; k < t.length; k++) t[k] = taps[k]; y[0] = ++t[0]',
  ],
  [
    `${cases((k) => `if (i === ${k}) y[0] = 3; else `)};`,
    /switch/,
    `switch (i) { ${cases((k) => `case ${k}: y[0] = 3; break;`)} }`,
  ],
])('the remedy of refusal %# works', (refused, remedy, remedied) => {
  expect(() => fromText(PARAMS, refused)).toThrow(remedy);
  expect(runWith('the PTX interpreter', PARAMS, remedied, { taps: [2, 3], y: Int32Array.of(2) }, 1).y).toEqual([3]);
});
