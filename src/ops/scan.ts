import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { BLOCK_THREADS, SCAN_STATE_BYTES, SCAN_TILE_BYTES, ScanParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import type { Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { planStrided } from '../tensor/strided.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { execute, resultOf } from './execute.js';
import { scalarInput, scalarLayout, sumLayout } from './operands.js';
import { type OperationPlan, powerOfTwoFrom } from './operation-plan.js';
import type { Definition } from './options.js';
import { overRows, type Rows } from './rows.js';
import { elementsIn } from './sources.js';

const LONGEST_SHORT_ROW = 1024;

export function planScan(
  plan: Plan,
  target: Part,
  source: Part,
  { layout, rows, length }: Rows,
  isExclusive: boolean,
): void {
  const suffix = layout.name.includes('float') ? layout.name : layout.size;
  const common = { target, source, rows, length, isExclusive };
  if (length <= LONGEST_SHORT_ROW) {
    const lanes = Math.min(powerOfTwoFrom(length), 32);
    plan.launch(`scan_short_${suffix}`, ScanParams, { ...common, lanes }, (rows * lanes) / BLOCK_THREADS);
    return;
  }
  const tiles = rows * Math.ceil((length * layout.size) / SCAN_TILE_BYTES);
  // The one tile of a row reads no state.
  const states = tiles > rows ? plan.filled(tiles * SCAN_STATE_BYTES) : plan.scratch(tiles * SCAN_STATE_BYTES);
  plan.launch(`scan_${suffix}`, ScanParams, { ...common, states }, tiles);
}

const isInteger = ({ kind }: Layout): boolean => kind === 'signed' || kind === 'unsigned';

/** The type of the target changes only how each sum is stored. So terms are widened first, and scanned in place. */
function planScanAs(
  plan: OperationPlan,
  target: Part,
  to: Layout,
  source: Part,
  rows: Rows,
  isExclusive: boolean,
): void {
  const from = rows.layout;
  const areIntegers = isInteger(from) && isInteger(to);
  if (from.name === to.name || (areIntegers && from.size === to.size)) {
    planScan(plan, target, source, rows, isExclusive);
    return;
  }
  // The low bits of a sum of integers depend only on those of its terms.
  const layout = elementLayout(areIntegers ? from.name.replace(/\d+/, `${8 * to.size}`) : 'float64');
  const count = rows.rows * rows.length;
  const dense = new Geometry([count]);
  const convert = (into: Part, as: Layout, part: Part, its: Layout): void =>
    plan.map([count], elementsIn(into, as, dense), elementsIn(part, its, dense));
  const isStored = areIntegers || to.name === layout.name;
  const sums = isStored ? target : plan.scratch(count * layout.size);
  if (layout.size < from.size)
    planStrided(plan, sums, dense, source, new Geometry([count], [from.size / layout.size]), layout.size);
  else convert(sums, layout, source, from);
  planScan(plan, sums, sums, { ...rows, layout }, isExclusive);
  if (!isStored) convert(target, to, sums, layout);
}

function resultLayout(source: Layout, dtype: unknown, out: unknown): Layout {
  if (dtype !== undefined) return scalarLayout(dtype, 'scan');
  if (out !== undefined) return scalarInput(out, 'out').layout;
  return isInteger(source) && source.size <= 2 ? sumLayout(source) : source;
}

export const SCAN: Definition = {
  options: optionNames('axis', 'exclusive', 'dtype', 'out'),
  steps(wait, { axis, exclusive = false, dtype, out }, value) {
    const isExclusive = checkBoolean(exclusive, 'exclusive');
    const source = scalarInput(value, 'the source');
    const to = resultLayout(source.layout, dtype, out);
    const operation = overRows(source, axis, {
      name: 'scan',
      key: [isExclusive, to.name],
      outs: [out],
      results: (length) => [[to, length]],
      plan: (plan, rows, terms, target) => planScanAs(plan, target, to, terms, rows, isExclusive),
    });
    return execute(operation, wait, resultOf);
  },
};
