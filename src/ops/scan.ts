import { checkBoolean } from '../errors/checks.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { Part } from '../run/builtin.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import type { Steps } from '../wait/steps.js';
import { planConvert } from './convert.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { Along, type Rows, scalarLayout, scalarOperand, sumLayout } from './operands.js';
import type { AnyOptions } from './options.js';
import { BLOCK, NOTHING, type Plan, powerOfTwoFrom } from './plan.js';

// As in native/kernels/ops/arguments.h.
const TILE_BYTES = 32768;
const STATE_BYTES = 16;

const LONGEST_SHORT_ROW = 1024;

export function planScan(
  plan: Plan,
  target: Part,
  source: Part,
  { layout, rows, length }: Rows,
  isExclusive: boolean,
): void {
  const suffix = layout.name.includes('float') ? layout.name : layout.size;
  if (length <= LONGEST_SHORT_ROW) {
    const lanes = Math.min(powerOfTwoFrom(length), 32);
    plan.launch(
      `scan_short_${suffix}`,
      [target, source, NOTHING],
      [rows, length, lanes, isExclusive],
      (rows * lanes) / BLOCK,
    );
    return;
  }
  const tiles = rows * Math.ceil((length * layout.size) / TILE_BYTES);
  // The one tile of a row reads no state.
  const states = tiles > rows ? plan.filled(tiles * STATE_BYTES) : plan.temporary(tiles * STATE_BYTES);
  plan.launch(`scan_${suffix}`, [target, source, states], [rows, length, 0, isExclusive], tiles);
}

const isInteger = ({ kind }: Layout): boolean => kind === 'signed' || kind === 'unsigned';

/** The type of the target changes only how each sum is stored. So terms are widened first, and scanned in place. */
function planScanAs(plan: Plan, target: Part, to: Layout, source: Part, rows: Rows, isExclusive: boolean): void {
  const from = rows.layout;
  const areIntegers = isInteger(from) && isInteger(to);
  if (from.name === to.name || (areIntegers && from.size === to.size)) {
    planScan(plan, target, source, rows, isExclusive);
    return;
  }
  // The low bits of a sum of integers depend only on those of its terms.
  const layout = elementLayout(areIntegers ? from.name.replace(/\d+/, `${8 * to.size}`) : 'float64');
  const count = rows.rows * rows.length;
  const isStored = areIntegers || to.name === layout.name;
  const sums = isStored ? target : plan.temporary(count * layout.size);
  if (layout.size < from.size) plan.narrow(sums, source, count);
  else planConvert(plan, sums, layout, source, from);
  planScan(plan, sums, sums, { ...rows, layout }, isExclusive);
  if (!isStored) planConvert(plan, target, to, sums, layout);
}

function resultLayout(source: Layout, dtype: unknown, out: unknown): Layout {
  if (dtype !== undefined) return scalarLayout(dtype, 'scan');
  if (out !== undefined) return scalarOperand(out, 'out').region.layout;
  return isInteger(source) && source.size <= 2 ? sumLayout(source) : source;
}

const OPTIONS = optionNames('axis', 'exclusive', 'dtype', 'out');

export function scan(value: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, exclusive = false, dtype, out } = checkOptions(options, OPTIONS);
  const isExclusive = checkBoolean(exclusive, 'exclusive');
  const source = scalarOperand(value, 'the source');
  const { layout } = source.region;
  const to = resultLayout(layout, dtype, out);
  const along = new Along(source, axis);
  const operation: Operation = {
    name: 'scan',
    inputs: [source],
    outs: [out],
    results: ([shape]) => [along.resultOf(shape, to, along.rowsOf(shape)[1])],
    plan(plan, [shape]) {
      const [rows, length] = along.rowsOf(shape);
      if (rows * length === 0) return;
      planScanAs(
        plan,
        plan.output(0, along.axis),
        to,
        plan.input(0, along.axis),
        { layout, rows, length },
        isExclusive,
      );
    },
  };
  return execute(operation, options, blocking, first);
}
