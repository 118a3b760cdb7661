// `sort` and `argSort`.
import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import * as kernels from '../native/generated/kernels.js';
import { DIGITS, LONGEST_SHORT_ROW, SortParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { NOTHING, type Plan } from '../run/plan.js';
import { execute, resultOf } from './execute.js';
import { checkIndexFits, indexLayout, scalarInput, typeCode } from './operands.js';
import { powerOfTwoFrom } from './operation-plan.js';
import type { Definition } from './options.js';
import { overRows, type Rows } from './rows.js';

/** `target` gets the sorted elements, or with `indexBytes` their indices. */
export function planSort(
  plan: Plan,
  target: Part,
  source: Part,
  { layout, rows, length }: Rows,
  isReversed: boolean,
  indexBytes: number,
): void {
  const { size } = layout;
  const common = { rows, length, type: typeCode(layout), isReversed, indexBytes };
  const [keys, indices] = indexBytes > 0 ? [NOTHING, target] : [target, NOTHING];
  if (length <= LONGEST_SHORT_ROW) {
    const blocks = (rows * powerOfTwoFrom(length)) / LONGEST_SHORT_ROW;
    const params = { ...common, target: keys, targetIndices: indices, source };
    plan.launch(`sort_short_${size}`, SortParams, params, blocks, kernels.SHORT_SORT_THREADS);
    return;
  }
  const threads = indexBytes > 0 ? kernels.SORT_THREADS_WITH_INDICES : kernels.SORT_THREADS;
  const items = Math.max(size, indexBytes) === 8 ? kernels.WIDE_SORT_ITEMS : kernels.SORT_ITEMS;
  const tiles = rows * Math.ceil(length / (threads * items));
  // The states end with a counter of tickets for each pass.
  const zeros = plan.filled(((rows * size + tiles) * DIGITS + size) * 8);
  const starts = { ...zeros, end: zeros.begin + rows * size * DIGITS * 8 };
  const counted = { ...common, starts, states: { ...zeros, begin: starts.end } };
  plan.launch(
    `count_digits_${size}`,
    SortParams,
    { ...counted, source },
    rows * Math.ceil(length / kernels.COUNTED_PER_BLOCK),
  );

  // There is a pass for each byte, and they go back and forth so that the last ends in the target.
  const spare = (bytes: number): Part => plan.scratch(rows * length * bytes);
  const keyTurns = [indexBytes > 0 && size > 2 ? spare(size) : keys, size > 1 ? spare(size) : NOTHING];
  const indexTurns = [indices, size > 1 ? spare(indexBytes) : NOTHING];
  let from = { source, sourceIndices: NOTHING };
  for (let pass = 0; pass < size; pass++) {
    const left = size - 1 - pass;
    const to = { target: left === 0 ? keys : keyTurns[left % 2], targetIndices: indexTurns[left % 2] };
    plan.launch(`sort_pass_${size}_${indexBytes}`, SortParams, [counted, to, from, { pass }], tiles, threads);
    from = { source: to.target, sourceIndices: to.targetIndices };
  }
}

function sorting(name: 'sort' | 'argSort'): Definition {
  return {
    options: optionNames('axis', 'descending', 'out', ...(name === 'argSort' ? ['indexType'] : [])),
    steps(wait, { axis, descending = false, indexType, out }, value) {
      const isReversed = checkBoolean(descending, 'descending');
      const source = scalarInput(value, 'the source');
      const index = name === 'argSort' ? indexLayout(indexType) : undefined;
      const operation = overRows(source, axis, {
        name,
        key: [isReversed, index?.size],
        outs: [out],
        results: (length) => [[index ? checkIndexFits(index, length) : source.layout, length]],
        plan: (plan, rows, keys, target) => planSort(plan, target, keys, rows, isReversed, index?.size ?? 0),
      });
      return execute(operation, wait, resultOf);
    },
  };
}

export const [SORT, ARG_SORT] = [sorting('sort'), sorting('argSort')];
