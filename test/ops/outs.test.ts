// The `out` of the operations whose device has the last word, and the types of running sums.
import { UVec } from 'uvec';
import { lose } from 'uvec/emulator';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { slowFill } from '../support/slow.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('select in place does not undo a write that comes while it waits for its count', async () => {
    const [v, mask] = [owned(UVec.full('int32', 2 ** 18, 1, { device })), owned(UVec.full('int32', 2 ** 18, 1))];
    if (device !== 'cpu') slowFill(device, mask, 1);
    const selecting = ops.selectAsync(v, mask, { out: v, device });
    v.fill(9);
    await selecting;
    expect(new Set(v.toTypedArray())).toEqual(new Set([9]));
  });

  test.each([false, true])(
    'select does not fail if its out is shortened after the write (tensor: %s)',
    async (isTensor) => {
      const [out, source] = [owned(UVec.zeros('int32', 2 ** 19, { device })), owned(UVec.full('int32', 2 ** 18, 1))];
      const options = { out: isTensor ? out.tensor([out.length]) : out, device };
      ops.select(source, source, options);
      if (device !== 'cpu') slowFill(device, source, 2);
      const selecting = ops.selectAsync(source, source, options);
      out.resize(1);
      await selecting;
      expect(contents(out)).toEqual([source.get(0)]);
    },
  );

  describe.each(forms)('in the %s form', (_, call) => {
    describe.each([{ device }, { device, timeoutMs: 20_000 }])('with %j', (options) => {
      test('select fills the front of out and keeps the rest, or writes nothing', async () => {
        const [rows, mask] = [owned(counting(6)).tensor([3, 2]), owned(ints([1, 0, 1]))];
        const [long, short] = [owned(ints([7, 7, 7, 7, 7])), owned(ints([7, 7, 7]))];
        expect(contents(await call(ops, 'select', rows, mask, { ...options, out: long }))).toEqual([0, 1, 4, 5]);
        await expect(call(ops, 'select', rows, mask, { ...options, out: short })).rejects.toEqual(refusal('LENGTH'));
        const one = short.view(0, 1);
        await expect(call(ops, 'select', mask, mask, { ...options, out: one })).rejects.toEqual(refusal('LENGTH'));
        expect([contents(long), contents(short)]).toEqual([
          [0, 1, 4, 5, 7],
          [7, 7, 7],
        ]);
      });

      test.each(['poisoned', 'lost'])('gather, select and nonzero overwrite an out that is %s', async (damage) => {
        const [gathered, selected, places] = range(0, 3).map(() => owned(ints([7, 7], 'emu:1')));
        if (damage === 'lost') lose('emu:1');
        else for (const out of [gathered, selected, places]) out.lease('write').abort();
        const [source, picks] = [owned(ints([4, 5])), owned(ints([1, 0]))];
        const error = refusal(damage === 'lost' ? 'DEVICE_LOST' : 'POISONED');

        const refused = call(ops, 'gather', source, source, { ...options, out: gathered });
        await expect(refused).rejects.toEqual(refusal('RANGE'));
        expect(() => gathered.get(0)).toThrow(error);

        expect(await call(ops, 'gather', source, picks, { ...options, out: gathered })).toBe(gathered);
        await call(ops, 'select', source, picks, { ...options, out: selected });
        await call(ops, 'nonzero', source, { ...options, out: places.reinterpret('uint32') });
        expect([contents(gathered), selected.get(0), contents(places)]).toEqual([[5, 4], 4, [0, 1]]);
        expect(() => selected.get(1)).toThrow(error);
      });
    });
  });

  test('a write that comes while a poisoned out waits for its result is not undone', async () => {
    const v = owned(UVec.full('int32', 2 ** 18, 1, { device }));
    const front = v.view(0, v.length - 1);
    v.view(front.length).lease('write', { device }).abort();
    if (device !== 'cpu') slowFill(device, owned(ints([0])), 1);
    const selecting = ops.selectAsync(front, front, { out: v, device });
    front.fill(9);
    await selecting;
    expect(new Set(front.toTypedArray())).toEqual(new Set([9]));
  });

  describe('scan', () => {
    test.each([
      ['uint8', 255, 'uint64'],
      ['int8', -128, 'int64'],
      ['uint16', 65535, 'uint64'],
      ['int16', -32768, 'int64'],
    ] as const)('of %s gives 64-bit sums', (dtype, value, wide) => {
      const sums = owned(ops.scan(owned(UVec.full(dtype, 200_000, value)), { device }));
      expect([sums.dtype, sums.get(2), sums.get(199_999)]).toEqual([wide, BigInt(3 * value), BigInt(200_000 * value)]);
    });

    test.each([
      ['uint8', [200, 200, 200], 'uint8', [200, 144, 88]],
      ['uint8', [200, 200, 200], 'int32', [200, 400, 600]],
      ['int8', [5, -7, 9], 'uint32', [5, 2 ** 32 - 2, 7]],
      ['int32', [300, -1, 1000], 'uint8', [44, 43, 19]],
      ['int32', [2 ** 31 - 1, 1, 1], 'int64', [2n ** 31n - 1n, 2n ** 31n, 2n ** 31n + 1n]],
      ['uint32', [2 ** 32 - 1, 1, 1], 'int64', [2n ** 32n - 1n, 2n ** 32n, 2n ** 32n + 1n]],
      ['int32', [2 ** 24 + 1, 1, -2], 'float32', [2 ** 24, 2 ** 24 + 2, 2 ** 24]],
      ['float32', [2 ** 24, 1, 1], 'float64', [2 ** 24, 2 ** 24 + 1, 2 ** 24 + 2]],
      ['float64', [0.5, 0.75, 1e9], 'int16', [0, 1, 32767]],
    ] as const)('of %s %j is stored as %s', (dtype, values, to, expected) => {
      const source = owned(UVec.from(values, { dtype }));
      expect(contents(owned(ops.scan(source, { device, dtype: to })))).toEqual(expected);
      const out = owned(UVec.zeros(to, 3));
      ops.scan(source, { device, out: out.tensor([3], { strides: [-1], offset: 2 }) });
      expect(contents(out).reverse()).toEqual(expected);
    });

    test('widens along an axis, and refuses an out of another type than dtype', () => {
      const columns = owned(UVec.full('uint8', 6, 200)).tensor([3, 2]);
      const sums = owned(ops.scan(columns, { device, axis: 0, exclusive: true }));
      expect(contents(sums.vector)).toEqual([0n, 0n, 200n, 200n, 400n, 400n]);
      expect(() => ops.scan(columns, { dtype: 'int32', out: UVec.zeros('uint32', 6) })).toThrow(refusal('DTYPE'));
    });
  });
});
