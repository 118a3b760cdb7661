import { checkBoolean, checkOptions } from '../errors/checks.js';
import type { Part } from '../run/builtin.js';
import type { Steps } from '../wait/steps.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { Along, type Rows, scalarOperand } from './operands.js';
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

export function scan(value: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, exclusive = false, out } = checkOptions(options);
  const isExclusive = checkBoolean(exclusive, 'exclusive');
  const source = scalarOperand(value, 'the source');
  const { layout } = source.region;
  const along = new Along(source, axis);
  const operation: Operation = {
    name: 'scan',
    inputs: [source],
    outs: [out],
    results: ([shape]) => [along.resultOf(shape, layout, along.rowsOf(shape)[1])],
    plan(plan, [shape]) {
      const [rows, length] = along.rowsOf(shape);
      if (rows * length > 0)
        planScan(plan, plan.output(0, along.axis), plan.input(0, along.axis), { layout, rows, length }, isExclusive);
    },
  };
  return execute(operation, options, blocking, first);
}
