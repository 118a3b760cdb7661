// The reductions, and `softmax` and `normalize`, which apply the result of one to its elements.

import type { ReductionName } from '../compiler/compiler.js';
import { checkBoolean, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { HOST } from '../native/device-names.js';
import { ExtremeParams } from '../native/generated/kernels.js';
import { countOf } from '../types/counting.js';
import { elementLayout } from '../types/elements.js';
import { encode, type Layout } from '../types/layout.js';
import { type Definition, oneCommand } from './definition.js';
import {
  checkAxis,
  checkIndexFits,
  type Input,
  indexLayout,
  type Shape,
  scalarInput,
  sumLayout,
  typeCode,
} from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import { stridedRowsOf } from './rows.js';

/** They come in ascending order. Without `given` they are all that there are. */
function axesOf(given: unknown, rank: number): number[] {
  if (given === undefined) return Array.from({ length: rank }, (_, axis) => axis);
  if (!Array.isArray(given)) return [checkAxis(given, rank)];
  const axes = Array.from(given, (axis) => checkAxis(axis, rank)).sort((a, b) => a - b);
  return new Set(axes).size === axes.length ? axes : fail('ARGUMENT', `the axes ${show(given)} name one twice.`);
}

const lengthAlong = (shape: Shape, axes: readonly number[]): number => countOf(axes.map((axis) => shape[axis]));

function checkDdof(ddof: unknown = 0): number {
  if (typeof ddof === 'number' && ddof >= 0 && ddof < Infinity) return ddof;
  return fail('ARGUMENT', `ddof must be a number from 0, not ${show(ddof)}.`);
}

/** A shorter row has too little for the CPU's own loop. */
const SHORTEST_DENSE_ROW = 128;

/** On the CPU, a hand-written loop takes rows without gaps in the elements' own width. It tells whether it has done so. */
function planDenseExtremes(
  plan: OperationPlan,
  name: ReductionName,
  { layout }: Input,
  axes: readonly number[],
): boolean {
  const [[shape], [result], source] = [plan.shapes.inputs, plan.shapes.results, plan.source(0)];
  const rows = source.kind === 'elements' ? stridedRowsOf(source, shape, axes) : undefined;
  const length = lengthAlong(shape, axes);
  if (rows?.step !== 1 || length < SHORTEST_DENSE_ROW) return false;
  const params = {
    ...{ source: rows, target: plan.output(0), rows: countOf(shape) / length, length, type: typeCode(layout) },
    ...{ isLeast: name.endsWith('in'), indexBytes: name.startsWith('arg') ? result.layout.size : 0 },
  };
  plan.launch(`extremes_${layout.size}`, ExtremeParams, params, 1);
  return true;
}

function reduction(name: ReductionName): Definition {
  const [givesIndices, isAverage] = [name.startsWith('arg'), name === 'mean' || name === 'variance'];
  const own = givesIndices ? ['indexType'] : name === 'variance' ? ['ddof'] : [];
  return oneCommand(
    optionNames('axis', 'keepDims', 'out', ...own),
    ({ axis, keepDims = false, indexType, ddof: givenDdof, out }, value) => {
      const source = scalarInput(value, 'the source');
      const [axes, ddof] = [axesOf(axis, source.rank), checkDdof(givenDdof)];
      const isTensor = checkBoolean(keepDims, 'keepDims') || axis !== undefined;
      let layout: Layout = source.layout;
      if (givesIndices) layout = indexLayout(indexType);
      else if (isAverage || name === 'sum') layout = isAverage ? elementLayout('float64') : sumLayout(layout);
      return {
        name,
        key: [layout.name, ddof, keepDims, isTensor, axes.length, ...axes],
        inputs: [source],
        outs: [out],
        results([shape]) {
          const length = lengthAlong(shape, axes);
          if (length === 0 && !isAverage && name !== 'sum') fail('LENGTH', `${name} needs at least one element.`);
          if (givesIndices) checkIndexFits(layout, length);
          const left = shape.flatMap((size, at) => (!axes.includes(at) ? size : keepDims ? 1 : []));
          return [{ layout, shape: isTensor ? left : [1], isTensor }];
        },
        plan(plan, [shape]) {
          const length = lengthAlong(shape, axes);
          if (countOf(plan.shapes.results[0].shape) === 0) return;
          if (length === 0) {
            plan.fill(plan.output(0), encode(layout, isAverage ? NaN : 0));
            return;
          }
          const mayBeDense = plan.device === HOST && source.kind === 'elements' && !isAverage && name !== 'sum';
          if (mayBeDense && planDenseExtremes(plan, name, source, axes)) return;
          const result = plan.target(0);
          const left = result.strides.filter((_, at) => !(keepDims && axes.includes(at)));
          const target = {
            ...result,
            strides: shape.map((_, at) => (axes.includes(at) ? 0 : (left.shift() as number))),
          };
          const divisor = isAverage ? Math.max(length - ddof, 0) : undefined;
          loadCompiler().planReduction(plan.planner, { name, shape, axes, source: plan.source(0), target, divisor });
        },
      };
    },
  );
}

function rescaling(name: 'softmax' | 'normalize'): Definition {
  return oneCommand(optionNames('axis', 'out'), ({ axis = -1, out }, value) => {
    const input = scalarInput(value, 'the source');
    const [{ layout, isTensor }, axes] = [input, axesOf(axis, input.rank)];
    if (layout.kind !== 'float' && layout.kind !== 'half')
      fail('DTYPE', `${name} takes floats, not ${layout.name}. Use convert() first.`);
    return {
      name,
      key: [axes.length, ...axes],
      inputs: [input],
      outs: [out],
      results: ([shape]) => [{ layout, shape, isTensor }],
      plan(plan, [shape]) {
        if (countOf(shape) === 0) return;
        const source = plan.source(0);
        const target = plan.target(0, { inPlaceWith: source });
        loadCompiler().planReduction(plan.planner, { name, shape, axes, source, target });
      },
    };
  });
}

export const [SUM, MEAN, VARIANCE, MIN, MAX, ARG_MIN, ARG_MAX] = (
  ['sum', 'mean', 'variance', 'min', 'max', 'argMin', 'argMax'] as const
).map(reduction);
export const [SOFTMAX, NORMALIZE] = [rescaling('softmax'), rescaling('normalize')];
