import { UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { delayCopies, slowFill } from '../support/slow.js';
import { contents, counting, ints, NO_TRANSFERS, range, seenOn } from '../support/vectors.js';

describe.each(forms)('%s', (_, call) => {
  describe.each(allDevices)('on %s', (device) => {
    test('get and set reach one element of a view', async () => {
      const v = counting(5, device);
      await call(v.view(2), 'set', 1, -9);
      expect(await call(v.view(1), 'get', 2)).toBe(-9);
      expect(contents(v)).toEqual([0, 1, 2, -9, 4]);
      expect(v.validOn()).toEqual([device]);
      expect(v.transfers()).toEqual(NO_TRANSFERS);
    });

    test('set is seen on every device that held the element', async () => {
      const v = counting(3, device);
      v.read(() => {});
      await call(v, 'set', 1, 9);
      expect(v.read((xs) => [...xs])).toEqual([0, 9, 2]);
      expect(seenOn(device, v)).toEqual([0, 9, 2]);
    });

    test.each([3, 50, -1, 0.5, Number.NaN, Number.POSITIVE_INFINITY])('index %d is out of range', async (index) => {
      const v = UVec.zeros('int32', 3, { device, capacity: 100 });
      await expect(call(v, 'get', index)).rejects.toEqual(refusal('RANGE'));
      await expect(call(v, 'set', index, 1)).rejects.toEqual(refusal('RANGE'));
      await expect(call(counting(100, device).view(10, 13), 'get', index)).rejects.toEqual(refusal('RANGE'));
    });

    test('set and fill refuse a value that does not fit', async () => {
      const v = counting(2, device);
      await expect(call(v, 'set', 0, 1.5)).rejects.toEqual(refusal('DTYPE'));
      await expect(call(v, 'fill', 1.5)).rejects.toEqual(refusal('DTYPE'));
      expect(contents(v)).toEqual([0, 1]);
    });

    test('fill writes its view, on the device that is named', async () => {
      const v = counting(5, 'emu:1');
      await call(v.view(1, 4), 'fill', 7, { device });
      expect(v.view(1, 4).validOn()).toEqual([device]);
      expect(contents(v)).toEqual([0, 7, 7, 7, 4]);
    });

    test('copyFrom takes a typed array, which is free again afterwards', async () => {
      const v = counting(5, 'emu:1');
      const source = Int32Array.of(6, 7, 8, 9);
      delayCopies(device, 10);
      await call(v.view(1, 4), 'copyFrom', source.subarray(1), { device });
      source.fill(-1);
      expect(v.view(1, 4).validOn()).toEqual([device]);
      expect(contents(v)).toEqual([0, 7, 8, 9, 4]);
    });

    test.each([...allDevices, 'emu:1'] as const)('copyFrom takes a vector on %s', async (home) => {
      const [v, source] = [counting(5, device), ints([6, 7, 8, 9], home)];
      await call(v.view(1, 4), 'copyFrom', source.view(1).readonly(), { device });
      source.fill(-1);
      expect(v.validOn()).toEqual([device]);
      expect(contents(v)).toEqual([0, 7, 8, 9, 4]);
    });

    test.each([
      [0, 1, 9],
      [1, 0, 9],
      [3, 3, 5],
      [0, 3, 300_000],
      [3, 0, 300_000],
    ])('copyFrom %i to %i of %i overlapping elements behaves as memmove', async (from, to, length) => {
      const model = Int32Array.from(range(0, length + 3));
      const v = UVec.from(model, { device });
      await call(v.view(to, to + length), 'copyFrom', v.view(from, from + length));
      model.copyWithin(to, from, from + length);
      expect(v.toTypedArray().findIndex((x, i) => x !== model[i])).toBe(-1);
    });

    test.each([
      ['a Float32Array', () => Float32Array.of(1, 2), 'DTYPE'],
      ['a Uint32Array', () => Uint32Array.of(1, 2), 'DTYPE'],
      ['a shorter array', () => new Int32Array(1), 'LENGTH'],
      ['a longer array', () => new Int32Array(3), 'LENGTH'],
      ['a DataView', () => new DataView(new ArrayBuffer(8)), 'ARGUMENT'],
      ['null', () => null, 'ARGUMENT'],
    ])('copyFrom and copyTo refuse %s', async (_, other, code) => {
      const v = counting(2, device);
      await expect(call(v, 'copyFrom', other())).rejects.toEqual(refusal(code));
      await expect(call(v, 'copyTo', other())).rejects.toEqual(refusal(code));
      expect(contents(v)).toEqual([0, 1]);
    });

    test('copyFrom refuses a vector of another type or length', async () => {
      const v = counting(2, device);
      await expect(call(v, 'copyFrom', UVec.zeros('float32', 2))).rejects.toEqual(refusal('DTYPE'));
      await expect(call(v, 'copyFrom', counting(3))).rejects.toEqual(refusal('LENGTH'));
      expect(contents(v)).toEqual([0, 1]);
    });

    test('copyTo writes its target and nothing beside it', async () => {
      const target = new Int32Array(5).fill(-1);
      await call(counting(9, device).view(4, 7), 'copyTo', target.subarray(1, 4));
      expect([...target]).toEqual([-1, 4, 5, 6, -1]);
    });

    test('toTypedArray returns a copy', async () => {
      const v = counting(3, device);
      const copied = await call(v, 'toTypedArray');
      v.set(0, 9);
      copied[1] = 8;
      expect(copied).toEqual(Int32Array.of(0, 8, 2));
      expect(contents(v)).toEqual([9, 1, 2]);
    });

    test('copies out and between vectors gather parts from several devices', async () => {
      const v = counting(6, device);
      v.view(1, 3).fill(7, { device: 'emu:1' });
      v.view(4, 5).fill(8, { device: 'cpu' });
      const expected = [0, 7, 7, 3, 8, 5];
      expect([...(await call(v, 'toTypedArray'))]).toEqual(expected);
      expect(v.transfers()).toEqual(NO_TRANSFERS);
      const target = counting(6);
      await call(target, 'copyFrom', v, { device });
      expect(contents(target)).toEqual(expected);
    });
  });

  describe.each(accelerators)('after work that is still running on %s', (device) => {
    test('get sees it', async () => {
      const v = counting(3, device);
      slowFill(device, v, 7);
      expect(await call(v, 'get', 2)).toBe(7);
    });

    test.each<[string, (v: UVec<'int32'>) => Promise<unknown>]>([
      ['set', (v) => call(v, 'set', 1, 9)],
      ['a fill on the host', (v) => call(v.view(1, 2), 'fill', 9, { device: 'cpu' })],
      ['a fill on another GPU', (v) => call(v.view(1, 2), 'fill', 9, { device: 'emu:1' })],
      ['copyFrom', (v) => call(v.view(1, 2), 'copyFrom', Int32Array.of(9), { device })],
    ])('%s comes after it', async (_, change) => {
      const v = counting(3, device);
      slowFill(device, v, 7);
      await change(v);
      expect(seenOn(device, v)).toEqual([7, 9, 7]);
    });
  });

  test('fill and copyFrom refuse an unknown device', async () => {
    const [v, options] = [counting(1), { device: 'emu:5' }];
    await expect(call(v, 'fill', 1, options)).rejects.toEqual(refusal('DEVICE'));
    await expect(call(v, 'copyFrom', new Int32Array(1), options)).rejects.toEqual(refusal('DEVICE'));
  });
});

test.each(allDevices)('fill on %s is exact at every alignment', (device) => {
  for (const begin of range(0, 17)) {
    for (const length of [1, 2, 7, 33]) {
      const v = UVec.full('uint8', 64, 1, { device });
      v.view(begin, begin + length).fill(200);
      expect(contents(v)).toEqual(range(0, 64).map((i) => (i >= begin && i < begin + length ? 200 : 1)));
      v.dispose();
    }
  }
});
