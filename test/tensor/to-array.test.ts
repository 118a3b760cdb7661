import { struct, Tensor } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test.each([
    [
      'int8',
      [
        [
          [1, -2],
          [3, 4],
        ],
        [
          [5, 6],
          [7, 8],
        ],
        [
          [9, 10],
          [11, 12],
        ],
      ],
    ],
    ['float16', [[0.5, NaN, -0]]],
    ['uint64', [2n ** 63n, 1n]],
    [struct({ id: 'int16', at: 'float64' }), [[{ id: 1, at: 0.1 }], [{ id: 2, at: 3 }]]],
    ['float32', range(0, 3).map((row) => range(row, row + 40_000))],
  ])('toArray gives back what from was given: case %#', async (dtype, values) => {
    using tensor = Tensor.from(values, { dtype, device });
    expect(tensor.toArray()).toStrictEqual(values);
    expect(await tensor.toArrayAsync()).toStrictEqual(values);
  });

  test('toArray follows the strides, and takes empty axes and none', () => {
    using tensor = Tensor.from(
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
      { dtype: 'int32', device },
    );
    expect(tensor.transpose().slice(0, 2, 0, -1).toArray()).toEqual([
      [3, 6],
      [2, 5],
    ]);
    expect([tensor.slice(1, 0, 0), tensor.slice(0, 0, 0), tensor.at(1).at(2)].map((each) => each.toArray())).toEqual([
      [[], []],
      [],
      6,
    ]);
  });
});

test('toArray refuses what would fill the heap', () => {
  using one = Tensor.zeros('uint8', [1]);
  for (const shape of [
    [2 ** 12, 2 ** 13],
    [2 ** 30, 0],
  ])
    expect(() => one.vector.tensor(shape, { strides: [0, 0] }).toArray()).toThrow(refusal('LIMIT'));
});
