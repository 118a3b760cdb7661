// A call that is like an earlier one takes a shortcut. These are the ways in which it may still differ.
import { memoryStats, synchronize, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { holdInWorker } from '../support/threads.js';
import { contents, counting, ints, owned, range, sum } from '../support/vectors.js';

/** More than it takes for a GPU to run the launches as a graph. */
const MANY = 150;
const shift = ({ x, by }) => x + by;

describe.each(allDevices)('on %s', (device) => {
  const vector = (values: number[]) => owned(ints(values, device));

  describe.each(forms)('%s', (_, call) => {
    const result = async (name: string, ...args: unknown[]) => contents(owned(await call(ops, name, ...args)));

    test('each call sees its own vectors, numbers and length', async () => {
      const x = vector([3, 1, 2]);
      for (const turn of range(0, 6)) {
        const y = vector([turn, 7, -turn]);
        expect(await result('sort', y)).toEqual([0 - turn, turn, 7]);
        expect(await result('map', { x: y, by: turn }, shift)).toEqual([2 * turn, 7 + turn, 0]);
        expect(await result('sum', ops.lazy({ x: y, by: turn }, shift))).toEqual([7 + 3 * turn]);
        if (turn % 2) x.append([turn], { device });
        expect(await result('sum', x)).toEqual([BigInt(sum(contents(x)))]);
      }
    });

    test('views of one length may begin anywhere, and may overlap out in any way', async () => {
      for (const [from, to] of [0, 8, 16, 4, 1, 0, 12, 9].flatMap((from) => [8, 0].map((to) => [from, to]))) {
        const all = owned(counting(24, device));
        await call(ops, 'map', { x: all.view(from, from + 8), by: 100 }, shift, { out: all.view(to, to + 8) });
        expect(contents(all)).toEqual(range(0, 24).map((at) => (at >= to && at < to + 8 ? at - to + from + 100 : at)));
      }
    });

    test('one vector in two places is not taken for two', async () => {
      const [x, y] = [vector([1, 2]), vector([10, 20])];
      const add = ({ x, y }) => x + y;
      for (const _ of range(0, 3)) {
        expect(await result('map', { x, y: x }, add)).toEqual([2, 4]);
        expect(await result('map', { x, y }, add)).toEqual([11, 22]);
      }
    });

    test('what a first call refuses, a later one refuses too', async () => {
      const [x, out, indices] = [vector([5, 6, 7]), vector([0, 0, 0]), vector([2, 1, 0])];
      for (const _ of range(0, 3)) await call(ops, 'scatter', out, indices, x);
      await expect(call(ops, 'scatter', out, vector([0, 1, 3]), x)).rejects.toEqual(refusal('RANGE'));
      await expect(call(ops, 'scatter', out.readonly(), indices, x)).rejects.toEqual(refusal('READONLY'));
      expect(() => x.overwrite(() => JSON.parse(''))).toThrow();
      await expect(call(ops, 'scatter', out, indices, x)).rejects.toEqual(refusal('POISONED'));
      x.dispose();
      await expect(call(ops, 'scatter', out, indices, x)).rejects.toEqual(refusal('DISPOSED'));
      expect(contents(out)).toEqual([7, 6, 5]);
    });

    test("it waits for another thread's lease", async () => {
      const [x, out] = [vector([3, 1, 2]), vector([0, 0, 0])];
      for (const _ of range(0, 3)) await call(ops, 'sort', x, { out });
      for (const [held, mode] of [
        [x, 'write'],
        [out, 'read'],
      ] as const) {
        const { release } = await holdInWorker(held, mode);
        await expect(call(ops, 'sort', x, { out, timeoutMs: 5 })).rejects.toEqual(refusal('TIMEOUT'));
        await release();
      }
    });

    test('select finds room for a count that rises and falls, and keeps little to spare', async () => {
      const [x, mask] = [owned(counting(60_000, device)), owned(UVec.zeros('uint8', 60_000, { device }))];
      for (const count of [0, 10, 10, 30_000, 30_000, 31_000, 60_000, 60_000, 3, 3, 0]) {
        mask.fill(0, { device });
        mask.view(60_000 - count).fill(1, { device });
        const kept = owned(await call(ops, 'select', x, mask));
        expect([kept.length, sum(contents(kept))]).toEqual([count, sum(range(60_000 - count, 60_000))]);
        expect(kept.capacity).toBeLessThanOrEqual(1.25 * count + 4096);
      }
    });
  });

  test('a long loop sees each write of the host, and leaves no memory behind', async () => {
    const x = owned(counting(9000, device));
    const [sorted, total] = [owned(ops.sort(x)), owned(ops.sum(x))];
    const used = () => {
      synchronize(device);
      return memoryStats(device).usedBytes;
    };
    let before = 0;
    for (const turn of range(1, MANY)) {
      x.set(8999, -turn);
      ops.sort(x, { out: sorted });
      ops.sum(sorted, { out: total });
      expect([sorted.get(0), total.get(0)]).toEqual([-turn, BigInt((8998 * 8999) / 2 - turn)]);
      if (turn === 3) before = used();
    }
    await expect.poll(used).toBeLessThanOrEqual(before);
  });
});

test.each(accelerators)('on %s a repeated call keeps a keepOn copy up to date', async (device) => {
  const [x, out] = [owned(ints([3, 1, 2], device)), owned(ints([0, 0, 0], device))];
  for (const _ of range(0, 3)) ops.sort(x, { out });
  out.keepOn('cpu');
  ops.sort(x, { out, device });
  await expect.poll(() => out.validOn()).toContain('cpu');
});

test('a verdict arrives although no memory can be pinned for it', () => {
  const [x, wrong] = [owned(ints([4, 5], 'emu:2')), owned(ints([2], 'emu:2'))];
  for (const _ of range(0, 3)) {
    failNext('emu:2', 'pin');
    expect(contents(owned(ops.nonzero(x)))).toEqual([0, 1]);
    expect(() => ops.gather(x, wrong)).toThrow(refusal('RANGE'));
  }
});
