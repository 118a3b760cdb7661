import { type DType, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { contents } from '../support/vectors.js';

const types = [
  ['int8', Int8Array, -128, 127],
  ['uint8', Uint8Array, 0, 255],
  ['int16', Int16Array, -32768, 32767],
  ['uint16', Uint16Array, 0, 65535],
  ['int32', Int32Array, -(2 ** 31), 2 ** 31 - 1],
  ['uint32', Uint32Array, 0, 2 ** 32 - 1],
  ['int64', BigInt64Array, -(2n ** 63n), 2n ** 63n - 1n],
  ['uint64', BigUint64Array, 0n, 2n ** 64n - 1n],
  ['float16', Uint16Array, -65504, 65504],
  ['bfloat16', Uint16Array, -255 * 2 ** 120, 255 * 2 ** 120],
  ['float32', Float32Array, -3.4028234663852886e38, 3.4028234663852886e38],
  ['float64', Float64Array, -Number.MAX_VALUE, Number.MAX_VALUE],
] as const;

const roundings: [DType, given: number, bits: number, stored: number][] = [
  ['float16', 1, 0x3c00, 1],
  ['float16', -2, 0xc000, -2],
  ['float16', 0.1, 0x2e66, 0.0999755859375],
  // Ties go to the even neighbour.
  ['float16', 2049, 0x6800, 2048],
  ['float16', 2051, 0x6802, 2052],
  // Rounding to float32 first would make this a tie.
  ['float16', 1 + 2 ** -11 + 2 ** -30, 0x3c01, 1 + 2 ** -10],
  ['float16', 2047.9, 0x6800, 2048],
  ['float16', 65519, 0x7bff, 65504],
  ['float16', 2 ** -14, 0x0400, 2 ** -14],
  ['float16', 2 ** -24, 0x0001, 2 ** -24],
  ['float16', 1.5 * 2 ** -24, 0x0002, 2 ** -23],
  ['float16', 2 ** -25, 0x0000, 0],
  ['bfloat16', 1, 0x3f80, 1],
  ['bfloat16', -2, 0xc000, -2],
  ['bfloat16', Math.PI, 0x4049, 3.140625],
  ['bfloat16', 257, 0x4380, 256],
  ['bfloat16', 259, 0x4382, 260],
  ['bfloat16', 1 + 2 ** -8 + 2 ** -40, 0x3f81, 1 + 2 ** -7],
  ['bfloat16', 255.9, 0x4380, 256],
  ['bfloat16', 2 ** -133, 0x0001, 2 ** -133],
];

const misfits: [DType, (number | bigint)[]][] = [
  ['int8', [128, -129, 0.5]],
  ['uint8', [256, 300, -1]],
  ['int16', [32768, -32769]],
  ['uint16', [65536, -1]],
  ['int32', [2 ** 31, -(2 ** 31) - 1, 1.5, Number.NaN, Number.POSITIVE_INFINITY]],
  ['uint32', [2 ** 32, -1]],
  ['int64', [2n ** 63n, -(2n ** 63n) - 1n, 2 ** 53, 1.5, Number.NaN]],
  ['uint64', [2n ** 64n, -1n, -1, 2 ** 53]],
  ['float16', [65520, -1e5]],
  ['bfloat16', [1e39]],
  ['float32', [1e39, -1e39]],
];

describe.each(allDevices)('on %s', (device) => {
  describe.each(types)('%s', (dtype, HostArray, least, greatest) => {
    test(`is a ${HostArray.name} on the host`, () => {
      const v = UVec.zeros(dtype, 3, { device });
      expect(v).toMatchObject({ dtype, byteLength: 3 * HostArray.BYTES_PER_ELEMENT });
      expect(v.toTypedArray()).toEqual(new HostArray(3));
      v.read((xs) => expect(xs).toBeInstanceOf(HostArray));
    });

    test('holds its least and greatest values', () => {
      const v = UVec.full(dtype, 5, greatest, { device });
      v.view(1, 3).fill(least);
      v.set(4, least);
      expect([0, 1, 2, 3, 4].map((i) => v.get(i))).toEqual([greatest, least, least, greatest, least]);
      expect(UVec.scalar(dtype, greatest, { device }).get(0)).toBe(greatest);
      expect(UVec.from([least, greatest], { dtype, device }).get(1)).toBe(greatest);
    });

    test('keeps every bit through copies', () => {
      const bytes = Uint8Array.from({ length: 64 }, (_, i) => 255 - (i >> 1));
      const v = UVec.uninitialized(dtype, 64 / HostArray.BYTES_PER_ELEMENT, { device });
      v.copyFrom(new HostArray(bytes.buffer), { device });
      expect(v.reinterpret('uint8').read((xs) => [...xs])).toEqual([...bytes]);
    });
  });

  test.each(roundings)('%s rounds %d to the nearest', (dtype, given, bits, stored) => {
    const v = UVec.full(dtype, 3, given, { device });
    v.view(1).fill(7);
    v.set(1, given);
    v.view(2).fill(given);
    expect(contents(v)).toEqual([bits, bits, bits]);
    expect(v.get(0)).toBe(stored);
  });

  test.each(['float16', 'bfloat16', 'float32', 'float64'] as const)('%s holds NaN, infinities and -0', (dtype) => {
    for (const value of [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, -0]) {
      expect(UVec.full(dtype, 2, value, { device }).get(1)).toBe(value);
    }
  });

  test('float32 rounds as Math.fround does', () => {
    expect(UVec.scalar('float32', 0.1, { device }).get(0)).toBe(Math.fround(0.1));
  });

  test.each(['int64', 'uint64'] as const)('%s takes a safe integer number and gives a bigint', (dtype) => {
    const v = UVec.full(dtype, 2, Number.MAX_SAFE_INTEGER, { device });
    v.set(1, 5);
    expect(contents(v)).toEqual([2n ** 53n - 1n, 5n]);
  });

  test.each(misfits)('%s refuses values that it cannot hold', (dtype, values) => {
    const v = UVec.full(dtype, 2, 1, { device });
    const before = contents(v);
    for (const value of values) {
      expect(() => v.set(0, value), `set ${value}`).toThrow(refusal('DTYPE'));
      expect(() => v.fill(value), `fill ${value}`).toThrow(refusal('DTYPE'));
      expect(() => UVec.full(dtype, 2, value, { device }), `full ${value}`).toThrow(refusal('DTYPE'));
      expect(() => UVec.scalar(dtype, value, { device }), `scalar ${value}`).toThrow(refusal('DTYPE'));
      expect(() => UVec.from([value], { dtype, device }), `from ${value}`).toThrow(refusal('DTYPE'));
    }
    expect(contents(v)).toEqual(before);
  });
});

test.each(types.filter(([dtype]) => !dtype.endsWith('float16')))('from infers %s', (dtype, HostArray) => {
  expect(UVec.from(new HostArray(2)).dtype).toBe(dtype);
});

test.each(types)('%s refuses what is not a number', (dtype) => {
  const v = UVec.zeros(dtype, 1);
  for (const value of ['1', true, null, undefined, {}]) {
    expect(() => v.set(0, value as never)).toThrow(refusal('DTYPE', 'ARGUMENT'));
  }
});

test.each(['float16', 'bfloat16'] as const)('every %s survives get and then set', (dtype) => {
  const all = UVec.from(Uint16Array.from({ length: 1 << 16 }, (_, bits) => bits)).reinterpret(dtype);
  const back = UVec.zeros(dtype, all.length);
  for (let bits = 0; bits < all.length; bits++) back.set(bits, all.get(bits));
  const changed = back.toTypedArray().filter((stored, bits) => stored !== bits && !Number.isNaN(all.get(bits)));
  expect(changed).toHaveLength(0);
});
