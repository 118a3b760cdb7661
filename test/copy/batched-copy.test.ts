import fc from 'fast-check';
import { array, batchedCopy, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { contents, ints } from '../support/vectors.js';

// It adds, so that an element which is copied twice shows.
const runs = batchedCopy({
  dtype: 'int32',
  params: { values: { read: 'int32' }, offsets: { read: 'uint32' }, out: { write: 'int32' }, slope: 'int32' },
  cuda: {
    length: 'offsets[range + 1] - offsets[range] // a comment',
    read: 'values[range] + slope * i',
    write: 'atomicAdd(out + offsets[range] + i, value)',
  },
  cpu: {
    length: ({ offsets }, range) => offsets[range + 1] - offsets[range],
    read: ({ values, slope }, range, i) => values[range] + slope * i,
    write({ offsets, out }, range, i, value) {
      out[offsets[range] + i] += value;
    },
  },
});

describe.each(allDevices)('on %s', (device) => {
  test.each(forms)('a reader repeats values over offsets, %s', async (_, call) => {
    const offsets = UVec.from(Uint32Array.of(0, 2, 5, 6, 9, 14), { device });
    const out = UVec.zeros('int32', 14);
    await call(runs, 'launch', { values: ints([4, 2, 7, 3, 1]), offsets, out, slope: 0 }, { ranges: 5, device });
    expect(out.validOn()).toEqual([device]);
    expect(contents(out)).toEqual([4, 4, 2, 2, 2, 7, 3, 3, 3, 1, 1, 1, 1, 1]);
    expect(offsets.transfers().toHost.count).toBe(0);
  });

  function check(lengths: number[]) {
    const offsets = new Uint32Array(lengths.length + 1);
    for (const [range, length] of lengths.entries()) offsets[range + 1] = offsets[range] + length;
    const out = UVec.zeros('int32', offsets[lengths.length] + 1, { device });
    const args = {
      values: UVec.from(Int32Array.from(lengths, (_, range) => range + 1)),
      offsets: UVec.from(offsets),
      out,
      slope: 3,
    };
    runs.launch(args, { ranges: lengths.length, device });
    const firstWrong = out.read((xs) =>
      lengths.findIndex((_, range) =>
        xs.subarray(offsets[range], offsets[range + 1]).some((x, i) => x !== range + 1 + 3 * i),
      ),
    );
    expect([firstWrong, out.get(out.length - 1)]).toEqual([-1, 0]);
    out.dispose();
  }

  test('ranges of any mix of lengths agree with a plain loop', () => {
    const length = fc.oneof(
      { weight: 60, arbitrary: fc.nat(20) },
      { weight: 1, arbitrary: fc.integer({ min: 16_000, max: 40_000 }) },
    );
    fc.assert(fc.property(fc.array(length, { maxLength: 700, size: 'max' }), check), { seed: 1, numRuns: 12 });
  });

  test('so many ranges that they go in full groups', () => check(Array.from({ length: 600_000 }, (_, i) => i % 3)));

  if (gpus.includes(device)) {
    test('more long ranges than a list has room for, and one for each other list', () =>
      check([...Array(4200).fill(16_384), 2 ** 18, 2 ** 22 + 1, 2 ** 26 + 5]));
  }

  test('a value becomes the dtype, a negative length is 0, and a parameter may have the name of a function', () => {
    const narrow = batchedCopy({
      dtype: 'uint8',
      params: { min: 'int32', max: { write: 'int32' } },
      cuda: { length: '1 - 2 * range', read: 'min', write: 'max[range] = value' },
      cpu: {
        length: (_, range) => 1 - 2 * range,
        read: ({ min }) => min,
        write: ({ max }, range, _, value) => void max.set([value], range),
      },
    });
    const max = ints([0, 0]);
    narrow.launch({ min: 300, max }, { ranges: 2, device });
    expect(contents(max)).toEqual([44, 0]);
  });

  test('records are values, members and arguments', () => {
    const Point = struct({ id: 'uint8', at: array('float64', 2) });
    const shift = batchedCopy({
      dtype: Point,
      params: { from: { read: Point, as: 'span' }, to: { overwrite: Point }, by: Point },
      cuda: { length: 'from.length', read: 'from[i]', write: 'value.at[1] += by.at[1], to[i] = value' },
      cpu: {
        length: ({ from }) => from.length,
        read: ({ from }, _, i) => from.get(i),
        write: ({ to, by }, _, i, { id, at }) => to.set(i, { id, at: [at[0], at[1] + by.at[1]] }),
      },
    });
    const [from, to] = [UVec.full(Point, 3, { id: 7, at: [1, 2] }), UVec.zeros(Point, 3)];
    shift.launch({ from, to, by: { id: 0, at: [0, 10] } }, { ranges: 1, device });
    expect(to.get(2)).toEqual({ id: 7, at: [1, 12] });
  });
});

test.each(gpus)('a wrong expression is named in the error on %s', async (device) => {
  const wrong = batchedCopy({ dtype: 'int32', params: {}, cuda: { length: '1', read: 'missing', write: 'value' } });
  await expect(wrong.compile(device)).rejects.toThrow(/^ERR_UVEC_COMPILE[\s\S]*cuda\.read/);
});

test('bad definitions and launches are refused', () => {
  const cuda = { length: '0', read: '0', write: 'value' };
  const define = (parts) => () => batchedCopy({ dtype: 'int32', params: {}, ...parts });
  for (const parts of [
    {},
    { cuda: { length: 1 } },
    { cpu: {} },
    { cpu: { length: () => 1, read: async () => 1, write() {} } },
    { cuda, params: { i: 'int32' } },
    { cuda, params: { 'a;b': 'int32' } },
  ]) {
    expect(define(parts)).toThrow(refusal('ARGUMENT'));
  }
  expect(() => define({ cuda })().launch({}, { ranges: -1 })).toThrow(refusal('RANGE'));
  expect(() => define({ cuda })().launch({}, { ranges: 1, device: 'emu:0' })).toThrow(refusal('DEVICE'));
});
