// The numbers in one chunk of an Arrow column, row after row, and which rows are null.
import { type Data, DataType, type Vector } from 'apache-arrow';
import { fail } from '../../errors/error.js';
import type { MendedArray } from '../../run/joined-arrays.js';
import type { TypedArray } from '../../types/dtypes.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../../wait/steps.js';
import { isList } from './dtypes.js';

const ITEMS_TO_A_TURN = 2 ** 18;

/** What the chunks of a column share. */
export interface ColumnState {
  /** What a null becomes, if nulls are allowed. */
  readonly filler: number | bigint | undefined;
  /** For each depth, the length of its first list that is not null, and that list's row. */
  readonly lists: { size: number; row: number }[];
  /** It may refuse bytes that are about to be allocated. Null lists can stand for far more than the column holds. */
  readonly admit?: (bytes: number) => void;
}

/** Some items of one array, in runs of `length`. A run that stands for a null list starts at NULL. */
interface Runs {
  readonly starts: Float64Array;
  readonly length: number;
}

const NULL = -1;

/** Calls `visit` with pieces of the runs: the number of the first item among all of them, its index, and a count. */
function* forEachPiece(
  { starts, length }: Runs,
  wait: Wait,
  visit: (number: number, index: number, count: number) => void,
): Steps<void> {
  let sinceTurn = 0;
  for (let run = 0; run < starts.length; run++) {
    for (let at = 0; at < length; at += ITEMS_TO_A_TURN) {
      if (sinceTurn >= ITEMS_TO_A_TURN) yield* yieldToEventLoop(wait);
      const count = Math.min(length - at, ITEMS_TO_A_TURN);
      visit(run * length + at, starts[run] === NULL ? NULL : starts[run] + at, count);
      sinceTurn = (sinceTurn % ITEMS_TO_A_TURN) + count;
    }
  }
}

const firstItems = (length: number): Runs => ({ starts: Float64Array.of(0), length });
const bitAt = (bits: ArrayLike<number>, index: number): number => (bits[index >>> 3] >> (index & 7)) & 1;

/** For each byte, its bits as eight bytes. */
const UNPACKED = new Float64Array(new Uint8Array(256 * 8).map((_, at) => ((at >> 3) >> (at & 7)) & 1).buffer);

function unpackBits(bits: Uint8Array, first: number, count: number, target: Uint8Array, begin: number): void {
  let at = 0;
  for (; at < count && (first + at) & 7; at++) target[begin + at] = bitAt(bits, first + at);
  if (count - at >= 64) {
    const view = new DataView(target.buffer, target.byteOffset + begin);
    for (; at + 8 <= count; at += 8) view.setFloat64(at, UNPACKED[bits[(first + at) >>> 3]], true);
  }
  for (; at < count; at++) target[begin + at] = bitAt(bits, first + at);
}

/** Calls `visit` with the distance from `first` of each of so many bits that is 0. */
function forZeroBits(bits: Uint8Array, first: number, count: number, visit: (at: number) => void): void {
  for (let start = -(first & 7), byte = first >>> 3; start < count; start += 8, byte++) {
    for (let zeros = ~bits[byte] & 255; zeros !== 0; zeros &= zeros - 1) {
      const at = start + 31 - Math.clz32(zeros & -zeros);
      if (at >= 0 && at < count) visit(at);
    }
  }
}

/** Calls `visit` with the number of each item that is null itself. */
function* forEachNull(data: Data, runs: Runs, wait: Wait, visit: (number: number) => void): Steps<void> {
  if (data.nullCount === 0) return;
  const { nullBitmap, offset } = data;
  yield* forEachPiece(runs, wait, (number, index, count) => {
    if (index !== NULL) forZeroBits(nullBitmap, offset + index, count, (at) => visit(number + at));
  });
}

/** A byte for each row, which is 1 unless that row is null. */
export function* validityOf(column: Vector, wait: Wait): Steps<Uint8Array> {
  const mask = new Uint8Array(column.length).fill(1);
  let rows = 0;
  for (const chunk of column.data) {
    // A union keeps its nulls in its members.
    const isNull = DataType.isUnion(chunk.type) && ((at: number): boolean => column.get(rows + at) === null);
    if (isNull) {
      yield* forEachPiece(firstItems(chunk.length), wait, (first, _, count) => {
        for (let at = first; at < first + count; at++) if (isNull(at)) mask[rows + at] = 0;
      });
    } else if (DataType.isNull(chunk.type)) mask.fill(0, rows, rows + chunk.length);
    else if (chunk.nullCount > 0) {
      yield* forEachPiece(firstItems(chunk.length), wait, (first, _, count) =>
        unpackBits(chunk.nullBitmap, chunk.offset + first, count, mask, rows + first),
      );
    }
    rows += chunk.length;
    if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
  }
  return mask;
}

/** The items in one array. That is a view of the column's own where it can be. */
function* joinItems(data: Data, runs: Runs, { filler, admit }: ColumnState, wait: Wait): Steps<TypedArray> {
  const { starts, length } = runs;
  const { values, offset } = data;
  const isBits = DataType.isBool(data.type);
  const isFilled = filler !== undefined && (data.nullCount > 0 || starts[0] === NULL);
  if (!isBits && !isFilled && starts.length === 1) return values.subarray(starts[0], starts[0] + length);
  admit?.(starts.length * length * values.BYTES_PER_ELEMENT);
  const joined = new values.constructor(starts.length * length);
  yield* forEachPiece(runs, wait, (number, index, count) => {
    if (index === NULL) joined.fill(filler, number, number + count);
    else if (!isBits) joined.set(values.subarray(index, index + count), number);
    else unpackBits(values, offset + index, count, joined, number);
  });
  if (isFilled) {
    yield* forEachNull(data, runs, wait, (number) => {
      joined[number] = filler;
    });
  }
  return joined;
}

/** How many items can be read. Arrow 17 stores no booleans for the nulls at the end. */
function itemsIn({ type, length, values, offset, nullCount, nullBitmap }: Data): number {
  if (isList(type)) return length;
  let count = Math.max(DataType.isBool(type) ? 8 * values.length - offset : values.length, 0);
  while (count < length && nullCount > 0 && !bitAt(nullBitmap, offset + count)) count++;
  return Math.min(count, length);
}

/** Makes one run of all, if each follows the one before. */
function merged(runs: Runs): Runs {
  const { starts, length } = runs;
  if (starts.length < 2 || starts[0] === NULL) return runs;
  for (let at = 1; at < starts.length; at++) if (starts[at] !== starts[at - 1] + length) return runs;
  return { starts: starts.slice(0, 1), length: starts.length * length };
}

function isEvenlySpaced(offsets: Int32Array, begin: number, end: number, size: number): boolean {
  for (let at = begin; at < end; at++) if (offsets[at + 1] - offsets[at] !== size) return false;
  return true;
}

/** The usual case: one run of lists without nulls, which all have one size. Their items are then one run as well. */
function* itemsOfEvenLists(data: Data, runs: Runs, known: number | undefined, wait: Wait): Steps<Runs | undefined> {
  const [{ valueOffsets: offsets }, [first]] = [data, runs.starts];
  if (runs.starts.length !== 1 || first === NULL || runs.length === 0) return undefined;
  if (data.nullCount > 0 || !(offsets instanceof Int32Array)) return undefined;
  const size = known ?? offsets[first + 1] - offsets[first];
  let isEven = size >= 0 && offsets[first] >= 0;
  yield* forEachPiece(runs, wait, (_, index, count) => {
    isEven &&= isEvenlySpaced(offsets, index, index + count, size);
  });
  return isEven ? { starts: Float64Array.of(offsets[first]), length: runs.length * size } : undefined;
}

/** The values of a chunk of numbers or of fixed-size lists of them, which need no work unless there are nulls. */
export function plainValuesOf(data: Data, length: number = data.length): TypedArray | undefined {
  const { type, values } = data;
  if (data.nullCount > 0 || data.length < length || DataType.isBool(type)) return undefined;
  if (DataType.isFixedSizeList(type)) return plainValuesOf(data.children[0], length * type.listSize);
  if (isList(type) || values.length < length) return undefined;
  return values.length === length ? values : values.subarray(0, length);
}

/** A chunk of numbers with nulls. They are replaced piece by piece, since a copy of all would be new memory, which is slow. */
export function withNullsFilled(data: Data, { filler }: ColumnState): MendedArray | undefined {
  const { type, values, length, nullBitmap, offset } = data;
  if (filler === undefined || isList(type) || DataType.isBool(type) || values.length < length) return undefined;
  return {
    values: values.subarray(0, length),
    mend: (copy, first) =>
      forZeroBits(nullBitmap, offset + first, copy.length, (at) => {
        copy[at] = filler as number;
      }),
  };
}

/**
 * The chunk begins at `firstRow` of its column. It gives undefined if the length of its lists is not yet known, unless
 * this `isLastPass`. Arrow has cut `values`, `valueOffsets` and the children of fixed-size lists to the start of a
 * slice, but they may run on past its end.
 */
export function* valuesOf(
  chunk: Data,
  firstRow: number,
  state: ColumnState,
  isLastPass: boolean,
  wait: Wait,
): Steps<TypedArray | undefined> {
  for (let data = chunk, runs = firstItems(chunk.length), depth = 0; ; data = data.children[0], depth++) {
    const { type, valueOffsets } = data;
    const count = runs.starts.length * runs.length;
    const rowOf = (number: number): number => firstRow + Math.floor(number / (count / chunk.length));
    const has = itemsIn(data);
    for (const start of runs.starts) {
      if (start !== NULL && start + runs.length > has)
        fail('LENGTH', `the chunk at row ${firstRow} needs ${start + runs.length} values, but has ${has}.`);
    }
    if (state.filler === undefined) {
      yield* forEachNull(data, runs, wait, (number) =>
        fail(
          'DTYPE',
          `the column has a null in row ${rowOf(number)}, which a vector cannot hold. Give { nulls: value } to replace nulls. validFromArrow(), or the option valid of load(), tells where they were.`,
        ),
      );
    }
    if (!isList(type)) return yield* joinItems(data, runs, state, wait);

    const fixedSize = DataType.isFixedSizeList(type) ? type.listSize : undefined;
    if (fixedSize !== undefined && data.nullCount === 0) {
      runs = {
        starts: runs.starts.map((at) => (at === NULL ? NULL : at * fixedSize)),
        length: runs.length * fixedSize,
      };
      continue;
    }
    const even = fixedSize === undefined && (yield* itemsOfEvenLists(data, runs, state.lists[depth]?.size, wait));
    if (even) {
      state.lists[depth] ??= { size: even.length / count, row: firstRow };
      runs = even;
      continue;
    }
    state.admit?.(8 * count);
    const starts = new Float64Array(count);
    yield* forEachNull(data, runs, wait, (number) => {
      starts[number] = NULL;
    });
    yield* forEachPiece(runs, wait, (first, index, lists) => {
      for (let number = first, at = index; number < first + lists; number++, at++) {
        if (index === NULL || starts[number] === NULL) starts[number] = NULL;
        else if (fixedSize !== undefined) starts[number] = at * fixedSize;
        else {
          starts[number] = Number(valueOffsets[at]);
          const size = Number(valueOffsets[at + 1]) - starts[number];
          if (!(size >= 0 && starts[number] >= 0)) fail('LENGTH', `the list in row ${rowOf(number)} has bad offsets.`);
          state.lists[depth] ??= { size, row: rowOf(number) };
          const known = state.lists[depth];
          if (size !== known.size)
            fail(
              'LENGTH',
              `row ${rowOf(number)} has a list of ${size} items, but row ${known.row} has one of ${known.size}. Pad them to one length.`,
            );
        }
      }
    });
    const length = fixedSize ?? state.lists[depth]?.size;
    if (length === undefined && !isLastPass) return undefined;
    runs = merged({ starts, length: length ?? 0 });
  }
}
