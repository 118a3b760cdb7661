// `load` of uvec/arrow. arrow.test.ts and arrow-columns.test.ts have the types of columns, which it shares with `fromArrow`.
import { writeFileSync } from 'node:fs';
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
      expect([id.validOn(), id.label, Object.keys(loaded)]).toEqual([[device], 'id', ['columns', 'valid']]);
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
  [/ARGUMENT.*no column named 'cost'/, { names: ['id'], valid: ['cost'] }],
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

test('a stream that is cut within a batch never gives a part of its rows', async () => {
  const bytes = small('stream');
  for (let length = 16; length < bytes.length; length += 5) {
    const outcome = await load(bytes.subarray(0, length), { names: ['id'] }).then(
      ({ columns }) =>
        contents(columns.id)
          .map((id) => Number(id >> 33n))
          .join(),
      ({ code }) => code,
    );
    expect(['', '0,1,2,3,4', 'ERR_UVEC_ARGUMENT', 'ERR_UVEC_LENGTH']).toContain(outcome);
  }
});
