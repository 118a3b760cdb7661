// The arrays of one record batch, as views of the file's bytes. Each is checked to be as long as it claims.
import * as arrow from 'apache-arrow';
import { fail } from '../../../errors/error.js';
import { elementLayout } from '../../../types/elements.js';
import { arrowTypeOf } from '../dtypes.js';
import { type FlatTable, longAt, malformed } from './flat-table.js';
import type { Field } from './schema.js';

/** It may refuse bytes that are about to be allocated. */
export type Admit = (bytes: number) => void;

const CODECS = ['LZ4_FRAME', 'ZSTD'];
/** The kinds of array that have no bitmap of their nulls. */
const UNMASKED = ['Union', 'RunEndEncoded'];

const listItem = (type: arrow.DataType): arrow.Field => new arrow.Field('item', type, true);

/** The type in which a field's numbers are stored. */
export function storageOf({ kind, dtype, listSize, children: [item], dictionary }: Field): arrow.DataType {
  if (dictionary && !dictionary.kind.includes('Utf8'))
    fail('DTYPE', `a dictionary of ${dictionary.kind} is not supported. Read it with tableFromIPC() and fromArrow().`);
  if (dtype) return arrowTypeOf(dtype);
  if (kind === 'Bool') return new arrow.Bool();
  if (item && kind === 'FixedSizeList' && listSize >= 0)
    return new arrow.FixedSizeList(listSize, listItem(storageOf(item)));
  if (item && (kind === 'List' || kind === 'LargeList')) return new arrow.List(listItem(storageOf(item)));
  return fail(
    'DTYPE',
    `a column of ${kind} is not supported. Cast it to numbers, booleans, times, a dictionary, or lists of those.`,
  );
}

export class Batch {
  readonly rows: number;
  readonly #body: Buffer;
  readonly #nodes: Buffer;
  readonly #buffers: Buffer;
  /** For each array of views, the buffers that those before it have added. */
  readonly #added = [0];
  readonly #codec: number | undefined;
  readonly #admit: Admit;

  /** The slots are those of RecordBatch in Message.fbs. */
  constructor(header: FlatTable, body: Buffer, admit: Admit) {
    this.rows = header.number(0, 8);
    if (!(Number.isSafeInteger(this.rows) && this.rows >= 0)) malformed(`a batch has ${this.rows} rows`);
    [this.#body, this.#admit] = [body, admit];
    [this.#nodes, this.#buffers] = [header.bytes(1, 16), header.bytes(2, 16)];
    this.#codec = header.table(3)?.number(0, 1);
    const counts = header.bytes(4, 8);
    for (let at = 0; 8 * at < counts.length; at++) this.#added.push(this.#added[at] + longAt(counts, 8 * at));
  }

  /** `type` is `storageOf(field)`. */
  data(field: Field, type: arrow.DataType, least = this.rows, most = least): arrow.Data {
    const nulls = this.#nullsOf(field, least, most);
    const { length } = nulls;
    const make = (parts: object): arrow.Data => arrow.makeData({ type, ...nulls, ...parts } as never);
    if (field.dtype) return make({ data: this.#numbers(field, length, elementLayout(field.dtype).size) });
    if (field.kind === 'Bool') return make({ data: this.#buffer(field, 1, Math.ceil(length / 8)) });
    const child = (count: number): arrow.Data => this.data(field.children[0], type.children[0].type, count, Infinity);
    if (field.kind === 'FixedSizeList') return make({ child: child(length * field.listSize) });
    const valueOffsets = this.#offsets(field, length);
    return make({ valueOffsets, child: child(valueOffsets.at(-1) ?? 0) });
  }

  /** An array of any kind, as far as its nulls go. */
  nulls(field: Field): arrow.Data {
    if (UNMASKED.includes(field.kind))
      fail('DTYPE', `a column of ${field.kind} has no mask of its own. Use tableFromIPC() and validFromArrow().`);
    if (field.kind === 'Null') return arrow.makeData({ type: new arrow.Null(), length: this.rows });
    return arrow.makeData({ type: new arrow.Bool(), ...this.#nullsOf(field, this.rows, this.rows) });
  }

  /** Of a field of any kind of `Utf8`. */
  *strings(field: Field): Generator<string | null> {
    const { length, nullBitmap } = this.#nullsOf(field, this.rows, this.rows);
    const isViews = field.kind === 'Utf8View';
    const views = isViews ? this.#buffer(field, 1, 16 * length) : Buffer.alloc(0);
    const offsets = isViews ? undefined : this.#offsets(field, length);
    const texts = new Map<number, Buffer>();
    const cut = (index: number, begin: number, end: number): string => {
      const text = texts.get(index) ?? (texts.set(index, this.#buffer(field, 2 + index, 0)).get(index) as Buffer);
      if (!(begin >= 0 && begin <= end && end <= text.length)) malformed('a string lies outside its buffer');
      this.#admit(end - begin);
      return text.toString('utf8', begin, end);
    };
    for (let at = 0; at < length; at++) {
      if (nullBitmap && !((nullBitmap[at >>> 3] >> (at & 7)) & 1)) yield null;
      else if (offsets) yield cut(0, offsets[at], offsets[at + 1]);
      else {
        // A view has a size, and then up to 12 bytes, or else a prefix, a buffer and a place in that.
        const [size, , index, begin] = [0, 4, 8, 12].map((place) => views.readInt32LE(16 * at + place));
        yield size <= 12 ? views.toString('utf8', 16 * at + 4, 16 * at + 4 + size) : cut(index, begin, begin + size);
      }
    }
  }

  #nullsOf(field: Field, least: number, most: number): { length: number; nullCount: number; nullBitmap?: Buffer } {
    const [length, nullCount] = [0, 8].map((at) => longAt(this.#nodes, 16 * field.place.node + at));
    if (!(length >= least && length <= most && nullCount >= 0 && nullCount <= length))
      malformed('the length of an array does not fit its batch');
    return { length, nullCount, nullBitmap: nullCount > 0 ? this.#buffer(field, 0, Math.ceil(length / 8)) : undefined };
  }

  #offsets(field: Field, length: number): Int32Array {
    const count = length && length + 1;
    const size = field.kind.startsWith('Large') ? 8 : 4;
    const { buffer, byteOffset } = this.#numbers(field, count, size);
    const words = new Int32Array(buffer, byteOffset, (count * size) / 4);
    if (size === 4) return words;
    if (words.some((word, at) => (at % 2 ? word !== 0 : word < 0)))
      fail('LIMIT', 'a batch has 2³¹ items or more in the lists of one column. Write smaller batches.');
    return Int32Array.from({ length: count }, (_, at) => words[2 * at]);
  }

  /** The field's second buffer, aligned for a typed array. */
  #numbers(field: Field, count: number, size: number): Uint8Array {
    const bytes = this.#buffer(field, 1, count * size).subarray(0, count * size);
    return bytes.byteOffset % size === 0 ? bytes : new Uint8Array(bytes);
  }

  #buffer({ place }: Field, index: number, leastBytes: number): Buffer {
    const at = 16 * (place.buffer + this.#added[place.views] + index);
    const [begin, size] = at >= 0 ? [longAt(this.#buffers, at), longAt(this.#buffers, at + 8)] : [-1, -1];
    if (!(begin >= 0 && size >= 0 && begin + size <= this.#body.length)) malformed('a buffer lies outside its batch');
    const stored = this.#body.subarray(begin, begin + size);
    const bytes = this.#codec === undefined || size === 0 ? stored : this.#unpack(stored, this.#codec);
    return bytes.length >= leastBytes ? bytes : malformed('a buffer is shorter than its array');
  }

  /** A compressed buffer begins with its full size, or with -1 if it has been left as it was. */
  #unpack(stored: Buffer, codec: number): Buffer {
    const size = longAt(stored, 0);
    if (size === -1) return stored.subarray(8);
    if (!(size >= 0)) malformed('a compressed buffer has no size');
    const registered = arrow.compressionRegistry?.get(codec);
    if (!registered?.decode)
      fail(
        'ARGUMENT',
        `it is compressed with ${CODECS[codec] ?? codec}. Write it with compression='uncompressed', or put a codec into the compressionRegistry of apache-arrow.`,
      );
    this.#admit(size);
    const { buffer, byteOffset, length } = registered.decode(stored.subarray(8));
    // The writer of apache-arrow 21 states the compressed size instead.
    this.#admit(Math.max(length - size, 0));
    return Buffer.from(buffer, byteOffset, length);
  }
}
