// The numbers in one chunk of an Arrow column, row after row.
import { type Data, DataType } from 'apache-arrow';
import { fail } from '../../errors/error.js';
import type { TypedArray } from '../../types/dtypes.js';
import { isList } from './dtypes.js';

function unpackBits({ values, offset }: Data, first: number, count: number): Uint8Array {
  const bytes = new Uint8Array(count);
  for (let i = 0, bit = offset + first; i < count; i++, bit++) bytes[i] = (values[bit >>> 3] >> (bit & 7)) & 1;
  return bytes;
}

/**
 * The chunk begins at `firstRow` of its column. `listSizes` has the length of the lists at each depth, and the first
 * chunk fills it. Arrow has cut `values`, `valueOffsets` and the children of fixed-size lists to the start of a slice,
 * but they may run on past its end.
 */
export function valuesOf(chunk: Data, firstRow: number, listSizes: number[]): TypedArray {
  const checkHas = (length: number, needed: number): void => {
    if (length < needed) fail('LENGTH', `the chunk at row ${firstRow} needs ${needed} values, but has ${length}.`);
  };
  for (let data = chunk, first = 0, perRow = 1, depth = 0; ; data = data.children[0], depth++) {
    const count = chunk.length * perRow;
    const rowOf = (index: number): number => firstRow + Math.floor(index / perRow);
    checkHas(data.length, first + count);
    for (let i = 0; data.nullCount > 0 && i < count; i++) {
      if (data.getValid(first + i)) continue;
      fail(
        'DTYPE',
        `the column has a null in row ${rowOf(i)}, which a vector cannot hold. Fill or drop the nulls first.`,
      );
    }
    if (DataType.isBool(data.type)) {
      checkHas(8 * data.values.length - data.offset, first + count);
      return unpackBits(data, first, count);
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
    for (let i = 0; i < count; i++) {
      const size = startOf(i + 1) - startOf(i);
      if (size !== listSizes[depth] || size < 0)
        fail(
          'LENGTH',
          `row ${rowOf(i)} has a list of ${size} items, but row 0 has one of ${listSizes[depth]}. Pad them to one length.`,
        );
    }
    [first, perRow] = [startOf(0), perRow * listSizes[depth]];
  }
}
