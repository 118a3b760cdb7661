// `load` of uvec/arrow. arrow.test.ts and arrow-columns.test.ts have the types of columns, which it shares with `fromArrow`.
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as arrow from 'apache-arrow';
import { memoryStats } from 'uvec';
import { load } from 'uvec/arrow';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { SOURCES, scratchFolder } from '../support/npy.js';
import { contents, range } from '../support/vectors.js';

const folder = scratchFolder();
const pair = new arrow.FixedSizeList(2, new arrow.Field('item', new arrow.Float32(), true));

function batchOf(first: number, length: number): arrow.Table {
  const column = (type, cell) => arrow.vectorFromArray(range(first, first + length).map(cell), type);
  return new arrow.Table({
    id: column(new arrow.Int64(), (n) => BigInt(n) << 33n),
    price: column(new arrow.Float64(), (n) => (n % 7 === 2 ? null : n / 4)),
    sold: column(new arrow.Bool(), (n) => n % 3 === 0),
    place: column(pair, (n) => (n === 1 ? null : [n, -n])),
    note: column(new arrow.Utf8(), (n) => (n % 2 ? 'größe' : null)),
  });
}

const TABLE = batchOf(0, 3).concat(batchOf(3, 40_000), batchOf(40_003, 0), batchOf(40_003, 9));
const NUMBERS = ['id', 'price', 'sold', 'place'];

function written(name: string, bytes: Uint8Array): string {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

const FILES = {
  file: written('a.arrow', arrow.tableToIPC(TABLE, 'file')),
  stream: written('a.arrows', arrow.tableToIPC(TABLE)),
};
const small = (format: 'file' | 'stream' = 'file') => arrow.tableToIPC(batchOf(0, 5), format);

describe.each(SOURCES)('from %s', (_, sourceOf) => {
  test.each(allDevices.flatMap((device) => Object.keys(FILES).map((format) => [format, device])))(
    'the %s format loads on %s, and leaves nothing once it is disposed',
    async (format, device) => {
      const used = () => ['cpu', device].map((each) => memoryStats(each).usedBytes);
      const [before, progress] = [used(), []];
      const options = { names: NUMBERS, nulls: { price: -1, place: 0 }, valid: ['price', 'note'] };
      const loaded = await load(sourceOf(FILES[format]), {
        ...options,
        device,
        onProgress: (each) => progress.push(each),
      });
      const { id, price, sold, place } = loaded.columns;
      const rows = range(0, TABLE.numRows);
      expect([id.validOn(), id.label, Object.keys(loaded)]).toEqual([
        [device],
        'id',
        ['columns', 'valid', 'dictionaries', 'rows'],
      ]);
      expect(id.toTypedArray()).toEqual(BigInt64Array.from(rows, (n) => BigInt(n) << 33n));
      expect(price.toTypedArray()).toEqual(Float64Array.from(rows, (n) => (n % 7 === 2 ? -1 : n / 4)));
      expect(sold.toTypedArray()).toEqual(Uint8Array.from(rows, (n) => Number(n % 3 === 0)));
      expect(contents(place.view(2, 8))).toEqual([0, 0, 2, -2, 3, -3]);
      expect(loaded.valid.price.toTypedArray()).toEqual(Uint8Array.from(rows, (n) => Number(n % 7 !== 2)));
      expect(contents(loaded.valid.note.view(0, 3))).toEqual([0, 1, 0]);
      expect(progress.at(-1)).toEqual({ bytes: 25 * rows.length, totalBytes: 25 * rows.length });
      loaded.dispose();
      await expect.poll(used).toEqual(before);
    },
  );
});

test('the bytes that are given stay as they are, and a table may have no rows', async () => {
  const [bytes, before] = [small(), small()];
  expect(contents((await load(bytes, { names: ['price'], nulls: 9 })).columns.price)).toEqual([0, 0.25, 9, 0.75, 1]);
  expect(bytes).toEqual(before);
  const empty = arrow.tableToIPC(new arrow.Table(TABLE.schema), 'file');
  expect((await load(empty, { names: ['id'] })).columns.id).toMatchObject({ dtype: 'int64', length: 0 });
});

test.each([
  [/DTYPE.*"price".*null in row 2/, { names: ['price'] }],
  [/DTYPE.*"note".*not supported.*names option/, { nulls: 0 }],
  [/DTYPE.*"id".*int32/, { names: ['id'], dtypes: { id: 'int32' } }],
  [/ARGUMENT.*nothing named 'cost'/, { names: ['cost'] }],
  [/ARGUMENT.*nothing named 'cost'/, { names: ['id'], valid: ['cost'] }],
  [/ARGUMENT.*nothing named 'cost'/, { names: ['id'], nulls: { cost: 0 } }],
  [/ARGUMENT.*valid must be/, { valid: 'price' }],
  [/ARGUMENT.*'null'/, { null: 0 }],
  [/LIMIT.*maxBytes/, { names: ['id'], maxBytes: 39 }],
])('%s is refused, and nothing is left', async (message, options) => {
  const before = memoryStats('emu:3').usedBytes;
  await expect(load(small(), { ...options, device: 'emu:3' })).rejects.toThrow(message);
  expect(memoryStats('emu:3').usedBytes).toBe(before);
});

test('another format is named, and a file that is cut anywhere is refused', async () => {
  await expect(load(Buffer.from('PAR1 and so on'))).rejects.toThrow(/Parquet/);
  const bytes = small();
  for (let length = 0; length < bytes.length; length += 7)
    await expect(load(bytes.subarray(0, length), { names: ['id'] })).rejects.toEqual(refusal('LENGTH'));
});

test('a stream that is cut within a message is refused', async () => {
  const bytes = arrow.tableToIPC(batchOf(0, 2).concat(batchOf(2, 3)));
  const loaded: number[] = [];
  for (let length = 0; length <= bytes.length; length++) {
    const outcome = await load(bytes.subarray(0, length), { names: [] }).catch((error) => error);
    if (outcome instanceof Error) expect(outcome).toEqual(refusal('LENGTH'));
    else loaded.push(outcome.rows);
  }
  expect(loaded).toEqual([0, 2, 5, 5]);
});

test('a file that has lost a batch to zeros, and two streams in one, are refused', async () => {
  const bytes = Buffer.from(arrow.tableToIPC(TABLE, 'file'));
  await expect(load(bytes.fill(0, 900, 9000), { names: ['id'] })).rejects.toThrow(/ARGUMENT.*damaged/);
  await expect(load(Buffer.concat([small('stream'), small('stream')]), { names: [] })).rejects.toThrow(/goes on/);
});

const words = (...entries) => arrow.vectorFromArray(entries, new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8()));
const lists = (...rows) =>
  arrow.vectorFromArray(rows, new arrow.List(new arrow.Field('item', new arrow.Int16(), true)));

test.each(['file', 'stream'] as const)(
  'one wrong byte in the %s format gives a result or an error of ours',
  async (format) => {
    const table = batchOf(0, 5).assign(
      new arrow.Table({ kind: words(...'abcab'), pairs: lists([1, 2], null, [3, 4], [5, 6], null) }),
    );
    const options = { names: [...NUMBERS, 'kind', 'pairs'], nulls: 0, valid: ['note'], maxBytes: 2 ** 20 };
    const [bytes, codes] = [arrow.tableToIPC(table, format), new Set()];
    for (let at = 0; at < bytes.length; at++) {
      for (const value of [0, 127, 255]) {
        const outcome = await load(bytes.with(at, value), options).catch((error) => error);
        codes.add(
          outcome instanceof Error
            ? `${outcome.code ?? outcome.stack}`.replace(/_(DTYPE|LIMIT|LENGTH)$/, '_ARGUMENT')
            : outcome.dispose(),
        );
      }
    }
    expect(codes).toEqual(new Set([undefined, 'ERR_UVEC_ARGUMENT']));
  },
);

test('columns of other types are passed over, and a dictionary gives its codes and its entries', async () => {
  const { Field, Float32, Int32, Utf8 } = arrow;
  const members = [new Field('a', new Int32(), true), new Field('b', new Utf8(), true)];
  const union = (Kind) => {
    const builder = arrow.makeBuilder({
      type: new Kind([0, 1], members),
      valueToChildTypeId: (_, value) => Number(value === 'x'),
    });
    return [1, 'x', 2]
      .reduce((each, value) => each.append(value), builder)
      .finish()
      .toVector();
  };
  const table = new arrow.Table({
    record: arrow.vectorFromArray([{ a: 1, b: 'x' }, null, { a: 2, b: 'y' }], new arrow.Struct(members)),
    nothing: arrow.vectorFromArray([null, null, null], new arrow.Null()),
    dense: union(arrow.DenseUnion),
    sparse: union(arrow.SparseUnion),
    text: arrow.vectorFromArray(['a', null, 'c'], new arrow.LargeUtf8()),
    kind: words('tea', 'größe', 'tea'),
    day: arrow.vectorFromArray(
      [0, 1, 2].map((days) => new Date(days * 864e5)),
      new arrow.DateDay(),
    ),
    last: arrow.vectorFromArray([0.5, null, 2], new Float32()),
  });
  for (const format of ['file', 'stream'] as const) {
    const options = { names: ['kind', 'day', 'last'], nulls: NaN, valid: ['record', 'nothing', 'text'] };
    using loaded = await load(arrow.tableToIPC(table, format), options);
    expect([loaded.rows, loaded.dictionaries]).toEqual([3, { kind: ['tea', 'größe'] }]);
    expect(Object.values(loaded.columns).map(contents)).toEqual([
      [0, 1, 0],
      [0, 1, 2],
      [0.5, NaN, 2],
    ]);
    expect(Object.values(loaded.valid).map(contents)).toEqual([
      [1, 0, 1],
      [0, 0, 0],
      [1, 0, 1],
    ]);
  }
});

test('a stream may extend its dictionary, but not change it', async () => {
  const type = new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8(), 1);
  const batch = (text: string) => new arrow.Table({ kind: arrow.vectorFromArray([...text], type) }).batches[0];
  const streamOf = (...texts) => arrow.RecordBatchStreamWriter.writeAll(texts.map(batch)).toUint8Array(true);
  using loaded = await load(streamOf('ab', 'abc'));
  expect([contents(loaded.columns.kind), loaded.dictionaries.kind]).toEqual([[0, 1, 0, 1, 2], [...'abc']]);
  await expect(load(streamOf('ab', 'ba'))).rejects.toThrow(/DTYPE.*different dictionaries/);
});

test('maxBytes refuses a large file, and null lists that stand for many elements, before they take memory', async () => {
  const large = written('large.arrow', small());
  truncateSync(large, 2 ** 27);
  await expect(load(large, { maxBytes: 10 })).rejects.toEqual(refusal('LIMIT'));
  const sparse = lists(range(0, 50_000), ...Array(50_000).fill(null));
  const bytes = arrow.tableToIPC(new arrow.Table({ sparse }));
  await expect(load(bytes, { nulls: 0, maxBytes: 2 ** 20 })).rejects.toEqual(refusal('LIMIT'));
});

test('a compressed file needs a codec, and then loads', async () => {
  // A codec of the test's own, which stores only the bytes up to the last that is not 0.
  const [size, { ZSTD }] = [4000, arrow.CompressionType];
  const codec = {
    encode: (bytes) =>
      Buffer.concat([Buffer.from('28b52ffd2000', 'hex'), bytes.subarray(0, bytes.findLastIndex(Boolean) + 1)]),
    decode: (bytes) => Buffer.concat([bytes.subarray(6)], 4 * size),
  };
  arrow.compressionRegistry.set(ZSTD, codec);
  const values = new Int32Array(size).fill(7, 0, 3);
  const bytes = arrow.RecordBatchFileWriter.writeAll(arrow.makeTable({ values }), {
    compressionType: ZSTD,
  }).toUint8Array(true);
  expect((await load(bytes)).columns.values.toTypedArray()).toEqual(values);
  arrow.compressionRegistry.set(ZSTD, {});
  await expect(load(bytes)).rejects.toThrow(/ARGUMENT.*compressed with ZSTD.*compressionRegistry/);
});
