// A new tensor from a typed array, or from nested arrays.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import type { DType, HostArray, Input } from '../types/dtypes.js';
import { asUserArray, elementLayout, newArray, type UserArray } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type CreateOptions, FROM_OPTIONS, fromUserArray, toUserArray } from '../vector/create.js';
import { type Steps, Wait, yieldToEventLoop } from '../wait/steps.js';
import { completeShape, Geometry, MAX_RANK } from './geometry.js';
import type { Strided } from './strided.js';

export type Nested<T extends DType> = HostArray<T> | readonly Input<T>[] | readonly Nested<T>[];

export interface ShapeOption {
  /** One size may be -1. By default a typed array has one axis, and nested arrays have one for each level. */
  shape?: readonly number[];
}

const OPTIONS = optionNames(...FROM_OPTIONS, 'shape');
const VALUES_TO_A_TURN = 2 ** 16;

const lengthOf = (value: unknown): number | undefined =>
  Array.isArray(value) ? value.length : asUserArray(value)?.length;

/** The levels of nesting that belong to one element. */
function levelsOf(dtype: DType | undefined): number {
  return typeof dtype === 'object' && dtype.kind === 'array' ? 1 + levelsOf(dtype.of) : 0;
}

/** The shape that the first array of each level suggests. */
function nestingOf(source: unknown[], levelsOfElement: number): number[] {
  const sizes: number[] = [];
  let level: unknown = source;
  for (; Array.isArray(level); level = level[0]) {
    if (sizes.push(level.length) > MAX_RANK + levelsOfElement)
      fail('RANGE', `a tensor has at most ${MAX_RANK} dimensions, but the source is nested deeper.`);
    if (level.length === 0) return sizes;
  }
  const row = asUserArray(level);
  if (row) sizes.push(row.length);
  return sizes.slice(0, Math.max(sizes.length - levelsOfElement + levelsOf(row?.layout.dtype), 1));
}

/** The innermost arrays, in order. */
function* rowsOf(source: unknown[], shape: readonly number[], wait: Wait): Steps<unknown[]> {
  const indexed = new Geometry(shape.map((size) => Math.max(size, 1)));
  let rows: unknown[] = [source];
  for (let axis = 1; axis < shape.length; axis++) {
    const inner: unknown[] = [];
    for (const row of rows as unknown[][]) {
      for (let at = 0; at < shape[axis - 1]; at++) {
        const length = lengthOf(row[at]);
        if (length !== shape[axis]) {
          const position = inner.length * indexed.strides[axis - 1];
          const place = shape.slice(0, axis).map((size, each) => Math.floor(position / indexed.strides[each]) % size);
          const found = length === undefined ? `is ${show(row[at])}` : `has a length of ${length}`;
          fail('LENGTH', `source[${place.join('][')}] ${found}, where an array of ${shape[axis]} is needed.`);
        }
        if (inner.push(row[at]) % VALUES_TO_A_TURN === 0) yield* yieldToEventLoop(wait);
      }
    }
    rows = inner;
  }
  return rows;
}

const bytesOf = ({ memory }: UserArray): Uint8Array =>
  new Uint8Array(memory.buffer, memory.byteOffset, memory.byteLength);

/** A row that is a typed array must have the type, and the values of any other are checked, as in `UVec.from`. */
function* joinRows(rows: unknown[], length: number, given: Layout | undefined, wait: Wait): Steps<UserArray> {
  const layout = given ?? (yield* toUserArray(rows[0] ?? [], undefined, wait)).layout;
  const joined = { ...(asUserArray(newArray(layout, rows.length * length)) as UserArray), layout };
  const [bytes, view] = [bytesOf(joined), new DataView(joined.memory.buffer)];
  const rowsToATurn = Math.ceil(VALUES_TO_A_TURN / length);
  for (let at = 0; at < rows.length; at++) {
    const [row, offset] = [rows[at], at * length * layout.size];
    if (Array.isArray(row) && length < VALUES_TO_A_TURN) {
      for (let index = 0; index < length; index++) layout.write(view, offset + index * layout.size, row[index]);
    } else {
      const array = yield* toUserArray(row, layout, wait);
      if (array.length !== length) fail('LENGTH', 'a row of the source changed its length during the call.');
      bytes.set(bytesOf(array), offset);
    }
    if ((at + 1) % rowsToATurn === 0) yield* yieldToEventLoop(wait);
  }
  return joined;
}

export function* from(
  source: unknown,
  options: (CreateOptions & ShapeOption & { dtype?: DType }) | undefined,
  blocking: boolean,
): Steps<Strided> {
  const wait = Wait.from(options, blocking, OPTIONS);
  const layout = options?.dtype === undefined ? undefined : elementLayout(options.dtype);
  if (lengthOf(source) === undefined)
    fail('ARGUMENT', `the source must be a typed array or nested arrays, not ${show(source)}.`);
  const nesting = Array.isArray(source) ? nestingOf(source, levelsOf(layout?.dtype)) : [lengthOf(source) as number];
  const own = new Geometry(nesting);
  const shape = options?.shape;
  const geometry = shape === undefined ? own : new Geometry(completeShape(shape, own.count, 'the source'));
  const array = yield* nesting.length === 1
    ? toUserArray(source, layout, wait)
    : joinRows(yield* rowsOf(source as unknown[], nesting, wait), nesting.at(-1) as number, layout, wait);
  return { region: yield* fromUserArray(array, wait, options), geometry };
}
