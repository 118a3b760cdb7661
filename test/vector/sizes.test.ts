import { constants } from 'node:buffer';
import { access, array, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { inWorker } from '../support/threads.js';
import { contents, counting, ints, NO_TRANSFERS, owned, seenOn } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('every way of making a vector takes length 0', () => {
    const made = [
      UVec.zeros('int32', 0, { device }),
      UVec.full('int32', 0, 1, { device }),
      UVec.uninitialized('int32', 0, { device }),
      UVec.from(new Int32Array(0), { device }),
      UVec.from([], { dtype: 'int32', device }),
    ];
    for (const v of made) expect(v).toMatchObject({ length: 0, byteLength: 0 });
  });

  describe.each([
    ['an empty vector', () => counting(0, device)],
    ['a view at the end', () => counting(4, device).view(4)],
  ])('%s', (_, make) => {
    test.each(forms)('does everything and copies nothing, %s', async (_, call) => {
      const v = make();
      for (const mode of ['read', 'write', 'overwrite']) {
        expect(await call(v, mode, (xs: Int32Array) => xs.length)).toBe(0);
      }
      for (const target of allDevices) {
        await call(add, 'launch', { x: v, amount: 1, n: 0 }, { device: target, threads: 0 });
        await call(v, 'fill', 1, { device: target });
        await call(v, 'copyFrom', new Int32Array(0), { device: target });
        await call(v, 'copyFrom', counting(0), { device: target });
        await v.prefetch(target);
        const lease = await call(v, 'lease', 'write', { device: target });
        expect(lease.span.length).toBe(0);
        lease.release();
      }
      await call(v, 'copyTo', new Int32Array(0));
      const twin = await call(v, 'clone');
      expect([await call(v, 'equals', twin), await call(v, 'hash'), [...v]]).toEqual([true, counting(0).hash(), []]);
      await call(twin, 'resize', 0);
      await call(twin, 'resize', 2);
      expect([twin.validOn(), contents(twin)]).toEqual([[device], [0, 0]]);
      expect(await call(v, 'toTypedArray')).toEqual(new Int32Array(0));
      await expect(call(v, 'get', 0)).rejects.toEqual(refusal('RANGE'));
      expect(v.transfers()).toEqual(NO_TRANSFERS);
    });

    test('is shared, viewed and accessed beside others', () => {
      const empty = UVec.attach(structuredClone(make().share())).view(0, 0);
      const lengths = access({ a: { write: empty }, b: { read: counting(2) } }, ({ a, b }) => [a.length, b.length]);
      expect(lengths).toEqual([0, 2]);
    });
  });

  test.each([1, 3, 1_000_003])('%i elements are copied, filled and launched on to the last', (length) => {
    const source = new Int32Array(length).map((_, i) => i);
    const v = owned(UVec.from(source, { device }));
    addOn(device, v, 1);
    expect(v.toTypedArray().findIndex((x, i) => x !== i + 1)).toBe(-1);
    expect(v.read((xs) => xs.findIndex((x, i) => x !== i + 1))).toBe(-1);
    for (const dtype of ['uint8', 'int16', 'float32', 'float64'] as const) {
      const filled = owned(UVec.zeros(dtype, length, { device }));
      filled.fill(7);
      expect(filled.read((xs) => [xs.length, xs.findIndex((x) => x !== 7)])).toEqual([length, -1]);
    }
  });

  describe.each([12, 300])('elements of %i bytes', (size) => {
    test.each([1, 3, size === 12 ? 1_000_003 : 10_007])('are filled to the last of %i', (length) => {
      const value = { words: Array.from({ length: size / 4 }, (_, i) => 0x01020304 * (i + 1)) };
      const v = owned(UVec.zeros(struct({ words: array('uint32', size / 4) }), length + 2, { device }));
      v.view(1, length + 1).fill(value);
      const expected = Buffer.alloc((length + 2) * size);
      expected.fill(Buffer.from(Uint32Array.from(value.words).buffer), size, (length + 1) * size);
      expect(expected.equals(v.toTypedArray().bytes)).toBe(true);
      expect(v.get(length)).toEqual(value);
    });
  });

  test('an index past the length is out of range, whatever the capacity', () => {
    const v = counting(8, device);
    v.resize(4);
    for (const index of [4, -1, 0.5, Number.NaN]) expect(() => v.get(index)).toThrow(refusal('RANGE'));
  });

  test.each(['resize', 'append'])('growing by one with %s 1,000 times allocates under 20 times', (method) => {
    const v = owned(counting(0, device));
    const capacities = new Set<number>();
    for (let length = 1; length <= 1000; length++) {
      if (method === 'resize') v.resize(length);
      else v.append([length]);
      capacities.add(v.capacity);
    }
    expect(v.length).toBe(1000);
    expect(capacities.size).toBeLessThan(20);
  });

  test('an array of tens of megabytes goes in and out whole', () => {
    const source = new Uint32Array(10_000_019);
    for (let i = 0; i < source.length; i++) source[i] = i;
    const back = owned(UVec.from(source, { device })).toTypedArray();
    expect(Buffer.from(back.buffer).equals(Buffer.from(source.buffer))).toBe(true);
  });
});

describe.each(accelerators)('valid on the host and on %s', (device) => {
  async function onBoth(values: number[]) {
    const v = ints(values);
    await v.prefetch(device);
    return v;
  }

  describe.each(forms)('%s', (_, call) => {
    test('shrinking and growing again leaves a tail of zeros on both', async () => {
      const v = await onBoth([1, 2, 3, 4]);
      await call(v, 'resize', 2);
      await call(v, 'resize', 4);
      for (const each of ['cpu', device] as const) expect(seenOn(each, v)).toEqual([1, 2, 0, 0]);
    });

    test.each(['reserve', 'resize'])('%s naming the GPU keeps what the host wrote', async (method) => {
      const v = await onBoth([1, 2]);
      v.view(0, 1).write((xs) => xs.fill(9));
      await call(v, method, 100, { device });
      expect(seenOn(device, v).slice(0, 2)).toEqual([9, 2]);
    });

    test('resize to the same length changes nothing', async () => {
      const v = await onBoth([1, 2]);
      const before = v.transfers();
      await call(v, 'resize', 2);
      await call(v, 'resize', 2, { device });
      expect([v.validOn(), v.transfers(), v.capacity, contents(v)]).toEqual([['cpu', device], before, 2, [1, 2]]);
    });

    test.each([1, 100])('resize to %i without preserving is valid where it is told, with no copy', async (length) => {
      for (const zero of [true, false]) {
        const v = ints([1, 2]);
        await call(v, 'resize', length, { preserve: false, zero, device });
        expect([v.validOn(), v.transfers()]).toEqual([[device], NO_TRANSFERS]);
      }
    });

    test('equals on different lengths is false, without a copy', async () => {
      const [a, b] = [counting(3), counting(4, device)];
      expect([await call(a, 'equals', b), await call(b, 'equals', a)]).toEqual([false, false]);
      expect([a.transfers(), b.transfers()]).toEqual([NO_TRANSFERS, NO_TRANSFERS]);
    });
  });
});

// Node 22 and later have no such limit.
for (const longest of [constants.MAX_LENGTH].filter((length) => length <= 2 ** 32)) {
  test.each(forms)('a byte vector too long for one typed array says to use views, %s', async (_, call) => {
    const v = owned(UVec.uninitialized('uint8', longest + 8));
    for (const method of ['read', 'write', 'overwrite', 'toTypedArray']) {
      const refused = method === 'toTypedArray' ? call(v, method) : call(v, method, () => {});
      await expect(refused).rejects.toEqual(refusal('LIMIT'));
      await expect(refused).rejects.toThrow(/views/);
    }
    expect(v.view(longest).write((xs) => xs.fill(7).length)).toBe(8);
  });
}

// On the host, only the pages around the marks are touched. The emulator would dirty them all.
describe.each(['cpu', ...gpus] as const)('past 4 GiB on %s', (device) => {
  test.each([
    ['uint8', 1],
    ['float32', 4],
  ] as const)('%s elements are right on both sides of the 2 and 4 GiB marks', async (dtype, size) => {
    const v = owned(UVec.uninitialized(dtype, (2 ** 32 + 4096) / size, { device }));
    expect(v.byteLength).toBe(2 ** 32 + 4096);
    v.view(0, 8).fill(1);
    for (const mark of [2 ** 31 / size, 2 ** 32 / size]) {
      const across = v.view(mark - 2, mark + 4);
      across.fill(2);
      v.set(mark, 3);
      v.view(mark + 1, mark + 2).copyFrom(v.view(0, 1));
      const seen = await inWorker(({ UVec }, handle) => {
        const beyond = UVec.attach(handle);
        beyond.write((xs) => xs.fill(4, 1));
        return [beyond.begin, beyond.get(0)];
      }, v.view(mark + 2, mark + 4).share());
      expect(seen).toEqual([mark + 2, 2]);
      await across.prefetch(device);
      expect([v.get(mark - 1), v.get(mark), v.get(mark + 3)]).toEqual([2, 3, 4]);
      expect(contents(across)).toEqual([2, 2, 3, 1, 2, 4]);
      expect(across.read((xs) => [...xs])).toEqual([2, 2, 3, 1, 2, 4]);
    }
    expect(contents(v.view(0, 8))).toEqual(Array(8).fill(1));
  });
});

for (const device of gpus) {
  test(`one fill and one download on ${device} cover more than 4 GiB`, () => {
    const length = 2 ** 30 + 1024;
    const v = owned(UVec.zeros('int32', length, { device }));
    v.reinterpret('uint8').fill(1);
    const marks = [0, 2 ** 29 - 1, 2 ** 29, 2 ** 30 - 1, 2 ** 30, length - 1];
    expect(v.read((xs) => marks.map((i) => xs[i]))).toEqual(marks.map(() => 0x01010101));
    expect(v.transfers().toHost).toEqual({ count: 1, bytes: 4 * length });
  });

  test(`resize, clone, equals and hash on ${device} cover more than 4 GiB`, () => {
    const length = 2 ** 32 + 4099;
    const marks = [2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1, 2 ** 32, length - 1];
    const v = owned(UVec.full('uint8', length, 1, { device }));
    for (const [index, mark] of marks.entries()) v.set(mark, 10 + index);
    v.resize(length + 2);
    const twin = owned(v.clone());
    expect([...marks, length + 1].map((mark) => twin.get(mark))).toEqual([10, 11, 12, 13, 14, 0]);
    expect([twin.equals(v), twin.hash()]).toEqual([true, v.hash()]);
    twin.set(2 ** 32 + 1, 2);
    expect([twin.equals(v), twin.hash() === v.hash()]).toEqual([false, false]);
    expect([v.validOn(), v.transfers(), twin.transfers()]).toEqual([[device], NO_TRANSFERS, NO_TRANSFERS]);
  });
}
