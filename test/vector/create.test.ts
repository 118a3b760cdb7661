import { type DType, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { contents, NO_TRANSFERS } from '../support/vectors.js';

test('a vector is made on the host unless a device is named', () => {
  const made = [
    UVec.zeros('int32', 2),
    UVec.full('int32', 2, 1),
    UVec.uninitialized('int32', 2),
    UVec.from(Int32Array.of(1)),
    UVec.scalar('int32', 1),
  ];
  for (const v of made) expect(v.validOn()).toEqual(['cpu']);
});

describe.each(allDevices)('on %s', (device) => {
  test.each([
    ['zeros', () => UVec.zeros('int16', 3, { device }), [0, 0, 0]],
    ['full', () => UVec.full('int16', 3, -7, { device }), [-7, -7, -7]],
    ['from', () => UVec.from(Int16Array.of(1, 2, 3), { device }), [1, 2, 3]],
    ['scalar', () => UVec.scalar('int16', 9, { device }), [9]],
  ])('%s makes an owner that is valid there only', (_, make, expected) => {
    const v = make();
    const { length } = expected;
    expect(v).toBeInstanceOf(UVec);
    expect(v).toMatchObject({ dtype: 'int16', length, byteLength: 2 * length, capacity: length, begin: 0 });
    expect(v).toMatchObject({ isOwner: true, disposed: false });
    expect(contents(v)).toEqual(expected);
    expect(v.validOn()).toEqual([device]);
    expect(v.transfers()).toEqual(NO_TRANSFERS);
  });

  test('uninitialized makes a vector that can be read and written', () => {
    const v = UVec.uninitialized('float64', 3, { device });
    expect(v.toTypedArray()).toHaveLength(3);
    v.fill(0.5);
    expect(contents(v)).toEqual([0.5, 0.5, 0.5]);
  });

  test.each([16, 1 << 20])('zeros clears %i bytes that another vector has used', (length) => {
    UVec.full('uint8', length, 255, { device }).dispose();
    const bytes = UVec.zeros('uint8', length, { device }).toTypedArray();
    expect(bytes.findIndex((byte) => byte !== 0)).toBe(-1);
  });

  test('capacity does not change the length', () => {
    const v = UVec.full('int32', 2, 5, { device, capacity: 100 });
    expect(v).toMatchObject({ length: 2, byteLength: 8, capacity: 100 });
    expect(v.read((xs) => [...xs])).toEqual([5, 5]);
  });

  describe.each(forms)('from, %s', (_, call) => {
    test.each([
      ['a typed array', () => Float32Array.of(1, 2, 3), undefined, 'float32'],
      ['part of a typed array', () => Int16Array.of(0, 1, 2, 3, 4).subarray(1, 4), undefined, 'int16'],
      ['a Buffer', () => Buffer.from([1, 2, 3]), undefined, 'uint8'],
      ['an array', () => [1, 2, 3], 'uint32', 'uint32'],
      ['a Set', () => new Set([1, 2, 3]), 'int8', 'int8'],
      ['an iterator', () => [1, 2, 3].values(), 'float64', 'float64'],
    ])('copies %s', async (_, source, dtype, expected) => {
      const v = await call(UVec, 'from', source(), { device, dtype });
      expect(v.dtype).toBe(expected);
      expect(v.validOn()).toEqual([device]);
      expect(contents(v)).toEqual([1, 2, 3]);
    });

    test('keeps no tie to the source', async () => {
      const source = Int32Array.of(1, 2);
      const v = await call(UVec, 'from', source, { device });
      source[0] = 9;
      v.set(1, 8);
      expect(contents(v)).toEqual([1, 8]);
      expect([...source]).toEqual([9, 2]);
    });

    test.each([
      ['an array without a dtype', [1, 2], undefined, ['ARGUMENT', 'DTYPE']],
      ['an element that does not fit', [1, 300], 'uint8', ['DTYPE']],
      ['a number', 5, 'uint8', ['ARGUMENT']],
      ['null', null, 'uint8', ['ARGUMENT']],
    ])('refuses %s', async (_, source, dtype, codes) => {
      await expect(call(UVec, 'from', source, { device, dtype })).rejects.toEqual(refusal(...codes));
    });
  });

  test.each([-1, 1.5, Number.NaN, Number.POSITIVE_INFINITY, '3', undefined])('a length of %s is refused', (bad) => {
    const length = bad as number;
    const refused = refusal('RANGE', 'ARGUMENT');
    expect(() => UVec.zeros('int32', length, { device })).toThrow(refused);
    expect(() => UVec.full('int32', length, 1, { device })).toThrow(refused);
    expect(() => UVec.uninitialized('int32', length, { device })).toThrow(refused);
  });

  test('a vector larger than any memory is refused', () => {
    expect(() => UVec.uninitialized('float64', 2 ** 49, { device })).toThrow(refusal('OUT_OF_MEMORY', 'LIMIT'));
  });
});

test.each(['float', 'Float32', 'toString', undefined])('the element type %s is refused', (dtype) => {
  expect(() => UVec.zeros(dtype as DType, 1)).toThrow(refusal('ARGUMENT', 'DTYPE'));
});

test('a long plain array is converted in several turns of the event loop, as it was at the call', async () => {
  const values = Array.from({ length: 200_000 }, (_, i) => i);
  let turns = 0;
  let immediate = setImmediate(function count() {
    turns++;
    immediate = setImmediate(count);
  });
  const making = UVec.fromAsync(values, { dtype: 'int32' });
  values.fill(0);
  const v = await making.finally(() => clearImmediate(immediate));
  expect([turns > 3, v.get(199_999)]).toEqual([true, 199_999]);
});
