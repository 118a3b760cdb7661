// What comes before the elements of a .npy file:
//
//   \x93NUMPY | major | minor | the text's length, in 2 bytes for version 1 and else 4 | a Python dict as text
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { Geometry } from '../../tensor/geometry.js';
import { elementLayout } from '../../types/elements.js';
import { type NpyType, parseDescr } from './dtypes.js';
import { type Literal, parseLiteral } from './literal.js';

const MAGIC = '\x93NUMPY';
const KEYS = ['descr', 'fortran_order', 'shape'] as const;
const MAX_TEXT_BYTES = 2 ** 20;
const ALIGNMENT = 64;
/** Where the text begins in version 1, and in the later ones. */
const SHORT_PREFIX = 10;
const LONG_PREFIX = 12;

export interface Header {
  readonly dtype: NpyType;
  readonly bigEndian: boolean;
  readonly geometry: Geometry;
  /** Where the elements begin in the file. */
  readonly dataOffset: number;
}

/** Gives bytes that the file is known to have. */
export type ReadBytes = (position: number, length: number) => Promise<Buffer>;

function checkHolds(fileBytes: number, needed: number, what: string): void {
  if (needed > fileBytes)
    fail('LENGTH', `the file is truncated: it has ${fileBytes} bytes, but needs ${needed} for ${what}.`);
}

function checkMagic(prefix: Buffer): void {
  const start = prefix.toString('latin1', 0, MAGIC.length);
  if (MAGIC.startsWith(start)) return;
  if (start.startsWith('PK')) fail('ARGUMENT', 'it is a zip archive, such as .npz. Unzip it to get its .npy files.');
  if (start.startsWith('\x80')) fail('ARGUMENT', 'it is a Python pickle, not a .npy file. Write it with numpy.save().');
  fail('ARGUMENT', `it is not a .npy file: its magic string is ${show(start)}.`);
}

function locateText(prefix: Buffer, fileBytes: number): { begin: number; end: number } {
  checkMagic(prefix);
  checkHolds(fileBytes, SHORT_PREFIX, 'the start of a header');
  const [major, minor] = prefix.subarray(MAGIC.length);
  if (major < 1 || major > 3 || minor !== 0) {
    fail('ARGUMENT', `its format version is ${major}.${minor}. Only 1.0, 2.0 and 3.0 are known.`);
  }
  const begin = major === 1 ? SHORT_PREFIX : LONG_PREFIX;
  checkHolds(fileBytes, begin, 'the start of a header');
  const length = major === 1 ? prefix.readUInt16LE(8) : prefix.readUInt32LE(8);
  checkHolds(fileBytes, begin + length, 'its header');
  if (length > MAX_TEXT_BYTES) fail('LIMIT', `its header has ${length} bytes, past the limit of 1 MiB.`);
  return { begin, end: begin + length };
}

function fieldsOf(text: string): Literal[] {
  const dict = parseLiteral(text);
  if (!(dict instanceof Map) || dict.size !== KEYS.length || !KEYS.every((key) => dict.has(key))) {
    fail('ARGUMENT', `the header is malformed: it must be a dict of just ${KEYS.join(', ')}.`);
  }
  return KEYS.map((key) => dict.get(key) as Literal);
}

function isShape(shape: Literal): shape is number[] {
  return Array.isArray(shape) && shape.every((size) => typeof size === 'number' && size >= 0);
}

/** Reads the header, and checks that the file holds all that it claims. */
export async function readHeader(read: ReadBytes, fileBytes: number): Promise<Header> {
  const { begin, end } = locateText(await read(0, Math.min(LONG_PREFIX, fileBytes)), fileBytes);
  // Version 3 is in UTF-8, which differs only in the names of a structured dtype's fields.
  const [descr, fortranOrder, shape] = fieldsOf((await read(begin, end - begin)).toString('latin1'));
  if (typeof fortranOrder !== 'boolean') {
    fail('ARGUMENT', `the header is malformed: its fortran_order is ${show(fortranOrder)}.`);
  }
  if (!isShape(shape)) fail('ARGUMENT', `the header is malformed: its shape is ${show(shape)}.`);
  const { dtype, bigEndian } = parseDescr(descr);
  const count = shape.includes(0) ? 0 : shape.reduce((a, b) => a * b, 1);
  const needed = end + count * elementLayout(dtype).size;
  checkHolds(fileBytes, needed, `the [${shape.slice(0, 9).join(', ')}] elements of ${dtype} that its header claims`);
  const rowMajor = new Geometry(shape);
  const { strides } = fortranOrder ? new Geometry(shape.toReversed()) : rowMajor;
  const geometry = new Geometry(shape, fortranOrder ? strides.toReversed() : strides);
  return { dtype, bigEndian, geometry, dataOffset: end };
}

/** In version 1, which every NumPy reads, for elements in C order. */
export function formatHeader(descr: string, shape: readonly number[]): Buffer {
  const sizes = shape.length === 1 ? `${shape[0]},` : shape.join(', ');
  const dict = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const header = Buffer.alloc(Math.ceil((SHORT_PREFIX + dict.length + 1) / ALIGNMENT) * ALIGNMENT, ' ');
  header.write(`${MAGIC}\x01\x00`, 'latin1');
  header.writeUInt16LE(header.length - SHORT_PREFIX, 8);
  header.write(dict, SHORT_PREFIX);
  header.write('\n', header.length - 1);
  return header;
}
