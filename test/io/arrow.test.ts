import { createRequire } from 'node:module';
import * as arrow from 'apache-arrow';
import { memoryStats, struct, UVec } from 'uvec';
import { fromArrow, fromArrowAsync, toArrow } from 'uvec/arrow';
import { failNext } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { contents, counting, NO_TRANSFERS, range } from '../support/vectors.js';

const TYPES = [
  ['int8', new arrow.Int8(), [-128, 0, 127]],
  ['uint8', new arrow.Uint8(), [0, 1, 255]],
  ['int16', new arrow.Int16(), [-32768, 0, 32767]],
  ['uint16', new arrow.Uint16(), [0, 1, 65535]],
  ['int32', new arrow.Int32(), [-(2 ** 31), 0, 1]],
  ['uint32', new arrow.Uint32(), [0, 1, 2 ** 32 - 1]],
  ['int64', new arrow.Int64(), [-(2n ** 63n), 0n, 2n ** 63n - 1n]],
  ['uint64', new arrow.Uint64(), [0n, 1n, 2n ** 64n - 1n]],
  ['float16', new arrow.Float16(), [-1.5, 0.25, 65504]],
  ['float32', new arrow.Float32(), [-1.5, NaN, Infinity]],
  ['float64', new arrow.Float64(), [-0, Math.PI, 1e300]],
] as const;

const int32s = (values) => arrow.vectorFromArray(values, new arrow.Int32());
const listOf = (type, List = arrow.List) => new List(new arrow.Field('item', type, true));
const throughIpc = (column) => arrow.tableFromIPC(arrow.tableToIPC(new arrow.Table({ column }))).getChild('column');

/** Lists of `size` items each. `valid` has a bit for each of the first 8 lists. */
function lists(items: arrow.Vector, size: number, valid?: number) {
  const type = new arrow.FixedSizeList(size, new arrow.Field('item', items.type, true));
  const nullBitmap = valid === undefined ? undefined : Uint8Array.of(valid);
  return arrow.makeVector(arrow.makeData({ type, length: items.length / size, child: items.data[0], nullBitmap }));
}

describe.each(allDevices)('fromArrow on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    const convert = (column) => call({ fromArrow, fromArrowAsync }, 'fromArrow', column, { device });

    test.each(TYPES)('copies %s, as it is built and as it is read', async (dtype, type, values) => {
      const column = arrow.vectorFromArray(values, type);
      for (const source of [column, throughIpc(column)]) {
        const v = await convert(source);
        expect([v.dtype, [...v], v.validOn(), v.isOwner]).toEqual([dtype, values, [device], true]);
      }
    });

    test('joins chunks, and keeps to every slice of them', async () => {
      const column = int32s([0, 1, 2]).concat(int32s([]), int32s([3]), int32s([4, 5, 6]));
      for (const begin of range(0, 7)) {
        for (const end of range(begin, 8)) {
          const v = await convert(column.slice(begin, end));
          expect([contents(v), v.capacity, v.transfers()]).toEqual([range(begin, end), end - begin, NO_TRANSFERS]);
        }
      }
      expect((await convert(column)).validOn()).toEqual([device]);
    });

    test('flattens the embeddings that tableFromJSON makes', async () => {
      const rows = range(0, 5).map((id) => ({ id, embedding: [id, id + 0.25, id + 0.5] }));
      const v = await convert(arrow.tableFromJSON(rows).getChild('embedding'));
      expect([v.dtype, contents(v)]).toEqual(['float64', rows.flatMap(({ embedding }) => embedding)]);
    });

    const pairs = (row: number) => range(0, 3).map((i) => [6 * row + 2 * i, 6 * row + 2 * i + 1]);
    const fixed = (size, type) => new arrow.FixedSizeList(size, new arrow.Field('item', type));
    test.each([
      ['booleans', new arrow.Bool(), (row) => row % 3 === 0],
      ['lists of booleans', listOf(new arrow.Bool()), (row) => [row % 2 === 0, true, row % 3 === 0]],
      ['large lists', listOf(new arrow.Int32(), arrow.LargeList), (row) => [row, -row - 1]],
      ['lists of lists', listOf(listOf(new arrow.Int32())), pairs],
      ['lists of fixed-size lists', listOf(fixed(2, new arrow.Int32())), pairs],
      ['fixed-size lists of lists', fixed(3, listOf(new arrow.Int32())), pairs],
      ['empty lists', listOf(listOf(new arrow.Int32())), () => []],
    ])('flattens %s, chunked and sliced', async (_, type, rowAt) => {
      const chunk = (begin, end) => arrow.vectorFromArray(range(begin, end).map(rowAt), type);
      const column = chunk(0, 12).concat(chunk(12, 20));
      for (const source of [column, throughIpc(column)]) {
        for (const [begin, end] of [
          [0, 20],
          [9, 11],
          [3, 17],
        ]) {
          expect(contents(await convert(source.slice(begin, end)))).toEqual(
            range(begin, end).map(rowAt).flat(2).map(Number),
          );
        }
      }
    });

    test('flattens nested, chunked and sliced lists', async () => {
      const rows = (begin, end) => lists(lists(int32s(range(6 * begin, 6 * end)), 2), 3);
      const column = rows(0, 3).concat(rows(3, 5));
      for (const source of [column, throughIpc(column)]) {
        expect(contents(await convert(source))).toEqual(range(0, 30));
        expect(contents(await convert(source.slice(1, 5).slice(1, 3)))).toEqual(range(12, 24));
      }
    });
  });
});

describe('fromArrow', () => {
  const holed = (length, hole) => int32s(range(0, length).map((i) => (i === hole ? null : i)));

  test.each([
    ['a column', holed(40, 21), 21, 1],
    ['a later chunk', int32s([0, 1]).concat(int32s([2, null, 4])), 3, 1],
    ['a list', lists(int32s(range(0, 8)), 2, 0b1011), 2, 2],
    ["a variable list's items", arrow.vectorFromArray([[0], [1], [null], [3]], listOf(new arrow.Int32())), 2, 1],
    ["a list's items", lists(holed(12, 7), 3), 2, 3],
    ['an inner list', lists(lists(int32s(range(0, 12)), 2, 0b110111), 2), 1, 4],
    ["an inner list's items", throughIpc(lists(lists(holed(24, 13), 2), 3)), 2, 6],
  ])('names the row of a null in %s, and takes the slices beside it', (_, column, row, perRow) => {
    const error = thrownBy(() => fromArrow(column));
    expect(error).toEqual(refusal('DTYPE'));
    expect(error.message).toContain(`null in row ${row},`);
    expect(() => fromArrow(column.slice(1))).toThrow(`null in row ${row - 1},`);
    expect(contents(fromArrow(column.slice(0, row)))).toEqual(range(0, row * perRow));
    expect(contents(fromArrow(column.slice(row + 1)))).toEqual(range((row + 1) * perRow, column.length * perRow));
  });

  test('names the row of a list of another length, in a later chunk too', () => {
    const chunk = (...rows) => arrow.vectorFromArray(rows, listOf(new arrow.Int32()));
    for (const column of [chunk([1, 2], [3, 4], [5]), chunk([1, 2], [3, 4]).concat(chunk([5]))])
      expect(() => fromArrow(column)).toThrow(/LENGTH: row 2 has a list of 1 items, but row 0 has one of 2/);
  });

  test('lets the event loop turn while it unpacks booleans', async () => {
    const bits = arrow.makeData({ type: new arrow.Bool(), length: 2 ** 20, data: new Uint8Array(2 ** 17).fill(128) });
    const [pending, turned] = [fromArrowAsync(arrow.makeVector(bits)), new Promise((resolve) => setImmediate(resolve))];
    expect(await Promise.race([pending, turned])).toBeUndefined();
    expect(contents((await pending).view(2 ** 20 - 2))).toEqual([0, 1]);
  });

  test('ignores items past the last list, and refuses too few', () => {
    const { type, children } = lists(holed(6, 5), 2).data[0];
    const column = (length) => arrow.makeVector(arrow.makeData({ type, length, child: children[0] }));
    expect(contents(fromArrow(column(2)))).toEqual([0, 1, 2, 3]);
    expect(thrownBy(() => fromArrow(column(4)))).toEqual(refusal('LENGTH'));
  });

  test.each([
    ['Utf8', arrow.vectorFromArray(['a'], new arrow.Utf8())],
    ['Decimal', arrow.vectorFromArray([], new arrow.Decimal(2, 10))],
    ['Interval', arrow.vectorFromArray([], new arrow.IntervalDayTime())],
    ['List<Utf8>', arrow.vectorFromArray([['a']], listOf(new arrow.Utf8()))],
  ])('refuses %s by name', (name, column) => {
    const error = thrownBy(() => fromArrow(column));
    expect(error).toEqual(refusal('DTYPE'));
    expect(error.message).toContain(name);
  });

  test('checks its arguments', async () => {
    const column = int32s([1]);
    for (const wrong of [null, [1], new Int32Array(1), new arrow.Table({ column }), column.data[0]]) {
      expect(thrownBy(() => fromArrow(wrong))).toEqual(refusal('ARGUMENT'));
    }
    expect(thrownBy(() => fromArrow(column, { dtype: 'float32' }))).toEqual(refusal('DTYPE'));
    expect(thrownBy(() => fromArrow(column, { device: 'gpu' }))).toEqual(refusal('DEVICE'));
    await expect(fromArrowAsync(column, { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
  });

  test("takes a column of Arrow's CommonJS build, and shares no memory with it", () => {
    const values = Int32Array.of(1, 2);
    const v = fromArrow(createRequire(import.meta.url)('apache-arrow').makeVector(values), { dtype: 'int32' });
    values.fill(0);
    expect(contents(v)).toEqual([1, 2]);
  });

  test('frees the vector if a later chunk fails', async () => {
    const chunk = arrow.makeVector(new Int32Array(100_000));
    failNext('emu:1', 'copy', { after: 1 });
    expect(thrownBy(() => fromArrow(chunk.concat(chunk), { device: 'emu:1' }))).toEqual(refusal('DRIVER'));
    await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(0);
  });
});

describe('toArrow', () => {
  test.each(TYPES)('shows a view of %s without a copy, and Arrow can write it out', (dtype, type, values) => {
    const lease = UVec.from([values[1], ...values], { dtype })
      .view(1)
      .lease('read');
    const column = toArrow(lease);
    expect([String(column.type), [...column], [...throughIpc(column)]]).toEqual([String(type), values, values]);
    expect(column.data[0].values).toBe(lease.array);
    lease.release();
  });

  test.each(allDevices)('writes through to a vector from %s, and makes lists', (device) => {
    const v = counting(6, device);
    const lease = v.lease('write');
    toArrow(lease).set(0, 9);
    const rows = throughIpc(toArrow(lease, { listSize: 3 }));
    expect([...rows].map((row) => [...row].join())).toEqual(['9,1,2', '3,4,5']);
    expect(thrownBy(() => toArrow(lease, { listSize: 4 }))).toEqual(refusal('LENGTH'));
    expect(thrownBy(() => toArrow(lease, { listSize: 0 }))).toEqual(refusal('RANGE'));
    lease.release();
    expect(v.get(0)).toBe(9);
    expect(thrownBy(() => toArrow(lease))).toEqual(refusal('DISPOSED'));
  });

  test('an empty lease gives an empty column', () => {
    const lease = counting(0).lease('read');
    expect([toArrow(lease).length, toArrow(lease, { listSize: 3 }).length]).toEqual([0, 0]);
    lease.release();
  });

  test('refuses what Arrow cannot show', () => {
    expect(thrownBy(() => toArrow(counting(1)))).toEqual(refusal('ARGUMENT'));
    for (const [lease, code] of [
      ...accelerators.map((device) => [counting(1).lease('read', { device }), 'ARGUMENT']),
      [UVec.zeros('bfloat16', 1).lease('read'), 'DTYPE'],
      [UVec.zeros(struct({ x: 'int8' }), 1).lease('read'), 'DTYPE'],
    ]) {
      expect(thrownBy(() => toArrow(lease))).toEqual(refusal(code));
      lease.release();
    }
  });
});
