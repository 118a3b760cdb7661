// `sort` and `argSort`. On a GPU a block sorts up to 4,096 elements, a second launch merges a few such tiles, and longer
// rows take a radix sort. The CPU sorts keys that carry their indices with vector instructions, and counts small types.
import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { HOST } from '../native/device-names.js';
import * as kernels from '../native/generated/kernels.js';
import { DIGITS, LONGEST_TILE, RowSortParams, SortParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { NOTHING, type Plan } from '../run/plan.js';
import { clamp, powerOfTwoFrom } from '../types/counting.js';
import { type Definition, oneCommand } from './definition.js';
import { checkIndexFits, indexLayout, scalarInput, typeCode } from './operands.js';
import { denseRows, overRows, type RowOperand, type Rows } from './rows.js';

export interface Sorting extends Rows {
  readonly source: RowOperand;
  readonly isReversed: boolean;
  readonly values?: RowOperand | undefined;
  readonly indices?: RowOperand | undefined;
  /** 0 without `indices`. */
  readonly indexBytes: number;
  /** These two, and having both results, need the CPU or a `tileLengthFor` the rows. See RowSortParams. */
  readonly kept?: number;
  readonly sourceIndices?: Part;
}

/** Merging takes a search in each tile for each element. So many searches for each byte of a key beat a radix sort. */
const SEARCHES_PER_BYTE = 2 ** 17;

/** Undefined if a GPU sorts such rows by their digits. */
export function tileLengthFor({ layout, rows, length }: Rows): number | undefined {
  const searchesWith = (tile: number): number =>
    length > 32 * tile ? Infinity : rows * length * powerOfTwoFrom(length / tile);
  if (length <= LONGEST_TILE) return length;
  return [4, 2, 1]
    .map((parts) => LONGEST_TILE / parts)
    .find((tile) => searchesWith(tile) <= layout.size * SEARCHES_PER_BYTE);
}

function paramsOf(
  sorting: Sorting,
  rowsOf: (operand: RowOperand, length: number) => kernels.StridedRows,
): RowSortParams {
  const { layout, rows, length, kept = length, isReversed, indexBytes, source, values, indices } = sorting;
  return {
    ...{ rows, length, kept, type: typeCode(layout), isReversed, indexBytes, sourceIndices: sorting.sourceIndices },
    ...{
      source: rowsOf(source, length),
      values: values && rowsOf(values, kept),
      indices: indices && rowsOf(indices, kept),
    },
  };
}

/** A thread sorts a row of up to this length in memory of its own. */
const LONGEST_OWN_ROW = 2 ** 16;

function planOnCpu(plan: Plan, sorting: Sorting): void {
  const { layout, rows, length, kept = length, indexBytes } = sorting;
  // Neighbouring rows share the lines of the cache, which has room for those of a short row.
  const params = paramsOf(sorting, (operand, own) =>
    (own <= LONGEST_TILE ? operand : denseRows(operand.dense(), own)).strided(),
  );
  const isCounted = indexBytes === 0 && length >= 4 * 256 ** layout.size + 4;
  const itemBytes = layout.size + (indexBytes > 0 ? Math.log2(length + 1) / 8 : 0) <= 4 ? 4 : 8;
  const needsScratch = length > LONGEST_OWN_ROW && kept > length / 8 && !isCounted;
  const scratch = plan.scratch(needsScratch ? 2 * length * itemBytes : 0);
  plan.launch(`sort_rows_${layout.size}`, RowSortParams, { ...params, tileLength: length, scratch }, 1);
  plan.cost += rows * length * (kept > length / 8 ? 64 : 8);
}

function planInTiles(plan: Plan, sorting: Sorting, tileLength: number): void {
  const { rows, length, indexBytes } = sorting;
  const [{ size }, tiles, padded] = [
    sorting.layout,
    Math.ceil(length / tileLength),
    powerOfTwoFrom(Math.max(tileLength, 4)),
  ];
  const slots = Math.max(padded, 512);
  const sortTiles = (params: RowSortParams): void =>
    plan.launch(
      `sort_rows_${size}`,
      RowSortParams,
      { ...params, tileLength },
      (rows * tiles * padded) / slots,
      slots / kernels.SLOTS_PER_THREAD,
      padded > 32 * kernels.SLOTS_PER_THREAD ? slots * (size === 8 ? 10 : size === 4 ? 8 : 4) : 0,
    );
  const params = paramsOf(sorting, (operand) => operand.strided());
  if (tiles === 1) {
    sortTiles(params);
    return;
  }
  const [values, indices] = [size, indexBytes].map((bytes) =>
    denseRows(plan.scratch(rows * length * bytes), length).strided(),
  );
  sortTiles({ ...params, values, indices, kept: tileLength });
  plan.launch(
    `merge_tiles_${size}`,
    RowSortParams,
    { ...params, source: values, sourceIndices: indices.elements, tileLength },
    (rows * length * powerOfTwoFrom(tiles)) / kernels.BLOCK_THREADS,
  );
}

/** Short tiles spread so few elements over more of a GPU, and their kernels take half as long to compile. */
const MOST_IN_SHORT_TILES = 2 ** 19;

function planByDigits(plan: Plan, sorting: Sorting): void {
  const { layout, rows, length, isReversed, indexBytes } = sorting;
  const [{ size }, source] = [layout, sorting.source.dense()];
  const [keys, indices] = [sorting.values?.dense() ?? NOTHING, sorting.indices?.dense() ?? NOTHING];
  const threads = indexBytes > 0 ? kernels.SORT_THREADS_WITH_INDICES : kernels.SORT_THREADS;
  const isShort = rows * length <= MOST_IN_SHORT_TILES;
  const most = Math.max(size, indexBytes) === 8 ? kernels.WIDE_SORT_ITEMS : kernels.SORT_ITEMS;
  const [items, kernel] = isShort ? [kernels.SHORT_SORT_ITEMS, 'short_sort_pass'] : [most, 'sort_pass'];
  const tiles = rows * Math.ceil(length / (threads * items));
  // The states end with a counter of tickets for each pass.
  const zeros = plan.filled(((rows * size + tiles) * DIGITS + size) * 8);
  const starts = { ...zeros, end: zeros.begin + rows * size * DIGITS * 8 };
  const countedPerBlock = clamp(powerOfTwoFrom((rows * length) / 512), 2 ** 12, 2 ** 16);
  const counted = {
    ...{ rows, length, type: typeCode(layout), isReversed, indexBytes },
    ...{ starts, states: { ...zeros, begin: starts.end }, countedPerBlock },
  };
  plan.launch(`count_digits_${size}`, SortParams, { ...counted, source }, rows * Math.ceil(length / countedPerBlock));

  // There is a pass for each byte, and they go back and forth so that the last ends in the target.
  const spare = (bytes: number): Part => plan.scratch(rows * length * bytes);
  const keyTurns = [indexBytes > 0 && size > 2 ? spare(size) : keys, size > 1 ? spare(size) : NOTHING];
  const indexTurns = [indices, size > 1 ? spare(indexBytes) : NOTHING];
  let from = { source, sourceIndices: NOTHING };
  for (let pass = 0; pass < size; pass++) {
    const left = size - 1 - pass;
    const to = { target: left === 0 ? keys : keyTurns[left % 2], targetIndices: indexTurns[left % 2] };
    plan.launch(`${kernel}_${size}_${indexBytes}`, SortParams, [counted, to, from, { pass }], tiles, threads);
    from = { source: to.target, sourceIndices: to.targetIndices };
  }
}

export function planSort(plan: Plan, sorting: Sorting): void {
  const tileLength = tileLengthFor(sorting);
  if (plan.device === HOST) planOnCpu(plan, sorting);
  else if (tileLength) planInTiles(plan, sorting, tileLength);
  else planByDigits(plan, sorting);
}

function sorting(name: 'sort' | 'argSort'): Definition {
  const options = optionNames('axis', 'descending', 'out', ...(name === 'argSort' ? ['indexType'] : []));
  return oneCommand(options, ({ axis, descending = false, indexType, out }, value) => {
    const isReversed = checkBoolean(descending, 'descending');
    const input = scalarInput(value, 'the source');
    const index = name === 'argSort' ? indexLayout(indexType) : undefined;
    return overRows(input, axis, {
      name,
      key: [isReversed, index?.size],
      outs: [out],
      results: (length) => [[index ? checkIndexFits(index, length) : input.layout, length]],
      plan: (plan, rows, source, target) =>
        planSort(plan, {
          ...rows,
          source,
          isReversed,
          indexBytes: index?.size ?? 0,
          [index ? 'indices' : 'values']: target,
        }),
    });
  });
}

export const [SORT, ARG_SORT] = [sorting('sort'), sorting('argSort')];
