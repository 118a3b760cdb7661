// How often kernels are generated, and that only so many are kept.
import { setTimeout } from 'node:timers/promises';
import { record, synchronize, UVec } from 'uvec';
import { map, mapAsync } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { generated, MOST_KERNELS, native } from '../../dist/lib/internals.js';
import { allDevices, gpus } from '../support/devices.js';
import { contents, ints, owned, range } from '../support/vectors.js';

let functions = 0;

/** Each has a text of its own, and adds 1. */
const newFunction = () => new Function('{ x }', `return x + 1; // ${functions++}`) as never;

describe.each(allDevices)('on %s', { timeout: 120_000 }, (device) => {
  test('changing numbers and sizes need one kernel', () => {
    const [all, fn] = [
      owned(UVec.full('float32', 300_000, 1, { device })),
      new Function('{ x, k }', `return x * k // ${device}`),
    ];
    const before = generated.count;
    for (const length of [...range(1, 300), 4096, 70_001, 300_000]) {
      const result = map({ x: all.view(0, length), k: length / 4 }, fn as never);
      expect([result.get(0), result.get(length - 1)]).toEqual([length / 4, length / 4]);
      result.dispose();
    }
    expect(generated.count - before).toBe(1);
  });

  test('more kernels than are kept may be in one graph, and under way at once', async () => {
    const [x, count] = [ints([1], device), MOST_KERNELS + 10];
    let last = x;
    const graph = record(device, () => {
      for (let call = 0; call < count; call++) last = map({ x: last }, newFunction());
    });
    graph.run();
    const before = generated.count;
    const results = await Promise.all(range(0, count).map(() => mapAsync({ x }, newFunction())));
    expect([generated.count - before, new Set(results.flatMap(contents))]).toEqual([count, new Set([2])]);
    const [first, second] = [newFunction(), newFunction()];
    for (const fn of [first, second, first, second]) map({ x }, fn).dispose();
    expect(generated.count - before).toBe(count + 2);
    x.append([5]);
    graph.run();
    expect(contents(last)).toEqual([count + 1, count + 5]);
  });

  test('a kernel that has been dropped is generated again', () => {
    const [x, first] = [ints([1], device), newFunction()];
    map({ x }, first);
    for (let call = 0; call < MOST_KERNELS; call++) map({ x }, newFunction()).dispose();
    const before = generated.count;
    expect([map({ x }, first).get(0), generated.count - before]).toEqual([2, 1]);
  });
});

test.each(gpus)(
  '%s unloads the modules that have been dropped, once their launches have ended',
  { timeout: 120_000 },
  async (device) => {
    const x = ints([1], device);
    const numbered = (k: number) => new Function('{ x }', `return x + ${k}`) as never;
    const slow = map({ x }, ({ x }) => {
      let state = x;
      for (let step = 0; step < 20_000_000; step++) state = Math.imul(state, 3) + 1;
      return state;
    });
    const before = native.kernels.generatedModules();
    for (let k = 0; k < 20; k++) map({ x }, numbered(k + 2)).dispose();
    expect(native.kernels.generatedModules()).toBeGreaterThan(before + 10);
    // Kernels for the CPU take their places.
    for (let call = 0; call < MOST_KERNELS; call++) map({ x: ints([1]) }, newFunction()).dispose();
    synchronize(device);
    while (native.kernels.generatedModules() > before) await setTimeout(10);
    expect(Number.isInteger(slow.get(0))).toBe(true);
    expect(map({ x }, numbered(2)).get(0)).toBe(3);
  },
);
