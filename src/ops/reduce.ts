// `sum`, `min`, `max`, `argMin` and `argMax`. ReduceParams in native/kernels/ops/arguments.h describes the work.
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { BLOCK_THREADS, Partial as PartialResult, ReduceParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import type { Plan } from '../run/plan.js';
import type { Layout } from '../types/layout.js';
import { powerOfTwoFrom } from './dense-plan.js';
import { execute, resultOf } from './execute.js';
import { checkIndexFits, indexLayout, scalarOperand, sumLayout, typeCode } from './operands.js';
import type { Definition } from './options.js';
import { overRows, type Rows } from './rows.js';

type Reduction = 'sum' | 'min' | 'max' | 'argMin' | 'argMax';

// None of these depends on the device, so no result does on its model.
/** What one thread loads at once. */
const THREAD_BYTES = 64;
const ENOUGH_BLOCKS = 512;
/** Indices within a part have 32 bits. */
const LONGEST_PART = 2 ** 30;

function lanesFor(bytes: number, teams: number): number {
  const leastForBlock = teams > 128 ? BLOCK_THREADS * THREAD_BYTES : 1024; // with few teams, only latency counts
  return bytes >= leastForBlock ? BLOCK_THREADS : Math.min(powerOfTwoFrom(bytes / THREAD_BYTES), 32);
}

function planReduction(plan: Plan, name: Reduction, given: Rows, source: Part, output: Part, index?: Layout): void {
  const { layout, rows, length } = given;
  const step = (BLOCK_THREADS * THREAD_BYTES) / layout.size;
  const wanted = Math.min(Math.max(length / Math.ceil(ENOUGH_BLOCKS / rows), 2 * step), LONGEST_PART);
  const partLength = Math.min(Math.ceil(wanted / step) * step, length);
  const parts = Math.ceil(length / partLength) || 1;
  const partials = plan.scratch(parts > 1 ? rows * parts * PartialResult.bytes : 0);
  const isMinimum = name === 'min' || name === 'argMin';
  const split = { partials, parts, partLength };
  const common = { source, rows, length, type: typeCode(layout), isMinimum, indexBytes: index?.size };
  const launch = (teams: number, lanes: number, isSecond: boolean): void => {
    const result = isSecond || parts === 1 ? (index ? { indices: output } : { values: output }) : {};
    const kernel = name === 'sum' ? `sum_${layout.name}` : `find_${layout.size}`;
    plan.launch(kernel, ReduceParams, [common, split, result, { lanes, isSecond }], (teams * lanes) / BLOCK_THREADS);
  };
  launch(rows * parts, lanesFor(partLength * layout.size, rows * parts), false);
  if (parts > 1) launch(rows, parts > 64 ? BLOCK_THREADS : 32, true);
}

function reduction(name: Reduction): Definition {
  const givesIndices = name.startsWith('arg');
  return {
    options: optionNames('axis', 'out', ...(givesIndices ? ['indexType'] : [])),
    steps(wait, { axis, indexType, out }, value) {
      const source = scalarOperand(value, 'the source');
      const { layout } = source.region;
      const index = givesIndices ? indexLayout(indexType) : undefined;
      const operation = overRows(source, axis, {
        name,
        key: [index?.size],
        outs: [out],
        results(length) {
          if (length === 0 && name !== 'sum') fail('LENGTH', `${name} needs at least one element.`);
          return [[index ? checkIndexFits(index, length) : name === 'sum' ? sumLayout(layout) : layout]];
        },
        plan: (plan, rows, elements, output) => planReduction(plan, name, rows, elements, output, index),
      });
      return execute(operation, wait, resultOf);
    },
  };
}

export const [SUM, MIN, MAX, ARG_MIN, ARG_MAX] = (['sum', 'min', 'max', 'argMin', 'argMax'] as const).map(reduction);
