// Nested loops. scripts/test-barriers.js runs this file's kernels under compute-sanitizer too.
import { record, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { compiledOf, variantOf } from '../support/compiled.js';
import { allDevices } from '../support/devices.js';
import { definitionOf, fromText, runWith } from '../support/each.js';
import { argumentsFor, NESTED_KERNELS, NESTED_PARAMS, SIZES } from '../support/nested-kernels.js';
import { runInV8 } from '../support/oracle.js';
import { interpret } from '../support/ptx-interpreter.js';
import { firstDifference, runOn } from '../support/random-programs.js';
import { contents, owned } from '../support/vectors.js';

describe.each(Object.entries(NESTED_KERNELS))('%s', (_, body) => {
  const [params, definition] = [NESTED_PARAMS, definitionOf(NESTED_PARAMS, body)];
  const kernel = fromText(params, body);

  test.each(allDevices)('is the plain loop on %s', (device) => {
    for (const [calls, n] of SIZES) {
      const program = { params, definition, kernel, args: argumentsFor(calls, n) };
      expect(
        firstDifference(runOn(device, program, calls), runInV8(program, calls)),
        `${calls} calls of ${n}`,
      ).toBeUndefined();
    }
  });

  test.each([8, 32, 128])('is the plain loop in the PTX interpreter, with groups of %i', (groupSize) => {
    const program = { params, definition, groupSize, args: argumentsFor(5, 70) };
    expect(firstDifference(interpret(program, 5), runInV8(program, 5))).toBeUndefined();
  });
});

describe.each(allDevices)('on %s', (device) => {
  test.each([0, 1, 33, 1_000_003])('sums, minima and maxima of %i terms', (n) => {
    const body =
      'const { parallelSum: s, parallelMin: l, parallelMax: m } = helpers; y[0] = s(n, (j) => j); y[1] = l(n, (j) => -j); y[2] = m(n, (j) => j % 1000);';
    expect(runWith(device, { n: 'int32', y: { write: 'float64' } }, body, { n, y: new Float64Array(3) }, 1).y).toEqual(
      n === 0 ? [0, Infinity, -Infinity] : [(n * (n - 1)) / 2, -(n - 1), Math.min(n - 1, 999)],
    );
  });

  test('a sum of singles has the same bits in every run, also in a graph', () => {
    const params = { x: { read: 'float32' }, y: { overwrite: 'float32' } } as const;
    const add = fromText(params, 'y[i] = helpers.parallelSum(5000, (j) => x[i * 5000 + j])', { precision: 'float32' });
    const args = {
      x: UVec.from(Float32Array.from({ length: 1_000_000 }, (_, k) => 1 / (k + 1))),
      y: UVec.zeros('float32', 200),
    };
    add.launch(args, { device, threads: 200 });
    const [first, graph] = [contents(args.y), owned(record(device, () => add.launch(args, { threads: 200 })))];
    for (let round = 0; round < 5; round++) {
      graph.run();
      expect(contents(args.y)).toEqual(first);
    }
    expect(first[0]).toBeCloseTo(Math.log(5000) + 0.5773, 3);
  });

  test('the outer call may have 32 KiB of arrays', () => {
    const body = `const t = new Int32Array(8192); helpers.parallelFor(8192, (j) => { t[j] += i + j; });
      y[i] = helpers.parallelSum(2, (j) => t[8191 * j]);`;
    const { y } = runWith(device, { y: { write: 'int32' } }, body, { y: new Int32Array(3000) }, 3000);
    expect(y).toEqual(y.map((_, i) => 2 * i + 8191));
  });

  test('a row is changed in place through a read parameter', () => {
    const params = { x: { read: 'int32' }, y: { write: 'int32' } } as const;
    const body =
      'const first = x[i * 999]; y[i * 999] = 0; helpers.parallelFor(999, (j) => { y[i * 999 + j] = x[i * 999 + j] + first; });';
    const y = UVec.full('int32', 999 * 500, 3);
    fromText(params, body).launch({ x: y, y }, { device, threads: 500 });
    expect(contents(y).filter((value, at) => value !== (at % 999 ? 6 : 3))).toEqual([]);
  });
});

test('a call gets more threads for a longer loop, and for fewer calls', () => {
  const params = { n: 'int32', y: { write: 'int32' } } as const;
  const compiled = compiledOf(params, definitionOf(params, 'y[i] = helpers.parallelSum(n, (j) => j)'));
  const sizes = [
    [2 ** 20, 1],
    [2 ** 20, 32],
    [2 ** 20, 384],
    [2 ** 20, 4096],
    [10, 384],
  ];
  const groupsOn = (target: string) =>
    sizes.map(([calls, n]) => variantOf(compiled, { n, y: [] }, calls, target).groupSize);
  expect(groupsOn('gpu')).toEqual([1, 8, 32, 512, 512]);
  expect(groupsOn('cpu')).toEqual([1, 1, 1, 64, 64]);
});

test('a row that a nested loop stores whole needs no upload', () => {
  const params = { n: 'int32', y: { overwrite: 'int32' } } as const;
  const [, y] = compiledOf(params, definitionOf(params, 'helpers.parallelFor(n, (j) => { y[i * n + j] = 1; })')).access;
  expect([3, 2].map((threads) => y.storesAll(threads, [4, 12]))).toEqual([true, false]);
});
