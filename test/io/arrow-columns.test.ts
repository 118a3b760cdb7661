// Arrow columns as real tables have them: with nulls, times and dictionaries.
import * as arrow from 'apache-arrow';
import { fromArrow, fromArrowAsync, validFromArrow, validFromArrowAsync } from 'uvec/arrow';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { contents, range } from '../support/vectors.js';

const calls = { fromArrow, fromArrowAsync, validFromArrow, validFromArrowAsync };
const throughIpc = (column) => arrow.tableFromIPC(arrow.tableToIPC(new arrow.Table({ column }))).getChild('column');
const list = (type) => new arrow.List(new arrow.Field('item', type, true));
const fixed = (size, type) => new arrow.FixedSizeList(size, new arrow.Field('item', type, true));
const words = () => new arrow.Dictionary(new arrow.Utf8(), new arrow.Int16());
const INT = new arrow.Int32();

describe.each(allDevices)('on %s', (device) => {
  test.each(forms)('long and short chunks with and without nulls follow each other, %s', async (_, call) => {
    const chunk = (length, every) =>
      arrow.vectorFromArray(
        range(0, length).map((n) => (n % every === 1 ? null : n)),
        INT,
      );
    const column = chunk(150_001, 37).concat(chunk(9, 1), chunk(50, 3), chunk(70_000, 1), chunk(66_000, 2)).slice(3);
    const values = await call(calls, 'fromArrow', column, { nulls: -1, device });
    const mask = await call(calls, 'validFromArrow', column, { device });
    expect(values.toTypedArray()).toEqual(Int32Array.from(column, (value) => value ?? -1));
    expect(mask.toTypedArray()).toEqual(Uint8Array.from(column, (value) => Number(value !== null)));
  });

  test.each(forms)('timestamps with nulls, sliced, in two chunks, %s', async (_, call) => {
    const start = 1_798_761_600_000_000_001n;
    const chunk = (first, valid) =>
      arrow.makeData({
        type: new arrow.TimestampNanosecond(),
        data: BigInt64Array.from(range(first, first + 4), (n) => start + BigInt(n)),
        nullBitmap: Uint8Array.of(valid),
      });
    const column = arrow.makeVector([chunk(0, 0b1010), chunk(4, 0b0101)]).slice(1, 7);
    const values = await call(calls, 'fromArrow', column, { nulls: -1n, device });
    const mask = await call(calls, 'validFromArrow', column, { device });
    expect([values.dtype, mask.dtype, mask.validOn()]).toEqual(['int64', 'uint8', [device]]);
    expect(contents(values)).toEqual([start + 1n, -1n, start + 3n, start + 4n, -1n, start + 6n]);
    expect(contents(mask)).toEqual([1, 0, 1, 1, 0, 1]);
    expect(column.data[0].values[1]).toBe(start + 2n);
  });
});

test.each([
  ['numbers', INT, []],
  ['booleans', new arrow.Bool(), []],
  ['float16', new arrow.Float16(), []],
  ['lists', list(INT), [3]],
  ['lists of booleans', list(new arrow.Bool()), [3]],
  ['fixed-size lists', fixed(2, INT), [2]],
  ['lists of fixed-size lists', list(fixed(2, INT)), [3, 2]],
  ['fixed-size lists of lists', fixed(2, list(INT)), [2, 3]],
  ['lists of lists', list(list(INT)), [2, 2]],
])('nulls at every depth of %s become the value', (_, type, sizes) => {
  let seed = 1;
  const draw = () => {
    seed = (seed * 48271) % 2147483647;
    return seed % 1000;
  };
  const isBool = String(type).includes('Bool');
  const itemOf = ([size, ...inner]) =>
    draw() < 150 ? null : size ? range(0, size).map(() => itemOf(inner)) : isBool ? draw() < 500 : draw();
  const flat = (item, [size, ...inner]) =>
    size ? range(0, size).flatMap((at) => flat(item?.[at], inner)) : [Number(item ?? 9)];
  // The first chunk does not show how long the lists are.
  const rows = [null, null, ...range(0, 90).map(() => itemOf(sizes))];
  const [first, ...others] = [
    [0, 2],
    [2, 50],
    [50, 92],
  ].map((ends) => arrow.vectorFromArray(rows.slice(...ends), type));
  const column = first.concat(...others);
  for (const source of [column, throughIpc(column)]) {
    for (const ends of [
      [0, 92],
      [1, 30],
      [13, 77],
    ]) {
      const [part, wanted] = [source.slice(...ends), rows.slice(...ends)];
      expect([...fromArrow(part, { nulls: 9 })]).toEqual(wanted.flatMap((row) => flat(row, sizes)));
      expect(contents(validFromArrow(part))).toEqual(wanted.map((row) => Number(row !== null)));
    }
  }
});

test('the value for nulls must fit, and without it the error names the option', () => {
  const column = arrow.vectorFromArray([1, null], INT);
  expect(() => fromArrow(column)).toThrow(/null in row 1.*\{ nulls: value \}/);
  for (const nulls of [NaN, 2 ** 31, null, '0', false])
    expect(() => fromArrow(column, { nulls })).toThrow(/option nulls/);
  expect(contents(fromArrow(arrow.vectorFromArray([0.5, null]), { nulls: NaN }))).toEqual([0.5, NaN]);
  expect(contents(fromArrow(arrow.vectorFromArray([false, null]), { nulls: true }))).toEqual([0, 1]);
});

test('nulls at the end need no stored values, but other items do', () => {
  const column = (valid) =>
    arrow.makeVector(arrow.makeData({ type: new arrow.Bool(), length: 2, nullBitmap: Uint8Array.of(valid) }));
  expect(contents(fromArrow(column(0), { nulls: 7 }))).toEqual([7, 7]);
  expect(thrownBy(() => fromArrow(column(2), { nulls: 7 }))).toEqual(refusal('LENGTH'));
});

test('validFromArrow takes a column of any type', () => {
  const fields = [new arrow.Field('n', INT, true)];
  const union = arrow.makeData({
    type: new arrow.SparseUnion([0], fields),
    length: 2,
    typeIds: new Int8Array(2),
    children: arrow.vectorFromArray([1, null], INT).data,
  });
  for (const [column, mask] of [
    [arrow.vectorFromArray(['a', null], new arrow.Utf8()), [1, 0]],
    [arrow.vectorFromArray([null, { n: null }], new arrow.Struct(fields)), [0, 1]],
    [arrow.vectorFromArray([null, null], new arrow.Null()), [0, 0]],
    [arrow.makeVector(union), [1, 0]],
    [arrow.vectorFromArray([], INT), []],
  ])
    expect(contents(validFromArrow(column))).toEqual(mask);
  expect(thrownBy(() => validFromArrow([1]))).toEqual(refusal('ARGUMENT'));
});

test.each([
  ...['DateDay', 'TimeSecond', 'TimeMillisecond'].map((name) => [name, 'int32', Int32Array.of(-1, 20_000)]),
  ...['DateMillisecond', 'TimeNanosecond', 'TimestampSecond', 'DurationMicrosecond'].map((name) => [
    name,
    'int64',
    BigInt64Array.of(-1n, 2n ** 62n + 1n),
  ]),
])('%s gives its integers', (name, dtype, data) => {
  const column = arrow.makeVector(arrow.makeData({ type: new (Reflect.get(arrow, name))(), data }));
  for (const source of [column, throughIpc(column)]) expect(fromArrow(source, { dtype }).toTypedArray()).toEqual(data);
});

describe('a dictionary', () => {
  const encode = (...values) => arrow.vectorFromArray(values, words());

  test('gives its codes', () => {
    const v = fromArrow(throughIpc(encode('b', 'a', null, 'b')).slice(1), { nulls: -1 });
    expect([v.dtype, contents(v)]).toEqual(['int16', [1, -1, 0]]);
    expect(
      contents(
        fromArrow(
          arrow.vectorFromArray(
            [
              ['a', 'b'],
              ['b', 'c'],
            ],
            list(words()),
          ),
        ),
      ),
    ).toEqual([0, 1, 1, 2]);
  });

  test('may be repeated or extended by later chunks', () => {
    const column = encode('a', 'b').concat(encode('a', 'b', 'c'), encode('a'), encode());
    expect(contents(fromArrow(column))).toEqual([0, 1, 0, 1, 2, 0]);
  });

  test('that differs between chunks is refused, with a remedy that works', () => {
    const column = encode('a').concat(encode('a', 'b'), encode('a', 'c'));
    expect(() => fromArrow(column)).toThrow(/DTYPE: the chunk at row 3 has another dictionary/);
    expect(contents(fromArrow(arrow.vectorFromArray([...column], column.type)))).toEqual([0, 0, 1, 0, 2]);
  });
});
