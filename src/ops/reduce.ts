// `sum`, `min`, `max`, `argMin` and `argMax`.
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { Steps } from '../wait/steps.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { Along, checkIndexFits, indexLayout, scalarOperand, sumLayout, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';
import { BLOCK, NOTHING, powerOfTwoFrom } from './plan.js';

export type Reduction = 'sum' | 'min' | 'max' | 'argMin' | 'argMax';

// See ReduceParams in native/kernels/ops/arguments.h. None of these depends on the device, so no result does on its model.
const PARTIAL_BYTES = 16;
/** What one thread loads at once. */
const THREAD_BYTES = 64;
const ENOUGH_BLOCKS = 512;
/** Indices within a part have 32 bits. */
const LONGEST_PART = 2 ** 30;

function lanesFor(bytes: number): number {
  return bytes >= BLOCK * THREAD_BYTES ? BLOCK : Math.min(powerOfTwoFrom(bytes / THREAD_BYTES), 32);
}

const OPTIONS = optionNames('axis', 'out');
const INDEX_OPTIONS = optionNames(...OPTIONS, 'indexType');

export function reduce(name: Reduction, value: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, indexType, out } = checkOptions(options, name.startsWith('arg') ? INDEX_OPTIONS : OPTIONS);
  const source = scalarOperand(value, 'the source');
  const { layout } = source.region;
  const along = new Along(source, axis);
  const index = name.startsWith('arg') ? indexLayout(indexType) : undefined;
  const operation: Operation = {
    name,
    inputs: [source],
    outs: [out],
    results([shape]) {
      const [, length] = along.rowsOf(shape);
      if (length === 0 && name !== 'sum') fail('LENGTH', `${name} needs at least one element.`);
      if (index) checkIndexFits(index, length);
      return [along.resultOf(shape, index ?? (name === 'sum' ? sumLayout(layout) : layout))];
    },
    plan(plan, [shape]) {
      const [rows, length] = along.rowsOf(shape);
      if (rows === 0) return;
      const step = (BLOCK * THREAD_BYTES) / layout.size;
      const wanted = Math.min(Math.max(length / Math.ceil(ENOUGH_BLOCKS / rows), 2 * step), LONGEST_PART);
      const partLength = Math.min(Math.ceil(wanted / step) * step, length);
      const parts = Math.ceil(length / partLength) || 1;
      const [input, output] = [plan.input(0, along.axis), plan.output(0)];
      const partials = plan.temporary(parts > 1 ? rows * parts * PARTIAL_BYTES : 0);
      const kernel = name === 'sum' ? `sum_${layout.name}` : `find_${layout.size}`;
      const launch = (teams: number, lanes: number, isSecond: boolean): void => {
        const isMinimum = name === 'min' || name === 'argMin';
        const result = isSecond || parts === 1 ? output : NOTHING;
        const spans = index ? [NOTHING, result, partials, input] : [result, NOTHING, partials, input];
        const numbers = [
          rows,
          length,
          parts,
          partLength,
          lanes,
          isSecond,
          typeCode(layout),
          isMinimum,
          index?.size ?? 0,
        ];
        plan.launch(kernel, spans, numbers, (teams * lanes) / BLOCK);
      };
      launch(rows * parts, lanesFor(partLength * layout.size), false);
      if (parts > 1) launch(rows, parts > 64 ? BLOCK : 32, true);
    },
  };
  return execute(operation, options, blocking, first);
}
