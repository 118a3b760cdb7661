// The numbers in one chunk of an Arrow column, row after row.
import { type Data, DataType } from 'apache-arrow';
import { fail } from '../../errors/error.js';
import type { TypedArray } from '../../types/dtypes.js';
import { type Steps, type Wait, yieldToEventLoop } from '../../wait/steps.js';
import { isList } from './dtypes.js';

const ITEMS_TO_A_TURN = 2 ** 18;

function* forEach(count: number, wait: Wait, visit: (index: number) => void): Steps<void> {
  for (let begin = 0; begin < count; begin += ITEMS_TO_A_TURN) {
    if (begin > 0) yield* yieldToEventLoop(wait);
    for (let i = begin; i < Math.min(begin + ITEMS_TO_A_TURN, count); i++) visit(i);
  }
}

function* unpackBits({ values, offset }: Data, first: number, count: number, wait: Wait): Steps<Uint8Array> {
  const bytes = new Uint8Array(count);
  yield* forEach(count, wait, (i) => {
    const bit = offset + first + i;
    bytes[i] = (values[bit >>> 3] >> (bit & 7)) & 1;
  });
  return bytes;
}

/**
 * The chunk begins at `firstRow` of its column. `listSizes` has the length of the lists at each depth, and the first
 * chunk fills it. Arrow has cut `values`, `valueOffsets` and the children of fixed-size lists to the start of a slice,
 * but they may run on past its end.
 */
export function* valuesOf(chunk: Data, firstRow: number, listSizes: number[], wait: Wait): Steps<TypedArray> {
  const checkHas = (length: number, needed: number): void => {
    if (length < needed) fail('LENGTH', `the chunk at row ${firstRow} needs ${needed} values, but has ${length}.`);
  };
  for (let data = chunk, first = 0, perRow = 1, depth = 0; ; data = data.children[0], depth++) {
    const count = chunk.length * perRow;
    const rowOf = (index: number): number => firstRow + Math.floor(index / perRow);
    checkHas(data.length, first + count);
    yield* forEach(data.nullCount > 0 ? count : 0, wait, (i) => {
      if (!data.getValid(first + i))
        fail(
          'DTYPE',
          `the column has a null in row ${rowOf(i)}, which a vector cannot hold. Fill or drop the nulls first.`,
        );
    });
    if (DataType.isBool(data.type)) {
      checkHas(8 * data.values.length - data.offset, first + count);
      return yield* unpackBits(data, first, count, wait);
    }
    if (!isList(data.type)) {
      checkHas(data.values.length, first + count);
      return data.values.subarray(first, first + count);
    }
    if (DataType.isFixedSizeList(data.type)) {
      first *= data.type.listSize;
      perRow *= data.type.listSize;
      continue;
    }
    const offsets = data.valueOffsets;
    const startOf = (index: number): number => (count === 0 ? 0 : Number(offsets[first + index]));
    listSizes[depth] ??= startOf(1) - startOf(0);
    yield* forEach(count, wait, (i) => {
      const size = startOf(i + 1) - startOf(i);
      if (size !== listSizes[depth] || size < 0)
        fail(
          'LENGTH',
          `row ${rowOf(i)} has a list of ${size} items, but row 0 has one of ${listSizes[depth]}. Pad them to one length.`,
        );
    });
    [first, perRow] = [startOf(0), perRow * listSizes[depth]];
  }
}
