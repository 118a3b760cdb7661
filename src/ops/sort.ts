// `sort` and `argSort`.
import { checkBoolean } from '../errors/checks.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { Part } from '../run/builtin.js';
import type { Steps } from '../wait/steps.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { Along, checkIndexFits, indexLayout, type Rows, scalarOperand, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';
import { NOTHING, type Plan, powerOfTwoFrom } from './plan.js';

// As in native/kernels/ops/arguments.h.
const DIGITS = 256;
const LONGEST_SHORT_ROW = 2048;
const COUNTED_PER_BLOCK = 65536;
const threadsFor = (indexBytes: number): number => (indexBytes > 0 ? 512 : 384);
const itemsFor = (widestBytes: number): number => (widestBytes === 8 ? 10 : 16);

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
  const numbers = (pass: number) => [rows, length, pass, typeCode(layout), isReversed, indexBytes];
  const [keys, indices] = indexBytes > 0 ? [NOTHING, target] : [target, NOTHING];
  if (length <= LONGEST_SHORT_ROW) {
    const blocks = (rows * powerOfTwoFrom(length)) / LONGEST_SHORT_ROW;
    plan.launch(`sort_short_${size}`, [keys, indices, source, NOTHING, NOTHING, NOTHING], numbers(0), blocks, 512);
    return;
  }
  const threads = threadsFor(indexBytes);
  const tiles = rows * Math.ceil(length / (threads * itemsFor(Math.max(size, indexBytes))));
  // The states end with a counter of tickets for each pass.
  const zeros = plan.filled(((rows * size + tiles) * DIGITS + size) * 8);
  const starts = { ...zeros, end: zeros.begin + rows * size * DIGITS * 8 };
  const states = { ...zeros, begin: starts.end };
  const counting = rows * Math.ceil(length / COUNTED_PER_BLOCK);
  plan.launch(`count_digits_${size}`, [NOTHING, NOTHING, source, NOTHING, starts, states], numbers(0), counting);

  // There is a pass for each byte, and they go back and forth so that the last ends in the target.
  const spare = (bytes: number): Part => plan.temporary(rows * length * bytes);
  const keyTurns = [indexBytes > 0 && size > 2 ? spare(size) : keys, size > 1 ? spare(size) : NOTHING];
  const indexTurns = [indices, size > 1 ? spare(indexBytes) : NOTHING];
  let from = [source, NOTHING];
  for (let pass = 0; pass < size; pass++) {
    const left = size - 1 - pass;
    const to = [left === 0 ? keys : keyTurns[left % 2], indexTurns[left % 2]];
    plan.launch(`sort_pass_${size}_${indexBytes}`, [...to, ...from, starts, states], numbers(pass), tiles, threads);
    from = to;
  }
}

const OPTIONS = optionNames('axis', 'descending', 'out');
const INDEX_OPTIONS = optionNames(...OPTIONS, 'indexType');

export function sort(name: 'sort' | 'argSort', value: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, descending = false, indexType, out } = checkOptions(options, name === 'sort' ? OPTIONS : INDEX_OPTIONS);
  const isReversed = checkBoolean(descending, 'descending');
  const source = scalarOperand(value, 'the source');
  const { layout } = source.region;
  const along = new Along(source, axis);
  const index = name === 'argSort' ? indexLayout(indexType) : undefined;
  const operation: Operation = {
    name,
    inputs: [source],
    outs: [out],
    results([shape]) {
      const [, length] = along.rowsOf(shape);
      if (index) checkIndexFits(index, length);
      return [along.resultOf(shape, index ?? layout, length)];
    },
    plan(plan, [shape]) {
      const [rows, length] = along.rowsOf(shape);
      if (rows * length === 0) return;
      planSort(
        plan,
        plan.output(0, along.axis),
        plan.input(0, along.axis),
        { layout, rows, length },
        isReversed,
        index?.size ?? 0,
      );
    },
  };
  return execute(operation, options, blocking, first);
}
