import { type DType, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { contents, counting, NO_TRANSFERS, seenOn, sum } from '../support/vectors.js';

type Ints = UVec<'int32'>;

const lengths = (views: Ints[]) => views.map(({ length }) => length);

describe.each(allDevices)('on %s', (device) => {
  test('a view shares the storage of its vector', () => {
    const v = counting(6, device);
    const part = v.view(2, 5);
    expect(part).toMatchObject({ dtype: 'int32', begin: 2, length: 3, byteLength: 12, isOwner: false });
    addOn(device, part, 10);
    v.set(2, -1);
    expect(contents(v)).toEqual([0, 1, -1, 13, 14, 5]);
    expect(part.read((xs) => [...xs])).toEqual([-1, 13, 14]);
  });

  test('a view of a view counts from its parent', () => {
    const inner = counting(10, device).view(2, 8).view(3);
    expect(inner).toMatchObject({ begin: 5, length: 3 });
    expect(contents(inner)).toEqual([5, 6, 7]);
  });

  test.each<[string, (v: Ints) => Ints[]]>([
    ['splitAt', (v) => v.splitAt(3)],
    ['split', (v) => v.split(3)],
    ['chunks', (v) => v.chunks(3)],
    ['chunksExact', (v) => [...v.chunksExact(3).chunks, v.chunksExact(3).remainder]],
  ])('%s covers a view in order and moves nothing', (_, cut) => {
    const v = counting(10, device);
    expect(cut(v.view(1, 9)).flatMap((part) => contents(part))).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(v.transfers()).toEqual(NO_TRANSFERS);
  });

  test('reinterpret shows the same bytes as another type', () => {
    const v = UVec.from(Float32Array.of(0, 1, -2), { device });
    expect(contents(v.reinterpret('uint32'))).toEqual([0, 0x3f800000, 0xc0000000]);
    const bytes = v.view(1, 2).reinterpret('uint8');
    expect(bytes).toMatchObject({ dtype: 'uint8', length: 4, byteLength: 4 });
    bytes.set(3, 0xbf);
    expect(v.read((xs) => [...xs])).toEqual([0, -1, -2]);
  });

  test('a host write to one byte of an element reaches the device', () => {
    const v = UVec.full('int32', 2, 0x01010101, { device });
    v.reinterpret('uint8').view(5, 6).fill(2, { device: 'cpu' });
    expect(v.get(1)).toBe(0x01010201);
    expect(seenOn(device, v)).toEqual([0x01010101, 0x01010201]);
  });
});

test.each([
  [5, 2],
  [0, 11],
  [11, undefined],
  [-1, 3],
  [0, -1],
  [0.5, 3],
  [0, Number.NaN],
])('view(%s, %s) of 10 elements is refused, not clamped', (begin, end) => {
  expect(() => counting(10).view(begin, end)).toThrow(refusal('RANGE'));
  expect(() => counting(30).view(10, 20).view(begin, end)).toThrow(refusal('RANGE'));
});

test('splitAt cuts anywhere from the start to the end', () => {
  const v = counting(4);
  expect([0, 1, 4].map((mid) => lengths(v.splitAt(mid)))).toEqual([
    [0, 4],
    [1, 3],
    [4, 0],
  ]);
  for (const mid of [5, -1, 1.5]) expect(() => v.splitAt(mid)).toThrow(refusal('RANGE'));
});

test.each([
  [10, 1, undefined, [10]],
  [10, 3, undefined, [4, 3, 3]],
  [11, 4, undefined, [3, 3, 3, 2]],
  [2, 4, undefined, [1, 1, 0, 0]],
  [0, 2, undefined, [0, 0]],
  [20, 3, 4, [8, 8, 4]],
  [8, 3, 4, [4, 4, 0]],
])('%i elements split in %i, in multiples of %s', (length, parts, multipleOf, expected) => {
  expect(lengths(counting(length).split(parts, { multipleOf }))).toEqual(expected);
});

test('split cuts at multiples although the length is not one', () => {
  const parts = counting(22).split(3, { multipleOf: 4 });
  expect(parts.map(({ begin }) => begin % 4)).toEqual([0, 0, 0]);
  expect(sum(lengths(parts))).toBe(22);
});

test.each([
  [10, 4, [4, 4, 2], [4, 4], 2],
  [8, 4, [4, 4], [4, 4], 0],
  [3, 4, [3], [], 3],
  [0, 4, [], [], 0],
])('%i elements in chunks of %i', (length, size, all, exact, rest) => {
  const v = counting(length);
  const { chunks, remainder } = v.chunksExact(size);
  expect(lengths(v.chunks(size))).toEqual(all);
  expect(lengths(chunks)).toEqual(exact);
  expect(remainder).toMatchObject({ begin: length - rest, length: rest });
});

test.each([0, -1, 1.5, Number.NaN])('%d is no number of parts and no chunk size', (n) => {
  const v = counting(4);
  const refused = refusal('ARGUMENT', 'RANGE');
  expect(() => v.split(n)).toThrow(refused);
  expect(() => v.split(2, { multipleOf: n })).toThrow(refused);
  expect(() => v.chunks(n)).toThrow(refused);
  expect(() => v.chunksExact(n)).toThrow(refused);
});

test('reinterpret refuses a ragged length, a misaligned start and an unknown type', () => {
  const bytes = UVec.zeros('uint8', 16);
  expect(() => bytes.view(0, 6).reinterpret('int32')).toThrow(refusal());
  expect(() => bytes.view(2, 10).reinterpret('int32')).toThrow(refusal());
  expect(() => bytes.reinterpret('int' as DType)).toThrow(refusal('ARGUMENT', 'DTYPE'));
});

test('leases through views of different types conflict by their bytes', () => {
  const v = counting(2);
  const bytes = v.reinterpret('uint8');
  v.view(1).write(() => {
    expect(bytes.get(3)).toBe(0);
    expect(() => bytes.get(4)).toThrow(refusal('DEADLOCK'));
  });
});
