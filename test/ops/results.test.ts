// Known answers, `out`, and refusals.
import { readdirSync, statSync } from 'node:fs';
import { copyTensor, struct, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { randomSource } from '../support/random.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  const floats = (...values: number[]) => UVec.from(Float32Array.from(values), { device });

  test('sums lose nothing to the type of the elements', () => {
    expect(contents(ops.sum(owned(UVec.full('float32', 2 ** 25, 1, { device }))))).toEqual([33554432]);
    expect(contents(ops.sum(UVec.full('int32', 3, 2 ** 31 - 1, { device })))).toEqual([6442450941n]);
  });

  test('ties go to the lowest index, and NaN wins', () => {
    expect([floats(1, 3, 3), floats(1, NaN, 3)].map((v) => ops.argMax(v).get(0))).toEqual([1, 1]);
    expect([ops.argMin(floats(1, NaN, 0)).get(0), ops.min(floats(1, NaN, 0)).get(0)]).toEqual([1, NaN]);
    expect(contents(ops.topK(UVec.full('int8', 100_000, 7, { device }), 50).indices)).toEqual(range(0, 50));
    expect(contents(ops.topK(floats(1, 2), 0).values)).toEqual([]);
  });

  test('convert rounds and saturates', () => {
    expect(contents(ops.convert(ops.convert(floats(65519.99, 65520), 'float16'), 'float64'))).toEqual([
      65504,
      Infinity,
    ]);
    expect(contents(ops.convert(floats(2.5, -1, 300, NaN), 'uint8'))).toEqual([2, 0, 255, 0]);
  });

  test('sums and scans of floats give the same bits every time, wherever the elements lie', () => {
    const random = randomSource(5);
    const values = Float64Array.from({ length: 1_000_003 }, () => (random() - 0.5) * 10 ** (9 * random()));
    const shifted = UVec.zeros('float64', values.length + 1, { device }).view(1);
    shifted.copyFrom(values, { device });
    const sources = [UVec.from(values, { device }), shifted];
    const hashes = range(0, 12).map((run) =>
      [ops.sum, ops.scan].map((op) => owned(op(sources[run % 2])).hash()).join(),
    );
    expect(new Set(hashes).size).toBe(1);
  });

  describe.each(forms)('in the %s form', (_, call) => {
    test('results are new where the data is, or where the call says', async () => {
      const v = ints([3, 1, 2], device);
      const calls = { sum: [], min: [], max: [], argMin: [], argMax: [], scan: [], sort: [], argSort: [], nonzero: [] };
      const all = { ...calls, convert: ['int8'], select: [v], gather: [ints([0], device)] };
      const found = {};
      for (const [name, rest] of Object.entries(all)) {
        const result = await call(ops, name, v, ...rest);
        expect(result.validOn()).toContain(device);
        found[name] = contents(result).join('');
      }
      expect(Object.values(found).join(' ')).toBe('6 1 3 1 0 346 123 120 012 312 312 3');
      expect((await call(ops, 'topK', v, 2, { device: 'emu:1' })).values.validOn()).toEqual(['emu:1']);
    });

    test('out may overlap the source', async () => {
      const v = counting(6000, device);
      const out = v.view(1000);
      expect(await call(ops, 'sort', v.view(0, 5000), { out, descending: true })).toBe(out);
      expect(contents(v)).toEqual([...range(0, 1000), ...range(0, 5000).reverse()]);
      const w = ints([2, 0, 1], device);
      await call(ops, 'gather', w, w, { out: w });
      await call(ops, 'scan', w, { out: w });
      expect(contents(w)).toEqual([1, 3, 3]);
    });

    test('the gaps of a strided out keep their values', async () => {
      const [values, indices] = [UVec.full('int32', 4, 9, { device }), UVec.zeros('uint32', 2)];
      const out = { values: values.tensor([2], { strides: [-2], offset: 3 }), indices };
      await call(ops, 'topK', ints([5, 7, 6], device), 2, { out });
      expect([contents(values), contents(indices)]).toEqual([
        [9, 6, 9, 7],
        [1, 2],
      ]);
    });

    test('select gives the part of out that it has filled', async () => {
      const [v, out] = [ints([4, 0, 5], device), UVec.full('int32', 3, 9, { device })];
      expect(contents(await call(ops, 'select', v, v, { out }))).toEqual([4, 5]);
      await expect(call(ops, 'select', v, v, { out: out.view(2) })).rejects.toEqual(refusal('LENGTH'));
      expect(contents(out)).toEqual([4, 5, 9]);
    });

    test.each([-1, 3])('the index %i writes nothing, or is skipped', async (wrong) => {
      const [v, at, out] = [ints([5, 6, 7], device), ints([2, wrong], device), ints([8, 9], device)];
      for (const wait of [{}, { timeoutMs: 20_000 }]) {
        await expect(call(ops, 'gather', v, at, { out, ...wait })).rejects.toThrow(/RANGE.*position 1 .* below 3/);
        await expect(call(ops, 'scatter', v, at, out, wait)).rejects.toEqual(refusal('RANGE'));
      }
      expect([...contents(v), ...contents(out)]).toEqual([5, 6, 7, 8, 9]);
      expect(contents(await call(ops, 'gather', v, at, { outOfRange: 'skip' }))).toEqual([7, 0]);
      await call(ops, 'scatter', v, at, out, { outOfRange: 'skip' });
      expect(contents(v)).toEqual([5, 6, 8]);
    });
  });

  test('records are selected, gathered and scattered whole', () => {
    const Point = struct({ x: 'uint8', y: 'uint8', z: 'uint8' });
    const points = UVec.from(Uint8Array.from(range(0, 9)), { device }).reinterpret(Point);
    const bytesOf = (v) => contents(v.reinterpret('uint8')).join('');
    const gathered = ops.gather(points, ints([2, 0]));
    expect([bytesOf(gathered), bytesOf(ops.select(points, ints([0, 1, 1])))]).toEqual(['678012', '345678']);
    ops.scatter(points, ints([1, 1]), gathered);
    expect(bytesOf(points)).toBe('012012678');
  });
});

test.each([
  ['ARGUMENT', () => ops.sum([1, 2])],
  ['ARGUMENT', () => ops.sort(ints([1]), { descending: 'yes' })],
  ['ARGUMENT', () => ops.argMax(ints([1]), { indexType: 'int32' })],
  ['ARGUMENT', () => ops.topK(ints([1]), 1, { out: ints([1]) })],
  ['ARGUMENT', () => ops.gather(ints([1]), ints([0]), { outOfRange: 'clip' })],
  ['ARGUMENT', () => ops.sort(ints([1, 2]), { out: ints([0]).tensor([2], { strides: [0] }) })],
  ['ARGUMENT', () => ops.gather(ints([1]).tensor([1, 1]), ints([0]), { axis: 1 })],
  ['ARGUMENT', () => ops.nonzero(ints([1]), { axis: 0 })],
  ['LIMIT', () => ops.sum(ints([1]).tensor([2 ** 24, 2 ** 24], { strides: [0, 0] }))],
  ['DTYPE', () => ops.convert(ints([1]), 'float8')],
  ['DTYPE', () => ops.sum(UVec.zeros(struct({ a: 'int32' }), 1))],
  ['DTYPE', () => ops.sum(ints([1]), { out: ints([0]) })],
  ['DTYPE', () => ops.gather(ints([1]), UVec.zeros('float32', 1))],
  ['LENGTH', () => ops.max(ints([]))],
  ['LENGTH', () => ops.scan(ints([1, 2]), { out: ints([0]) })],
  ['LENGTH', () => ops.select(ints([1, 2]), ints([1]))],
  ['LENGTH', () => ops.scatter(ints([1, 2]), ints([0]), ints([1, 2]))],
  ['RANGE', () => ops.topK(ints([1]), 2)],
  ['RANGE', () => ops.sum(ints([1]).tensor([1]), { axis: 1 })],
  ['RANGE', () => ops.argMax(ints([1]).tensor([2 ** 32], { strides: [0] }))],
  ['READONLY', () => ops.sort(ints([1]), { out: ints([1]).readonly() })],
])('%s refuses %s', (code, attempt) => {
  expect(thrownBy(attempt)).toEqual(refusal(code));
});

test('the shipped PTX stays under 6 MiB', () => {
  const folder = new URL('../../native/kernels/', import.meta.url);
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.ptx'));
  expect(files.length).toBeGreaterThan(10);
  expect(files.reduce((bytes, name) => bytes + statSync(new URL(name, folder)).size, 0)).toBeLessThan(6 << 20);
});

test("a call takes nothing over from the last one's arguments, however many operands it has", () => {
  const [x, y, positions] = [0, 1, 2].map(() => owned(UVec.zeros('int32', 4)));
  const earlier = [() => y.fill(-1), () => copyTensor(x.tensor([4]).slice(0, 3, -1, -1), y.tensor([4]))];
  const later = [
    () => x.equals(positions),
    () => ops.gather(x, positions, { out: y }).equals(x),
    () => ops.topK(x, 4).values.equals(x),
  ];
  for (const before of earlier) {
    for (const call of later) {
      before();
      expect(call()).toBe(true);
    }
  }
});
