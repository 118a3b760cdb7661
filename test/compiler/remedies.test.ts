import { array, type Params } from 'uvec';
import { expect, test } from 'vitest';
import { fromText, runWith } from '../support/each.js';

const PARAMS: Params = { taps: array('int32', 2), y: { write: 'int32' } };
const cases = (make: (k: number) => string) => Array.from({ length: 410 }, (_, k) => make(k)).join('');

// Each row has a refused function, its remedy, and the function as that remedy leaves it, which stores 3.
test.each([
  ['y[0] = __pow(3, 1)', /Write Math\.pow/, 'y[0] = Math.pow(3, y[0] - 1)'],
  ['y[0] = Number(3)', /write \+v/, 'y[0] = +3'],
  ['y[0] = isNaN(i) + 3', /Number\.isNaN/, 'y[0] = Number.isNaN(i) + 3'],
  ['y[0] = Number.isInteger(i) * 3', /Math\.trunc\(v\) === v/, 'y[0] = (Math.trunc(i) === i) * 3'],
  ['y[0] = Atomics.load(y, 0) + 1', /Atomics\.or\(vector, index, 0\)/, 'y[0] = Atomics.or(y, 0, 0) + 1'],
  ['Atomics.store(y, 0, 3)', /Atomics\.exchange/, 'Atomics.exchange(y, 0, 3)'],
  ['const t = [3]; y[0] = t[0]', /typed array/, 'const t = new Int32Array([3]); y[0] = t[0]'],
  ['for (const v of taps) y[0] = v', /Count with for/, 'for (let k = 0; k < taps.length; k++) y[0] = taps[k]'],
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
