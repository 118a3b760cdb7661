// What `each` kernels do with `overwrite` parameters, and with parameters that overlap.
import { type Device, type Kernel, record, type UVec } from 'uvec';
import { lose } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { refusal } from '../support/expect.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

const withBody = (body: string) => fromText({ x: { read: 'int32' }, y: { overwrite: 'int32' }, n: 'int32' }, body);
const [copying, guarded, adding] = ['y[i] = x[i];', 'if (i < n) y[i] = x[i];', 'y[i] += x[i];'].map(withBody);

type Launch = (k: Kernel, args: object, threads: number, device: Device) => unknown;
const LAUNCHES: [string, Launch][] = [
  ['a launch', (k, args, threads, device) => k.launch(args as never, { threads, device })],
  ['an async launch', (k, args, threads, device) => k.launchAsync(args as never, { threads, device })],
  ['a graph', (k, args, threads, device) => owned(record(device, () => k.launch(args as never, { threads }))).run()],
];

describe.each(allDevices)('on %s', (device) => {
  const elsewhere: Device = 'emu:1';
  const copiedIn = (v: UVec<'int32'>): number => v.transfers()[device === 'cpu' ? 'toHost' : 'toDevice'].bytes;

  describe.each(LAUNCHES)('%s', (_, launch) => {
    test.each([
      ['too few threads', copying, 4, 2, [1, 2, 7, 7]],
      ['a guard', guarded, 3, 4, [1, 2, 3, 7]],
      ['a load', adding, 4, 4, [8, 9, 10, 11]],
    ])('keeps the old elements under %s', async (_, k, n, threads, expected) => {
      const y = owned(ints([7, 7, 7, 7], elsewhere));
      await launch(k, { x: ints([1, 2, 3, 4]), y, n }, threads, device);
      expect(contents(y)).toEqual(expected);
    });

    test.each([
      ['every element', copying, 0, 4],
      ['every element under a guard', guarded, 4, 9],
    ])('copies nothing in if it stores %s', async (_, k, n, threads) => {
      const y = owned(ints([7, 7, 7, 7], elsewhere));
      await launch(k, { x: ints([1, 2, 3, 4]), y, n }, threads, device);
      expect([copiedIn(y), contents(y)]).toEqual([0, [1, 2, 3, 4]]);
    });

    test('takes what is poisoned or lost as zeros, and keeps the rest', async () => {
      const y = owned(ints([7, 7, 7, 7], device));
      y.view(0, 1).lease('write', { device }).abort();
      y.view(2, 3).fill(5, { device: elsewhere });
      lose(elsewhere);
      await launch(adding, { x: ints([1, 1]), y, n: 0 }, 2, device);
      expect(contents(y)).toEqual([1, 8, 0, 7]);
    });

    test('still refuses to read what is poisoned through another parameter', async () => {
      const y = owned(ints([7, 7], device));
      y.lease('write', { device }).abort();
      await expect(async () => launch(copying, { x: y, y, n: 0 }, 2, device)).rejects.toEqual(refusal('POISONED'));
    });

    test.each([5, 300_000])('reads %i elements that it shifts as they were before', async (length) => {
      const [right, left] = [owned(counting(length)), owned(counting(length, device))];
      await launch(copying, { x: right.view(0, length - 1), y: right.view(1), n: 0 }, length - 1, device);
      await launch(copying, { x: left, y: left.view(1), n: 0 }, length - 1, device);
      const expected = Int32Array.from([0, ...range(0, length - 1)]).join();
      expect([right, left].map((v) => v.toTypedArray().join() === expected)).toEqual([true, true]);
    });

    test('works in place on the very same range, and sees its own store there', async () => {
      const v = owned(ints([1, 2]));
      await launch(withBody('y[i] = x[i] + 10; y[i] = x[i] * 2;'), { x: v.view(0), y: v, n: 0 }, 2, device);
      expect(contents(v)).toEqual([22, 24]);
    });
  });

  test('a repeated launch decides again when its arguments or the vector have changed', () => {
    const [x, y] = [owned(ints([1, 2, 3], device)), owned(ints([7, 7, 7], device))];
    for (let turn = 0; turn < 3; turn++) guarded.launch({ x, y, n: 3 }, { threads: 3, device });
    y.fill(8, { device: elsewhere });
    guarded.launch({ x, y, n: 1 }, { threads: 3, device });
    expect(contents(y)).toEqual([1, 8, 8]);
  });

  test('a graph decides again when a vector has grown', () => {
    const v = owned(ints([1, 2]));
    const graph = owned(
      record(device, () =>
        withBody('y[i] = x[1 - i] + x.length;').launch({ x: v, y: v.view(0, 2), n: 0 }, { threads: 2 }),
      ),
    );
    const y = owned(ints([7, 7]));
    const copy = owned(record(device, () => copying.launch({ x: v, y, n: 0 }, { threads: 2 })));
    copy.run();
    for (const grown of [v, y]) grown.append([9], { device: elsewhere });
    graph.run();
    copy.run();
    expect([contents(v), contents(y)]).toEqual([
      [5, 4, 9],
      [5, 4, 9],
    ]);
  });
});
