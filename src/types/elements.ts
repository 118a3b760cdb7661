// From what a user calls an element type, or gives as an array, to its layout.
import { constants } from 'node:buffer';
import { isTypedArray } from 'node:util/types';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { DType, HostArray } from './dtypes.js';
import type { ElementLayout } from './layout.js';
import { SCALARS } from './scalars.js';

export function elementLayout(dtype: unknown): ElementLayout {
  const layout = SCALARS.get(dtype);
  return layout ?? fail('DTYPE', `${show(dtype)} is no element type. Use one of ${[...SCALARS.keys()].join(', ')}.`);
}

export function checkSameType(found: ElementLayout, wanted: ElementLayout, name: string): void {
  if (found.name !== wanted.name)
    fail('DTYPE', `${name} has elements of ${found.name}, where ${wanted.name} is needed.`);
}

const BY_ARRAY_NAME = new Map<string, ElementLayout>([
  ...[...SCALARS.values()].filter(({ kind }) => kind !== 'half').map((layout) => [layout.arrayName, layout] as const),
  ['Uint8ClampedArray', elementLayout('uint8')],
  ['Float16Array', elementLayout('float16')],
]);

/** A user's own array: its memory, and the type that its class stands for. */
export interface UserArray {
  readonly memory: NodeJS.TypedArray;
  readonly layout: ElementLayout;
  readonly length: number;
}

export function asUserArray(value: unknown): UserArray | undefined {
  if (!isTypedArray(value)) return undefined;
  const layout = BY_ARRAY_NAME.get(value[Symbol.toStringTag]);
  return layout && { memory: value, layout, length: value.length };
}

/** The 16-bit floats also come as their bits. */
export function checkArrayType(array: UserArray, wanted: ElementLayout, name: string): void {
  if (wanted.kind !== 'half' || array.layout.name !== 'uint16') checkSameType(array.layout, wanted, name);
}

/** In elements. It is 2³² on Node 20, and beyond any memory from Node 22. */
export const LONGEST_ARRAY: number = constants.MAX_LENGTH;

export function checkArrayLength(layout: ElementLayout, length: number): void {
  if (length <= LONGEST_ARRAY) return;
  fail(
    'LIMIT',
    `${length} elements of ${layout.name} do not fit in one typed array on Node ${process.version}. Use views.`,
  );
}

export function newArray(layout: ElementLayout, length: number): HostArray<DType> {
  checkArrayLength(layout, length);
  let buffer: ArrayBuffer;
  try {
    buffer = new ArrayBuffer(length * layout.size);
  } catch {
    return fail('OUT_OF_MEMORY', `cannot allocate an array of ${length} elements of ${layout.name}. Use views.`);
  }
  return layout.array(buffer, 0, length);
}

/** One element's bytes. Throws DTYPE for a value that does not fit. */
export function encode(layout: ElementLayout, value: unknown): Uint8Array {
  // From Buffer's pool: a small array with a buffer of its own costs ten times as much.
  const bytes = Buffer.allocUnsafe(layout.size).fill(0);
  layout.write(new DataView(bytes.buffer, bytes.byteOffset, layout.size), 0, value);
  return bytes;
}

export function decode(layout: ElementLayout, bytes: NodeJS.TypedArray): unknown {
  return layout.read(new DataView(bytes.buffer, bytes.byteOffset, layout.size), 0);
}

export function encodeAll(layout: ElementLayout, values: readonly unknown[]): UserArray {
  const { length } = values;
  const array = asUserArray(newArray(layout, length)) as UserArray;
  const view = new DataView(array.memory.buffer);
  for (let index = 0; index < length; index++) layout.write(view, index * layout.size, values[index]);
  return { ...array, layout };
}
