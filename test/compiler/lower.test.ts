import { array, type Params, pointer, struct } from 'uvec';
import { expect, test } from 'vitest';
import { fromText, lowered, nodesOf } from '../support/each.js';
import { refusal, thrownBy } from '../support/expect.js';

const opsOf = (program) => nodesOf(program).map(({ op }) => op);
const count = (ops: string[], op: string) => ops.filter((each) => each === op).length;

test('only what a store needs is kept, and constants are folded', () => {
  expect(opsOf(lowered('const unused = x[i] * 2; y[i] = 4 * 4;'))).toEqual(['index', 'argument', 'constant', 'store']);
});

test('a variable gets a phi only where its value depends on the path', () => {
  expect(count(opsOf(lowered('let a = 1, b = 2; if (i < n) a = 3; y[i] = a + b + n;')), 'phi')).toBe(1);
});

test('a helper is copied for each call', () => {
  expect(count(opsOf(lowered('y[i] = at(x, 0) + at(bytes, 1);', { at: '(v, k) => v[k]' })), 'load')).toBe(2);
});

test('a variable may go from a vector that is written to one that is read', () => {
  expect(opsOf(lowered('let v = x, w = y; for (let k = 0; k < 2; k++) { y[k] = w[k] + v[k]; w = y; }'))).toContain(
    'store',
  );
  const params = { x: { read: 'int8' }, y: { write: 'int8' } } as const;
  expect(fromText(params, 'let v = y; for (let k = 0; k < 2; k++) { y[k] = v[k]; v = x; }').ptx).toContain('st.global');
});

const times = (count: number, make: (k: number) => string) => Array.from({ length: count }, (_, k) => make(k)).join('');

test.each([
  `${times(400, (k) => `let v${k} = x[${k}];`)} switch (i) { ${times(400, (k) => `case ${k}: v${k} = 0; break;`)} }`,
  `${times(9000, (k) => `var v${k};`)} ${'if (i);'.repeat(3000)}`,
])('many variables on many paths count towards the limit: %#', (body) => {
  expect(() => lowered(body)).toThrow(/more than 50000 operations/);
});

const Pair = struct({ a: 'float32', big: 'int64', taps: array('int8', 2) });
const PARAMS: Params = {
  x: { read: 'float32' },
  y: { write: 'float32' },
  counts: { read: 'int32' },
  n: 'int32',
  pair: Pair,
  pairs: array(Pair, 2),
  list: { write: Pair },
};
const helpers = { set: (v, k) => v[k]++, apply: (f) => f(1) };

test.each([
  ['x[i] = 1', /stores to a read parameter/],
  ['return; x[i]++', /stores to a read parameter/],
  ['helpers.set(x, 0)', /line 1 of helper set: this stores to a read parameter/],
  ['(i ? x : y)[0] = 1', /stores to a read parameter/],
  ['let v = y; for (let k = 0; k < 2; k++) { v[0] = 1; v = x; }', /stores to a read parameter/],
  ['Atomics.add(counts, 0, 1)', /stores to a read parameter/],
  ['Atomics.add(y, 0, 1)', /of integers/],
  ['Atomics.add(pair.taps, 0, 1)', /of integers/],
  ['Atomics.wait(counts, 0, 1)', /no Atomics.wait/],
  ['y[i] = Math.random()', /random\(seed, i\)/],
  ['y[i] = Math.constructor', /no Math.constructor/],
  ['y[i] = Math(i)', /an object, where a function/],
  ['y.fill(0)', /no fill/],
  ['y.length = 0', /cannot be assigned/],
  ['y[i] = x', /an array, where a number/],
  ['y[i] = n[0]', /a number, where an array/],
  ['y[i] = (i ? x : counts)[0]', /depends on the path/],
  ['let t = new Int8Array(1); for (;;) { y[i] = t[0]; t = new Int8Array(1); }', /depends on the path/],
  ['new Float32Array(n)', /constant whole number/],
  ['new Float32Array(-1)', /constant whole number/],
  ['new Float32Array(x)', /constant whole number/],
  ['new Float64Array(2048); new Int8Array(1)', /more than 16384 bytes/],
  ['pair.a = 1', /cannot be assigned/],
  ['pair.taps[0] = 1', /passed by value/],
  ['y[i] = pair.big', /a bigint, where a number/],
  ['y[i] = pair.toString', /no member toString/],
  ['y[i] = pairs[i].a', /index that varies/],
  ['y[i] = pairs[2].a', /no element 2/],
  ['helpers.missing()', /no helper missing/],
  ['const f = (k) => (k > 0 ? f(k - 1) : 0); f(n)', /call itself/],
  ['helpers.apply(function again() { helpers.apply(again); })', /call itself/],
  ['const f = () => a; f(); const a = 1;', /before its declaration/],
  ['(i ? Math.abs : Math.sqrt)(1)', /depends on the path/],
  ['const t = [1]; t[1] = 2', /cannot grow/],
  ['const t = i ? [1] : [2]; t[0]++', /depends on the path taken/],
  ['y[i] = (i ? [1] : [2, 3])[0]', /depends on the path/],
  ['y[i] = { a: 1 }.b', /no member b/],
  ['[1].map(Math.abs)', /no map/],
  ['for (const v of n);', /a number, where an array/],
  ['y[i] = 1n + i', /mixes a bigint/],
  ['y[i] = Math.abs(1n)', /a bigint, where a number/],
  ['y[i] = Number(pair.big >>> 1n)', /no >>>/],
  ['y[i] = Number(BigInt.asIntN(n, 1n))', /number of bits/],
  ['y[i] = Number(3n ** pair.big)', /power of a bigint/],
  ['y[i] = Number(i ? 1n : 1)', /depends on the path/],
  ['list[i].big = 1', /a number, where a bigint/],
  ['list[i].taps = [1]', /array of 2/],
  ['[list[0], list[1]] = [list[1], list[0]]', /member by member/],
  ['[list[0], list[1]][i].a = 1', /index that varies/],
  ['list[i] = 1', /where a record/],
  ['list[i].b = 1', /no member b/],
  ['let s = 0; helpers.parallelFor(n, (j) => { s += j; })', /cannot assign s/],
  ['const s = [0]; helpers.parallelFor(n, (j) => { s[0] += j; })', /cannot assign an element/],
  ['helpers.parallelFor(n, () => helpers.parallelFor(n, () => {}))', /inside another/],
  ['helpers.parallelFor(n, 1)', /where a function/],
  ['helpers.parallelSum(n, () => 1n)', /where a number/],
  ['new Int8Array(32769); helpers.parallelFor(n, () => {})', /more than 32768 bytes/],
  ['y[i] += 1;'.repeat(10_000), /more than 50000 operations/],
])('kernel() refuses case %#', (body, message) => {
  const error = thrownBy(() => fromText(PARAMS, body, { helpers }));
  expect(error).toEqual(refusal('COMPILE'));
  expect(error.message).toMatch(message);
  expect(error.message).toMatch(/kernel tested, line \d+ of .*\n.*\n +\^\n[A-Z]/);
});

test.each([
  [{ v: { read: pointer('int64') } }, /pointer/],
  [{ v: pointer('float32') }, /pointer/],
])('a parameter that it cannot take is refused, used or not: %#', (params, message) => {
  expect(() => fromText(params as Params, '')).toThrow(message);
});

test('a helper is checked even if it is not called, and uses nothing that it does not list', () => {
  const inner = (v) => v;
  expect(() => fromText({}, '', { helpers: { inner, outer: (v) => inner(v) } })).toThrow(
    /helper outer: inner is a variable/,
  );
});
