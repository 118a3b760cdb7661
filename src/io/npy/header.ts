// What comes before the elements of a .npy file:
//
//   \x93NUMPY | major | minor | the text's length, in 2 bytes for version 1 and else 4 | a Python dict as text
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { Geometry } from '../../tensor/geometry.js';
import { elementLayout } from '../../types/elements.js';
import type { Layout } from '../../types/layout.js';
import { checkFormat } from '../formats.js';
import type { Input } from '../input.js';
import type { Stored } from '../loader.js';
import { parseDescr } from './dtypes.js';
import { type Literal, parseLiteral } from './literal.js';

const MAGIC = '\x93NUMPY';
const KEYS = ['descr', 'fortran_order', 'shape'] as const;
const MAX_TEXT_BYTES = 2 ** 20;
const ALIGNMENT = 64;
/** Where the text begins in version 1. */
const SHORT_PREFIX = 10;

export async function beginsAsNpy(input: Input): Promise<boolean> {
  return (await input.peek(MAGIC.length)).toString('latin1') === MAGIC;
}

async function readText(input: Input): Promise<string> {
  await checkFormat(input, 'a .npy file', 'npy');
  const [major, minor] = (await input.read(MAGIC.length + 2, 'the start of a header')).subarray(MAGIC.length);
  if (major < 1 || major > 3 || minor !== 0) {
    fail('ARGUMENT', `its format version is ${major}.${minor}. Only 1.0, 2.0 and 3.0 are known.`);
  }
  const field = await input.read(major === 1 ? 2 : 4, 'the start of a header');
  const length = field.readUIntLE(0, field.length);
  input.checkHas(length, 'its header');
  if (length > MAX_TEXT_BYTES) fail('LIMIT', `its header has ${length} bytes, past the limit of 1 MiB.`);
  // Version 3 is in UTF-8, which differs only in the names of a structured dtype's fields.
  return (await input.read(length, 'its header')).toString('latin1');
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

/** Reads the header, and checks that the input holds all that it claims, if its size is known. */
export async function readHeader(input: Input, wanted: Layout | undefined): Promise<Stored> {
  const [descr, fortranOrder, shape] = fieldsOf(await readText(input));
  if (typeof fortranOrder !== 'boolean') {
    fail('ARGUMENT', `the header is malformed: its fortran_order is ${show(fortranOrder)}.`);
  }
  if (!isShape(shape)) fail('ARGUMENT', `the header is malformed: its shape is ${show(shape)}.`);
  const { dtype, bigEndian } = parseDescr(descr, wanted?.dtype);
  const count = shape.includes(0) ? 0 : shape.reduce((a, b) => a * b, 1);
  const claimed = `the [${shape.slice(0, 9).join(', ')}] elements of ${dtype} that its header claims`;
  input.checkHas(count * elementLayout(dtype).size, claimed);
  const rowMajor = new Geometry(shape);
  const { strides } = fortranOrder ? new Geometry(shape.toReversed()) : rowMajor;
  const geometry = new Geometry(shape, fortranOrder ? strides.toReversed() : strides);
  return { dtype, bigEndian, geometry };
}

/** Writes version 1, which every NumPy reads, for elements in C order. */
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
