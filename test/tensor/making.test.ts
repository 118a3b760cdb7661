// Making tensors, and getting their elements back.
import { array, memoryStats, record, struct, Tensor, UVec } from 'uvec';
import { sum } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { counting, range } from '../support/vectors.js';

const elements = (tensor) => [...tensor.toTypedArray()];

describe.each(allDevices)('on %s', (device) => {
  test('zeros and full own their vectors', () => {
    const [zeros, full] = [Tensor.zeros('int64', [2, 1], { device }), Tensor.full('float32', [], 1.5, { device })];
    expect([zeros.shape, elements(zeros), full.shape, full.get()]).toEqual([[2, 1], [0n, 0n], [], 1.5]);
    expect(full.vector.validOn()).toContain(device);
    full.dispose();
    expect(thrownBy(() => full.toTypedArray())).toEqual(refusal('DISPOSED'));
  });

  describe.each(forms)('%s', (_, call) => {
    const pair = array('int8', 2);
    test.each([
      ['a typed array', Int32Array.of(1, 2, 3), {}, [3], [1, 2, 3]],
      ['one with a shape', Int32Array.of(1, 2, 3, 4), { shape: [-1, 1, 2] }, [2, 1, 2], [1, 2, 3, 4]],
      ['nested arrays', [[[1, 2]], [[3, 4]]], { dtype: 'uint64' }, [2, 1, 2], [1n, 2n, 3n, 4n]],
      ['those with another shape', [[1], [2]], { dtype: 'int8', shape: [1, 2] }, [1, 2], [1, 2]],
      ['typed rows', [Float32Array.of(1, 2), Float32Array.of(0, 3, 4).subarray(1)], {}, [2, 2], [1, 2, 3, 4]],
      ['values and bits of float16', [[1], Uint16Array.of(0x4000)], { dtype: 'float16' }, [2, 1], [0x3c00, 0x4000]],
      ['empty rows', [[], []], { dtype: 'int8' }, [2, 0], []],
      ['nothing', [], { dtype: 'int8' }, [0], []],
      ['structs', [[{ x: 1 }], [{ x: 2 }]], { dtype: struct({ x: 'int8' }) }, [2, 1], [{ x: 1 }, { x: 2 }]],
      ['elements that are arrays', [[[1, 2]]], { dtype: pair }, [1, 1], [[1, 2]]],
    ])('from takes %s', async (_, source, options, shape, values) => {
      const tensor = await call(Tensor, 'from', source, { ...options, device });
      expect([tensor.shape, elements(tensor)]).toEqual([shape, values]);
      expect(tensor.vector.isOwner).toBe(true);
    });

    test('toTypedArray gives the elements of any view, in order', async () => {
      const t = counting(14, device).tensor([-1, 2, 3], { offset: 2 });
      for (const [view, values] of [
        [t.at(1), range(8, 14)],
        [t.at(0).transpose(), [2, 5, 3, 6, 4, 7]],
        [t.transpose().slice(1, 2, -1, -2).at(1), [10, 13, 8, 11]],
        [t.slice(2, 1, 1), []],
        [t.vector.readonly().tensor([2, 2], { strides: [0, 1] }), [0, 1, 0, 1]],
      ])
        expect([...(await call(view, 'toTypedArray'))]).toEqual(values);
    });
  });

  describe('field', () => {
    const point = struct({ x: 'float32', y: 'float32', z: 'float32' });
    const body = struct({ id: 'uint8', mass: 'float64', cells: array(array('int16', 2), 2), at: point });
    const bodyAt = (n) => ({
      id: n,
      mass: n / 2,
      cells: [
        [n, 1],
        [2, 0 - n],
      ],
      at: { x: 0, y: 10 * n, z: 0 },
    });
    const bodies = () => UVec.from(range(0, 4).map(bodyAt), { dtype: body, device });

    test('shows one member of a view, and an array adds its axes', () => {
      const view = bodies().view(2);
      expect([view.field('mass').dtype, elements(view.field('mass'))]).toEqual(['float64', [1, 1.5]]);
      expect(view.field('cells').shape).toEqual([2, 2, 2]);
      expect(elements(view.field('cells'))).toEqual([2, 1, 2, -2, 3, 1, 2, -3]);
      expect(elements(view.field('at.y'))).toEqual([20, 30]);
      expect(elements(Tensor.attach(structuredClone(view.field('at.y').share())))).toEqual([20, 30]);
      expect(view.view(2).field('at.z').shape).toEqual([0]);
    });

    test('takes a result, and leaves the other members', () => {
      const v = bodies();
      sum(Tensor.full('float32', [4, 3], 2), { axis: 1, out: v.field('mass'), device });
      expect([...v]).toEqual(range(0, 4).map((n) => ({ ...bodyAt(n), mass: 6 })));
      const out = v.readonly().field('mass');
      expect(thrownBy(() => sum(Tensor.zeros('float32', [4, 1]), { axis: 1, out }))).toEqual(refusal('READONLY'));
    });

    test('gives structs where a stride can, and else names the way', () => {
      const lines = UVec.from([{ a: { x: 1, y: 2, z: 3 }, b: { x: 4, y: 5, z: 6 } }], {
        dtype: struct({ a: point, b: point }),
        device,
      });
      expect(elements(lines.field('b'))).toEqual([{ x: 4, y: 5, z: 6 }]);
      expect(() => bodies().field('at')).toThrow(/DTYPE.*'at\.x'/);
      expect(() => bodies().field('toString')).toThrow(/ARGUMENT.*id, mass, cells, at/);
      expect(thrownBy(() => counting(1).field('x'))).toEqual(refusal('DTYPE'));
    });
  });
});

test.each(accelerators)('toTypedArray of a column on %s moves no gaps, and keeps no copy', async (device) => {
  const t = Tensor.full('int32', [1000, 100], 7, { device });
  const { usedBytes } = memoryStats(device);
  expect(elements(t.transpose().at(3))).toEqual(Array(1000).fill(7));
  expect(t.vector.validOn()).toEqual([device]);
  await expect.poll(() => memoryStats(device).usedBytes).toBeLessThanOrEqual(usedBytes);
});

test('fromAsync lets the event loop turn', async () => {
  const rows = range(0, 100_000).map((n) => [n, -n]);
  const [pending, turned] = [
    Tensor.fromAsync(rows, { dtype: 'int32' }),
    new Promise((resolve) => setImmediate(resolve)),
  ];
  expect(await Promise.race([pending, turned])).toBeUndefined();
  expect((await pending).get(99_999, 1)).toBe(-99_999);
});

const cycle: unknown[] = [];
cycle.push(cycle);
const dtype = 'int8';

test.each([
  [
    () =>
      Tensor.from(
        [
          [[1], [2]],
          [[3], [4, 5]],
        ],
        { dtype },
      ),
    /LENGTH: source\[1\]\[1\] has a length of 2, where an array of 1/,
  ],
  [() => Tensor.from([[1], 2], { dtype }), /LENGTH: source\[1\] is 2/],
  [() => Tensor.from([[1], [[2]]], { dtype }), /DTYPE/],
  [() => Tensor.from([[1], [300]], { dtype }), /300/],
  [() => Tensor.from([[1]]), /ARGUMENT.*dtype/],
  [() => Tensor.from([new Int8Array(1), new Uint8Array(1)]), /DTYPE.*uint8.*int8/],
  [() => Tensor.from(cycle, { dtype }), /RANGE.*8 dimensions/],
  [() => Tensor.from(counting(1)), /ARGUMENT/],
  [
    () => Tensor.from(new Int8Array(6), { shape: [4, -1] }),
    /LENGTH: the 6 elements of the source do not make \[4, -1\]/,
  ],
  [() => Tensor.zeros(dtype, 3), /ARGUMENT: shape/],
  [() => Tensor.zeros(dtype, [-1]), /RANGE/],
  [() => Tensor.zeros(dtype, [2 ** 30, 2 ** 20]), /LIMIT/],
  [() => counting(7).tensor([-1, 2]), /LENGTH: the 7 elements of the vector/],
  [() => counting(4).tensor([-1, -1]), /ARGUMENT/],
  [() => counting(4).tensor([-1], { strides: [2] }), /RANGE/],
  [() => counting(4).tensor([4]).transpose(), /ARGUMENT.*two axes/],
  [() => counting(4).tensor([2, 2]).transpose(0, 1), /ARGUMENT.*permute/],
  [() => ((t) => record('cpu', () => t.toTypedArray()))(counting(4).tensor([2, 2]).transpose()), /inside record/],
])('%s is refused', (call, message) => {
  expect(call).toThrow(message);
});
