// Names from outside a kernel, inner functions and literals. The package test takes `uses` through users' tools.
import { helper, kernel, normal, random, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { results } from '../package/uses/kernel.js';
import { allDevices } from '../support/devices.js';
import { runWith } from '../support/each.js';
import { refusal, thrownBy } from '../support/expect.js';
import { contents } from '../support/vectors.js';

const params = { y: { write: 'float64' } } as const;

function run(definition: object, threads = 1) {
  const y = UVec.zeros('float64', threads);
  kernel({ name: 'k', params, ...definition }).launch({ y }, { device: 'cpu', threads });
  return contents(y);
}

test('an enum, constants and a helper come from another module', () => {
  expect(results()).toBe('10,28,62,112');
});

test('objects, arrays, booleans and the functions of Math and of uvec may be listed', () => {
  const [shape, taps, isOn, { sqrt }] = [
    { inner: { size: 9 }, name: 'unused' },
    [
      [1, 2],
      [3, 4],
    ],
    true,
    Math,
  ];
  const each = (i, { y }) => {
    y[i] = isOn ? sqrt(shape.inner.size) + taps[i][1] + new Int8Array(shape.inner.size).length + random(5, i) : 0;
  };
  expect(run({ uses: () => [shape, taps, isOn, sqrt, random], each }, 2)).toEqual([
    14 + random(5, 0),
    16 + random(5, 1),
  ]);
});

test('a long array of constants is a table, and plain objects are like literals', () => {
  const [squares, corners] = [Array.from({ length: 256 }, (_, k) => k * k), [{ a: 1 }, { a: 2 }]];
  const each = (i, { y }) => (y[i] = squares[255 - i] + corners[i].a + (i ? corners[0] : { a: 7 }).a);
  expect(run({ uses: () => [squares, corners], each }, 2)).toEqual([255 ** 2 + 8, 254 ** 2 + 3]);
  expect(kernel({ name: 'k', params, uses: () => [squares, corners], each }).ptx.split('\n').length).toBeLessThan(200);
});

test('the list is read once, by kernel()', () => {
  let [scale, reads] = [2, 0];
  const uses = () => {
    reads++;
    return [scale];
  };
  const [scaled, y] = [
    kernel({ name: 'k', params, uses, each: (i, { y }) => (y[i] = scale) }),
    UVec.zeros('float64', 1),
  ];
  scale = 3;
  scaled.launch({ y }, { device: 'cpu', threads: 1 });
  expect([y.get(0), reads]).toEqual([2, 1]);
});

test('a helper of the third parameter may have a list too, and stays a plain function', () => {
  const two = 2;
  const double = helper(
    (v: number) => two * v,
    () => [two],
  );
  expect(run({ helpers: { double }, each: (i, { y }, { double }) => (y[i] = double(4)) })).toEqual([double(4)]);
});

test('a name that is missing is refused with the line to add', () => {
  const [a, b] = [1, 2];
  const each = (i, { y }) => (y[i] = a + b + normal(1, i));
  expect(() => run({ uses: () => [a], each })).toThrow(/b is a variable from outside.*uses: \(\) => \[a, b, normal\]/s);
  expect(() => run({ uses: () => [a, b, random], each })).toThrow(/uses: \(\) => \[a, b, random, normal\]/);
  const sum = () => a + b;
  expect(() => run({ uses: () => [sum], each: () => sum() })).toThrow(
    /line 1 of helper sum.*helper\(fn, \(\) => \[a, b\]\)/s,
  );
});

test('what a kernel cannot take from outside is refused', () => {
  const [table, list] = [new Float32Array(2), [1]];
  const even = helper(
    (n: number) => n === 0 || odd(n - 1),
    () => [odd],
  );
  const odd = helper(
    (n: number) => n > 0 && even(n - 1),
    () => [even],
  );
  for (const [definition, code, message] of [
    [
      { uses: () => [table], each: (i, { y }) => (y[i] = table[0]) },
      'COMPILE',
      /table is a Float32Array.*as a vector/s,
    ],
    [{ uses: () => [list], each: () => list[0]++ }, 'COMPILE', /from outside/],
    [{ uses: () => [even], each: (i) => even(i) }, 'COMPILE', /cannot call itself/],
    [{ uses: () => list, each() {} }, 'COMPILE', /written out in an array/],
    [{ uses: [list], each() {} }, 'ARGUMENT', /uses must be a function/],
    [{ uses: () => ({ list }), each() {} }, 'ARGUMENT', /must return an array/],
  ] as const) {
    const error = thrownBy(() => run(definition));
    expect([error, error.message]).toEqual([refusal(code), expect.stringMatching(message)]);
  }
});

describe.each([...allDevices, 'the PTX interpreter' as const])('on %s', (runner) => {
  test.each([
    'const sum = (f) => f(0) + f(1) + f(2); y[i] = sum((a) => sum((b) => a * b + i));',
    'const adder = (k) => (v) => v + k; const [f, g] = [adder(i), adder(10)]; y[i] = f(1) * g(2);',
    'y[i] = later(i); function later(v) { return v * 2; }',
    'let state = i; const next = () => (state = (state * 5 + 1) % 64); for (let k = 0; k < i; k++) next(); y[i] = state;',
    'let z = { re: 0, im: 0 }; for (let k = 0; k < i; k++) z = { im: 2 * z.re * z.im + 0.5, re: z.re ** 2 - z.im ** 2 }; y[i] = z.re;',
    'let [a, b] = [i + 12, 18]; while (b) [a, b] = [b, a % b]; y[i] = a;',
    'const t = new Int32Array([4, 5, 6]); [t[0], t[i % 3]] = [t[i % 3], t[0]]; for (const v of t) y[i] = y[i] * 10 + v;',
    'for (const [dx, dy] of [[0, 1], [2, 3], [4, 5]]) { if (dx === i) continue; if (dy === i) break; y[i] += dx * dy + 1; }',
    'const v = [0, 0, 0]; const same = v; for (let k = 0; k < i; k++) v[k % 3] += k; y[i] = same[0] + 10 * same[2];',
    'const find = () => { for (let k = 0; ; k++) { const at = { n: 0, pair: [k, i] }; at.n += k; if (k >= i) return at; } }; const { n, pair: [, last] } = find(); y[i] = n + last;',
    'let kept = 0; const each = []; for (const v of [1, 2]) kept = kept * 10 + v + each.length; y[i] = kept + ([7, 8][i] ?? 9);',
    'const V = (x, w) => ({ x, w }); const sum = V(0, 0); let p = V(1, i); for (let k = 0; k < 3; k++) { sum.x += p.x; p = V(p.w, p.x); } y[i] = sum.x;',
    'const m = [[0, 0], [0, 0]]; for (let r = 0; r < 2; r++) for (let c = 0; c < 2; c++) m[r][c] = i * r + c; y[i] = m[i & 1][1];',
    'let p = [0, 0]; for (let k = 0; k < i; k++) p = [[1, 2], [3, p[1]]][k & 1]; y[i] = p[0] + p[1];',
    'y[i] = [1, 2, 3, 4, 5, 6, 7, 8, 2 ** 32 - 1][2 * i] + Number([1n, 2n, 3n, 4n, 5n, 6n, -7n, 8n, 9n][i]);',
    'y[i] = -i || 9;',
    'const t = new Uint8Array(2); y[i] = Atomics.store(t, 1, 300.5) + Atomics.add(t, 1, i) + Atomics.load(t, 1) + Atomics.compareExchange(t, 1, 300, 1) + t[1];',
  ])('%s', (body) => {
    const args = [params, body, { y: new Float64Array(7) }, 7] as const;
    expect(runWith(runner, ...args)).toEqual(runWith('V8', ...args));
  });

  test.each([
    ['[c]', [5], 'y[c] = c + 1'],
    ['[r, c]', [3, 70], 'y[r * 70 + c] += r * 100 + c'],
    ['[z, r, c]', [2, 3, 5], 'y[(z * 3 + r) * 5 + c] += z * 100 + r * 10 + c'],
    ['[z, , c]', [4, 1, 1], 'y[z + c] = z'],
  ])('the pattern %s takes the shape %j', (first, threads, body) => {
    const args = [params, body, { y: new Float64Array(211) }, threads, { first }] as const;
    expect(runWith(runner, ...args)).toEqual(runWith('V8', ...args));
  });
});

test.each(allDevices)('on %s, threads must suit the first parameter, and may change between launches', (device) => {
  const y = UVec.zeros('float64', 6);
  const flat = kernel({ name: 'flat', params, each() {} });
  const plane = kernel({ name: 'plane', params, each: ([r, c], { y }) => (y[3 * r + c] += 1) });
  const threads = [2, 3];
  for (const width of [3, 3, 3, 2, 0]) plane.launch({ y }, { device, threads: Object.assign(threads, [2, width]) });
  expect(contents(y)).toEqual([4, 4, 3, 4, 4, 3]);
  expect(() => plane.launch({ y }, { device, threads: 6 })).toThrow(/takes \[y, x\] first.*2 sizes/);
  expect(() => plane.launch({ y }, { device, threads: [1, 2, 3] })).toThrow(/2 sizes/);
  expect(() => plane.launch({ y }, { device, threads: [2, -1] })).toThrow(/each size of threads/);
  expect(() => flat.launch({ y }, { device, threads: [2, 3] })).toThrow(/must be a number/);
});
