// What comes before the elements of a safetensors file:
//
//   the text's length, in 8 bytes | JSON, which listing.ts describes
import { fail } from '../../errors/error.js';
import { Geometry } from '../../tensor/geometry.js';
import { elementLayout } from '../../types/elements.js';
import type { FileCall } from '../file-call.js';
import type { Input } from '../input.js';
import type { Loader, Stored } from '../loader.js';
import { typeOfCode } from './dtypes.js';
import { type Entry, type Listing, METADATA } from './listing.js';
import { MOST_JSON_BYTES, readListing } from './read-listing.js';

const LENGTH_BYTES = 8;

export interface Header extends Listing<Entry> {
  /** Where the bytes of the first tensor are in the file. */
  readonly dataBegin: number;
}

/** The input must begin as a safetensors file does. If its size is known, that is checked against the header's. */
export async function readHeader(input: Input, loader: Loader): Promise<Header> {
  const length = Number((await input.read(LENGTH_BYTES, 'the start of a header')).readBigUInt64LE());
  const listing = await readListing('header', input, length, loader);
  input.checkHas(listing.dataBytes, 'its tensors');
  const claimed = input.position + listing.dataBytes;
  if (claimed < input.size && input.size < Infinity)
    fail('LENGTH', `it has ${input.size} bytes, but its header claims ${claimed}.`);
  return { ...listing, dataBegin: input.position };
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

export type MetadataEntries = [key: string, text: string][];

async function formatMembers(entries: Iterable<[string, unknown]>, call: FileCall): Promise<string[]> {
  const members: string[] = [];
  for (const [name, value] of entries) {
    await call.letLoopTurn();
    members.push(`${JSON.stringify(name)}:${JSON.stringify(value)}`);
  }
  return members;
}

/** Padded with spaces, so that the elements after it are aligned. */
export async function formatHeader(
  entries: Iterable<[string, Entry]>,
  metadata: MetadataEntries | undefined,
  call: FileCall,
): Promise<Buffer> {
  const members = await formatMembers(entries, call);
  if (metadata) members.unshift(`"${METADATA}":{${(await formatMembers(metadata, call)).join()}}`);
  const text = `{${members.join()}}`;
  const length = Math.ceil(Buffer.byteLength(text) / 8) * 8;
  if (length > MOST_JSON_BYTES) fail('LIMIT', `the header would have ${length} bytes, past the limit of 100 MB.`);
  const header = Buffer.alloc(LENGTH_BYTES + length, ' ');
  header.writeBigUInt64LE(BigInt(length));
  header.write(text, LENGTH_BYTES);
  return header;
}
