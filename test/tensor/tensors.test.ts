import { inspect } from 'node:util';
import * as uvec from 'uvec';
import { failNext } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { holdInWorker, inWorker } from '../support/threads.js';
import { contents, counting, NO_TRANSFERS, owned, range } from '../support/vectors.js';

const { copyTensor, struct, Tensor, UVec } = uvec;
const elements = (tensor: uvec.ReadonlyTensor) => contents(tensor.contiguous().vector);

describe('a tensor', () => {
  test('is row-major by default, and permutes and slices without a copy', () => {
    const v = counting(24);
    const t = v.tensor([2, 3, 4]);
    expect(t).toMatchObject({ shape: [2, 3, 4], strides: [12, 4, 1], offset: 0 });
    expect(t.permute(2, 0, 1).vector).toBe(v);
    expect(t.permute(2, 0, 1).get(3, 1, 2)).toBe(23);
    expect(elements(t.slice(0, 1, 2).slice(2, 1, 4, 2))).toEqual([13, 15, 17, 19, 21, 23]);
    expect(elements(v.view(4).tensor([5]).slice(0, 4, -1, -2))).toEqual([8, 6, 4]);
    expect(elements(v.tensor([2, 2], { strides: [0, -1], offset: 1 }))).toEqual([1, 0, 1, 0]);
    expect(elements(v.tensor([], { offset: 7 }))).toEqual([7]);
    expect(elements(t.slice(1, 3, 3))).toEqual([]);
  });

  test('refuses what does not fit', () => {
    const v = counting(6);
    const t = v.tensor([2, 3]);
    for (const call of [
      () => v.tensor([7]),
      () => v.tensor([-2]),
      () => v.tensor([2], { strides: [-1] }),
      () => v.tensor([2], { strides: [2 ** 52] }),
      () => v.tensor([6], { offset: 1 }),
      () => v.tensor(Array(9).fill(1)),
      () => t.get(0, 3),
      () => t.slice(2, 0, 1),
      () => t.slice(1, 0, 4),
      () => t.slice(1, 0, 3, 0),
    ]) {
      expect(call).toThrow(refusal('RANGE'));
    }
    expect(() => v.tensor([2], { strides: [1, 1] })).toThrow(refusal('LENGTH'));
    for (const call of [
      () => t.permute(0, 0),
      () => t.permute(0),
      () => t.get(0),
      () => Tensor.attach(v.share() as never),
    ]) {
      expect(call).toThrow(refusal('ARGUMENT'));
    }
  });

  test('goes to a worker, and stays read-only if it was', async () => {
    const target = UVec.zeros('int32', 6);
    const handles = [counting(6).readonly().tensor([2, 3]).permute(1, 0).share(), target.tensor([3, 2]).share()];
    const message = await inWorker(({ Tensor, copyTensor, messageOf }, list) => {
      const [from, to] = list.map((handle) => Tensor.attach(handle));
      copyTensor(from, to);
      return messageOf(() => copyTensor(to, from));
    }, handles);
    expect(message).toMatch(/^ERR_UVEC_READONLY/);
    expect(contents(target)).toEqual([0, 3, 1, 4, 2, 5]);
  });

  test('leases only what it spans', async () => {
    const v = counting(12);
    const holder = await holdInWorker(v.view(8), 'write');
    const source = counting(2).tensor([2]);
    copyTensor(source, v.tensor([2], { strides: [7] }), { timeoutMs: 0 });
    expect(() => copyTensor(source, v.tensor([2], { strides: [8] }), { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    await holder.release();
  });
});

describe.each(forms)('%s', (_form, call) => {
  test('copyTensor refuses a wrong pair, and writes nothing', async () => {
    const [v, w] = [counting(16), counting(16)];
    const square = v.tensor([4, 4]);
    const refuses = (source: unknown, target: unknown, code: string) =>
      expect(call(uvec, 'copyTensor', source, target)).rejects.toEqual(refusal(code));
    await refuses(w, square, 'ARGUMENT');
    await refuses(w.tensor([2, 8]), square, 'LENGTH');
    await refuses(w.reinterpret('float32').tensor([4, 4]), square, 'DTYPE');
    await refuses(square, w.readonly().tensor([4, 4]), 'READONLY');
    await refuses(w.tensor([4, 4]), v.tensor([4, 4], { strides: [0, 1] }), 'ARGUMENT');
    await refuses(w.tensor([2, 3]), v.tensor([2, 3], { strides: [6, 3] }), 'ARGUMENT');
    await refuses(square.permute(1, 0), square, 'ARGUMENT');
    await refuses(v.view(3).tensor([4]), v.tensor([4]), 'ARGUMENT');
    const stale = w.tensor([4, 4]);
    w.resize(15);
    await refuses(stale, square, 'RANGE');
    w.dispose();
    await refuses(stale, square, 'DISPOSED');
    expect(contents(v)).toEqual(range(0, 16));
  });

  describe.each(allDevices)('on %s', (device) => {
    test('strides (2, 220) go into (220, 2), and the gaps keep their values', async () => {
      const target = UVec.full('int32', 22_000, -1);
      const source = counting(22_000).tensor([100, 100], { strides: [2, 220] });
      await call(uvec, 'copyTensor', source, target.tensor([100, 100], { strides: [220, 2] }), { device });
      const expected = Array(22_000).fill(-1);
      for (const i of range(0, 100)) for (const j of range(0, 100)) expected[220 * i + 2 * j] = 2 * i + 220 * j;
      expect(contents(target)).toEqual(expected);
    });

    test('tensors of one vector may interleave', async () => {
      const v = counting(8);
      const pairs = v.tensor([4, 2]);
      await call(uvec, 'copyTensor', pairs.slice(1, 0, 1), pairs.slice(1, 1, 2), { device });
      expect(contents(v)).toEqual([0, 0, 2, 2, 4, 4, 6, 6]);
    });

    test('contiguous makes an owner where the data is, of structs too', async () => {
      const dtype = struct({ id: 'uint8', x: 'float32', y: 'int16' });
      const v = UVec.from(
        range(0, 6).map((id) => ({ id, x: id / 2, y: -id - 1 })),
        { dtype, device },
      );
      const copy = await call(v.tensor([2, 3]).permute(1, 0), 'contiguous');
      expect([copy.vector.isOwner, copy.vector.validOn(), copy.strides]).toEqual([true, [device], [2, 1]]);
      expect(await call(copy, 'get', 2, 1)).toEqual({ id: 5, x: 2.5, y: -6 });
      expect([...copy.vector].map(({ id }) => id)).toEqual([0, 3, 1, 4, 2, 5]);
    });
  });
});

test('a million rows of one vector may interleave', () => {
  const rows = UVec.zeros('uint8', 4e6).tensor([1e6, 4]);
  rows.vector.set(4 * 499_998 + 3, 7);
  copyTensor(rows.slice(0, 0, 500_000, 2), rows.slice(0, 1, 1e6, 4));
  expect(rows.get(999_997, 3)).toBe(7);
  expect(() => copyTensor(rows.slice(0, 0, 500_000, 2), rows.slice(0, 2, 1e6, 4))).toThrow('alias the source');
});

test('a copy in parts that breaks off keeps what another mirror has, and poisons the rest', () => {
  const [device, length] = ['emu:0', 2 ** 31 + 64] as const;
  const target = owned(UVec.uninitialized('uint8', length, { device }));
  for (const end of [target.view(0, 1), target.view(length - 1)]) end.fill(9, { device: 'cpu' });
  const source = UVec.full('uint8', 1, 5, { device }).tensor([length], { strides: [0] });
  failNext(device, 'launch', { after: 1 });
  expect(() => copyTensor(source, target.tensor([length]), { device })).toThrow(refusal('DRIVER'));
  expect([target.get(0), target.get(length - 1)]).toEqual([9, 9]);
  expect(() => target.get(1)).toThrow(refusal('POISONED'));
});

test.each(accelerators)('on %s a dense target is not copied in, and only spans move', (device) => {
  const [source, target] = [counting(100), counting(100)];
  copyTensor(source.tensor([2, 3], { offset: 10 }), target.tensor([3, 2], { offset: 4 }).permute(1, 0), { device });
  expect(target.transfers()).toEqual(NO_TRANSFERS);
  expect(source.transfers().toDevice).toEqual({ count: 1, bytes: 24 });
  expect([target.view(4, 10).validOn(), target.view(10).validOn()]).toEqual([[device], ['cpu']]);
  expect(contents(target.view(3, 11))).toEqual([3, 10, 13, 11, 14, 12, 15, 10]);
});

for (const device of gpus) {
  test(`on ${device} offsets pass 4 GiB, and counts 2³²`, () => {
    const [rows, columns] = [65_539, 65_541];
    const [a, b] = [0, 1].map(() => owned(UVec.zeros('uint8', rows * columns, { device })));
    const row = Uint8Array.from({ length: columns }, (_, i) => i % 251);
    const matrix = a.tensor([rows, columns]);
    copyTensor(UVec.from(row).tensor([rows, columns], { strides: [0, 1] }), matrix, { device });
    a.set(a.length - 2, 255);
    const transposed = b.tensor([columns, rows]);
    copyTensor(matrix.permute(1, 0), transposed);
    expect(transposed.get(columns - 2, rows - 1)).toBe(255);
    for (const i of [0, 32_768, 65_536, rows - 2]) expect(elements(transposed.slice(1, i, i + 1))).toEqual([...row]);
    expect(owned(transposed.permute(1, 0).contiguous().vector).equals(a)).toBe(true);
    expect(elements(a.tensor([2], { strides: [-65_537 * columns - 1], offset: 65_537 * columns + 8 }))).toEqual([8, 7]);
  });
}

test('a slice whose begin is past its end is empty, in either direction', () => {
  const t = UVec.zeros('int32', 12).tensor([6, 2]);
  const slices = [t.slice(0, 5, 2), t.slice(0, 6, 0, 2), t.slice(0, 1, 4, -1)];
  expect(slices.map((slice) => slice.contiguous().shape)).toEqual(Array(3).fill([0, 2]));
  expect(() => t.slice(0, 7, 2)).toThrow(refusal('RANGE'));
});

describe('other views of a tensor', () => {
  const t = counting(24).tensor([2, 3, 4]);

  test('reshape keeps the row-major order, or refuses', () => {
    expect(t.reshape([-1, 6])).toMatchObject({ dtype: 'int32', shape: [4, 6], strides: [6, 1] });
    const stepped = t.slice(2, 3, -1, -2);
    for (const shape of [
      [6, 2],
      [1, 3, 2, 2, 1],
    ])
      expect(elements(stepped.reshape(shape))).toEqual(elements(stepped));
    expect(() => stepped.reshape([12])).toThrow(refusal('ARGUMENT'));
    expect(() => t.reshape([-1, -1])).toThrow(refusal('ARGUMENT'));
    expect(() => t.reshape([5, -1])).toThrow(refusal('LENGTH'));
  });

  test('at takes one dimension away', () => {
    expect([elements(t.at(1).at(2)), t.at(1).at(2).at(3).get()]).toEqual([[20, 21, 22, 23], 23]);
    for (const call of [() => t.at(2), () => t.at(0).at(0).at(0).at(0)]) expect(call).toThrow(refusal('RANGE'));
  });

  test('it prints its type, shape and first elements', () => {
    expect(inspect(t.at(0).permute(1, 0))).toMatch(/^Tensor<int32>\(4, 3\).*0,\s+4,\s+8,\s+1,/s);
  });

  test('dispose frees only what a call has returned as new', () => {
    const copy = t.contiguous();
    for (const view of [t, copy.at(0)]) view.dispose();
    expect([t.vector.disposed, copy.vector.disposed]).toEqual([false, false]);
    copy.dispose();
    expect(copy.vector.disposed).toBe(true);
  });

  test.each(allDevices)('a contiguous one passes for a vector in a launch on %s', (device) => {
    const v = counting(6);
    const rows = v.tensor([3, 2]);
    for (const row of [0, 2, 2, 2]) add.launch({ x: rows.at(row), amount: 10, n: 2 }, { device, threads: 2 });
    expect(contents(v)).toEqual([10, 11, 2, 3, 34, 35]);
    expect(() => add.launch({ x: rows.permute(1, 0), amount: 1, n: 6 }, { device, threads: 6 })).toThrow(/contiguous/);
  });
});
