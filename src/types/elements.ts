// From what a user calls an element type, or gives as an array, to its layout.
import { constants } from 'node:buffer';
import { isTypedArray } from 'node:util/types';
import { isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { compositeLayout } from './composites.js';
import type { DType, HostArray } from './dtypes.js';
import type { Layout } from './layout.js';
import { NUMBERS_AT_ONCE, storeNumbers } from './numbers.js';
import { setLayoutLookup } from './pointers.js';
import { RecordArray } from './record-array.js';
import { SCALARS } from './scalars.js';

const MAX_DEPTH = 32;

const byType = new WeakMap<object, Layout>();

// A type that comes from another thread is a copy, which leads back to the same layout through its name. Only the
// types that were used last are kept for that, since a program may make new ones without end. Types are compared by
// name, so a second layout for one does no harm.
const recentByName = new Map<string, Layout>();
const MOST_RECENT_BYTES = 2 ** 23;
let recentBytes = 0;

/** Roughly what a layout takes, with its members' entries and its functions. */
const weightOf = ({ name, mask }: Layout): number => 2048 + 8 * name.length + (mask?.length ?? 0);

function intern(built: Layout): Layout {
  const layout = recentByName.get(built.name) ?? built;
  if (!recentByName.delete(layout.name)) recentBytes += weightOf(layout);
  recentByName.set(layout.name, layout);
  byType.set(layout.dtype as object, layout);
  if (recentBytes <= MOST_RECENT_BYTES) return layout;
  for (const oldest of recentByName.values()) {
    if (recentBytes <= MOST_RECENT_BYTES / 2) break;
    recentByName.delete(oldest.name);
    recentBytes -= weightOf(oldest);
  }
  return layout;
}

/** `room` is how many levels of records the type may still have. */
function layoutWithin(dtype: unknown, room: number): Layout {
  const known = SCALARS.get(dtype) ?? byType.get(dtype as object);
  if (known && known.depth <= room) return known;
  if (known || room === 0) fail('LIMIT', `element types nest ${MAX_DEPTH} deep at most.`);
  const built = isObject(dtype) ? compositeLayout(dtype, (inner) => layoutWithin(inner, room - 1)) : undefined;
  if (!built) {
    const scalars = [...SCALARS.keys()].join(', ');
    fail('DTYPE', `${show(dtype)} is no element type. Use ${scalars}, or what struct() and its like return.`);
  }
  return intern(built);
}

export function elementLayout(dtype: unknown): Layout {
  return layoutWithin(dtype, MAX_DEPTH);
}

setLayoutLookup(elementLayout);

/** How a kernel gets a vector of `element`. This level does not count against the limit. */
export function referenceLayout(kind: 'pointer' | 'span', element: DType): Layout {
  const { dtype } = elementLayout(element);
  return layoutWithin(kind === 'span' ? { kind, of: dtype } : { kind, to: dtype }, MAX_DEPTH + 1);
}

export function checkSameType(found: Layout, wanted: Layout, name: string): void {
  if (found.name !== wanted.name)
    fail('DTYPE', `${name} has elements of ${found.name}, where ${wanted.name} is needed.`);
}

const BY_ARRAY_NAME = new Map<string | undefined, Layout>([
  ...[...SCALARS.values()].filter(({ kind }) => kind !== 'half').map((layout) => [layout.arrayName, layout] as const),
  ['Uint8ClampedArray', elementLayout('uint8')],
  ['Float16Array', elementLayout('float16')],
]);

/** A user's own array: its memory, and the type that its class stands for. */
export interface UserArray {
  readonly memory: NodeJS.TypedArray;
  readonly layout: Layout;
  readonly length: number;
}

export function asUserArray(value: unknown): UserArray | undefined {
  if (value instanceof RecordArray) {
    return { memory: value.bytes, layout: elementLayout(value.dtype), length: value.length };
  }
  if (!isTypedArray(value)) return undefined;
  const layout = BY_ARRAY_NAME.get(value[Symbol.toStringTag]);
  return layout && { memory: value, layout, length: value.length };
}

/** The 16-bit floats also come as their bits. */
export function checkArrayType(array: UserArray, wanted: Layout, name: string): void {
  if (wanted.kind !== 'half' || array.layout.name !== 'uint16') checkSameType(array.layout, wanted, name);
}

/** The most elements in a typed array. It is 2³² on Node 20, and beyond any memory from Node 22. */
export const LONGEST_ARRAY: number = constants.MAX_LENGTH;

export function checkArrayLength(layout: Layout, length: number): void {
  if (length * (layout.arrayName ? 1 : layout.size) <= LONGEST_ARRAY) return;
  fail(
    'LIMIT',
    `${length} elements of ${layout.name} do not fit in one typed array on Node ${process.version}. Use views.`,
  );
}

export function newArray(layout: Layout, length: number): HostArray<DType> {
  checkArrayLength(layout, length);
  let buffer: ArrayBuffer;
  try {
    buffer = new ArrayBuffer(length * layout.size);
  } catch {
    return fail('OUT_OF_MEMORY', `cannot allocate an array of ${length} elements of ${layout.name}. Use views.`);
  }
  return layout.array(buffer, 0, length);
}

/** Checks and stores `values[begin]` up to `values[end]`, at the same places of an array that has its own buffer. */
export function encodeRange(
  { memory, layout }: UserArray,
  values: readonly unknown[],
  begin: number,
  end: number,
): void {
  const view = new DataView(memory.buffer);
  for (let at = begin; at < end; at += NUMBERS_AT_ONCE) {
    const stop = Math.min(at + NUMBERS_AT_ONCE, end);
    if (layout.arrayName && stop - at > 8 && storeNumbers(values, at, stop, layout, memory)) continue;
    for (let index = at; index < stop; index++) layout.write(view, index * layout.size, values[index]);
  }
}
