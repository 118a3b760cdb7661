// A tensor's elements as nested plain arrays. Spreading a typed array, row by row, would take several times as long.
import { fail } from '../errors/error.js';
import { countOf } from '../types/counting.js';
import type { DType, Value } from '../types/dtypes.js';
import { asUserArray, type UserArray } from '../types/elements.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import { elementsInOrder, type Strided } from './strided.js';

export type NestedValues<T extends DType> = Value<T> | NestedValues<T>[];

/** More elements or arrays could end the process, by filling V8's heap. */
const MOST = 2 ** 24;
const ELEMENTS_TO_A_TURN = 2 ** 14;

type Cut = (values: ArrayLike<unknown>, first: number, size: number) => unknown[];

// V8 learns for each of these two what its arrays hold. With one function it would box every float.
const cutFloats: Cut = (values, first, size) => {
  const row = new Array(size);
  for (let at = 0; at < size; at++) row[at] = values[first + at];
  return row;
};
const cutIntegers: Cut = (values, first, size) => {
  const row = new Array(size);
  for (let at = 0; at < size; at++) row[at] = values[first + at];
  return row;
};

export function* toArray(source: Strided, wait: Wait): Steps<unknown> {
  const [{ shape, count }, { layout }] = [source.geometry, source.region];
  const rowsAlong = shape.map((_, axis) => countOf(shape.slice(0, axis)));
  if (Math.max(count, ...rowsAlong) > MOST)
    fail('LIMIT', `toArray takes up to 2²⁴ elements or rows, not [${shape.join(', ')}]. Use toTypedArray().`);
  const { memory } = asUserArray(yield* elementsInOrder(source, wait)) as UserArray;
  const view = new DataView(memory.buffer, memory.byteOffset, memory.byteLength);
  if (shape.length === 0) return layout.read(view, 0);
  const decode: Cut = (_, first, size) =>
    Array.from({ length: size }, (_, at) => layout.read(view, (first + at) * layout.size));
  const isInteger = (layout.kind === 'signed' || layout.kind === 'unsigned') && layout.size < 8;
  let [values, cut]: [ArrayLike<unknown>, Cut] = [
    memory,
    layout.kind === 'float' ? cutFloats : isInteger ? cutIntegers : decode,
  ];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const [rows, size] = [[] as unknown[], shape[axis]];
    while (rows.length < rowsAlong[axis]) {
      const end = Math.min(rows.length + Math.ceil(ELEMENTS_TO_A_TURN / (size + 1)), rowsAlong[axis]);
      addRows(rows, end, cut, values, size);
      if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
    }
    [values, cut] = [rows, (all, first, length) => (all as unknown[]).slice(first, first + length)];
  }
  return values[0];
}

function addRows(rows: unknown[], end: number, cut: Cut, values: ArrayLike<unknown>, size: number): void {
  for (let at = rows.length; at < end; at++) rows.push(cut(values, at * size, size));
}
