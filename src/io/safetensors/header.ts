// What comes before the elements of a safetensors file:
//
//   the text's length, in 8 bytes | JSON: { name: { dtype, shape, data_offsets }, ..., __metadata__: { key: text } }
import { isObject, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { Geometry } from '../../tensor/geometry.js';
import { elementLayout } from '../../types/elements.js';
import type { Input } from '../input.js';
import type { Stored } from '../loader.js';
import { typeOfCode } from './dtypes.js';

export const METADATA = '__metadata__';
/** That of the safetensors package. */
export const MOST_JSON_BYTES = 100_000_000;
const LENGTH_BYTES = 8;

export type Metadata = Record<string, string>;

export interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
  /** From the end of the header. */
  readonly data_offsets: readonly [begin: number, end: number];
}

export interface Header {
  /** In the order of their bytes, which follow one another without gaps. */
  readonly entries: ReadonlyMap<string, Entry>;
  readonly metadata: Metadata;
}

const areCounts = (list: unknown): list is number[] =>
  Array.isArray(list) && list.every((each) => Number.isSafeInteger(each) && each >= 0);

export const isMetadata = (value: unknown): value is Metadata =>
  isObject(value) && !(Symbol.iterator in value) && Object.values(value).every((each) => typeof each === 'string');

/** Reads the next `length` bytes as a JSON object. */
export async function readJson(input: Input, length: number, what: string): Promise<Record<string, unknown>> {
  if (length > MOST_JSON_BYTES) fail('LIMIT', `${what} has ${length} bytes, past the limit of 100 MB.`);
  const bytes = await input.read(length, what);
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    return fail('ARGUMENT', `${what} is malformed: ${(error as Error).message}.`);
  }
}

function checkEntry([name, entry]: [string, unknown]): [string, Entry] {
  const { dtype, shape, data_offsets: offsets } = isObject(entry) ? entry : ({} as Record<string, unknown>);
  if (
    typeof dtype !== 'string' ||
    !areCounts(shape) ||
    !areCounts(offsets) ||
    offsets.length !== 2 ||
    offsets[0] > offsets[1]
  )
    fail('ARGUMENT', `its header is malformed: ${show(name)} needs a dtype, a shape and two ascending data_offsets.`);
  return [name, entry as Entry];
}

/** The input must begin as a safetensors file does. If its size is known, that is checked against the header's. */
export async function readHeader(input: Input): Promise<Header> {
  const length = Number((await input.read(LENGTH_BYTES, 'the start of a header')).readBigUInt64LE());
  const json = await readJson(input, length, 'its header');
  const metadata = json[METADATA] ?? {};
  if (!isMetadata(metadata)) fail('ARGUMENT', `its header is malformed: its ${METADATA} must hold only strings.`);
  const entries = Object.entries(json)
    .filter(([name]) => name !== METADATA)
    .map(checkEntry)
    .sort(([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1]);
  let position = 0;
  for (const [name, entry] of entries) {
    const [begin, end] = entry.data_offsets;
    if (input.position + end > input.size) input.checkHas(end, show(name));
    if (begin !== position)
      fail(
        'ARGUMENT',
        `its header is malformed: ${show(name)} ${begin < position ? 'overlaps another tensor' : 'comes after a gap'}.`,
      );
    position = end;
  }
  const claimed = input.position + position;
  if (claimed < input.size && input.size < Infinity)
    fail('LENGTH', `it has ${input.size} bytes, but its header claims ${claimed}.`);
  return { entries: new Map(entries), metadata };
}

export function toStored({ dtype: code, shape, data_offsets: [begin, end] }: Entry): Stored {
  const dtype = typeOfCode(code);
  const geometry = new Geometry(shape);
  if (geometry.count * elementLayout(dtype).size !== end - begin)
    fail(
      'LENGTH',
      `its offsets span ${end - begin} bytes, which is not the size of [${shape.join(', ')}] elements of ${code}.`,
    );
  return { dtype, geometry };
}

/** Padded with spaces, so that the elements after it are aligned. */
export function formatHeader(entries: readonly (readonly [string, Entry])[], metadata: Metadata | undefined): Buffer {
  const text = JSON.stringify({ [METADATA]: metadata, ...Object.fromEntries(entries) });
  const length = Math.ceil(Buffer.byteLength(text) / 8) * 8;
  if (length > MOST_JSON_BYTES) fail('LIMIT', `the header would have ${length} bytes, past the limit of 100 MB.`);
  const header = Buffer.alloc(LENGTH_BYTES + length, ' ');
  header.writeBigUInt64LE(BigInt(length));
  header.write(text, LENGTH_BYTES);
  return header;
}
