// `gather` and `scatter`.

import type { Combining } from '../compiler/compiler.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { countOf } from '../types/counting.js';
import { checkSameType } from '../types/elements.js';
import { encode, type Layout } from '../types/layout.js';
import type { Steps } from '../wait/steps.js';
import { planCombining } from './combining.js';
import { type Computed, overwriteDamaged } from './damaged-out.js';
import { type Definition, oneCommand } from './definition.js';
import { type Executed, execute, type Operation, resultOf } from './execute.js';
import { constantOf } from './formula.js';
import { accepts, indexingOf, planGather, planSetting, planVerdict } from './indexing.js';
import { checkScalar, type Input, inputOf, operandOf, type Shape } from './operands.js';
import type { OwnOptions } from './options.js';
import { Repeats } from './repeats.js';

export function withRows<Rows extends Input>(rows: Rows, name: string, axis: unknown = 0): Rows {
  if (axis !== 0)
    fail('ARGUMENT', `rows are taken along axis 0, not ${show(axis)}. Use permute() to put an axis first.`);
  return rows.rank > 0 ? rows : fail('LENGTH', `${name} is a tensor without dimensions, which has no rows.`);
}

function indicesOf(value: unknown): Input {
  const input = inputOf(value, 'the indices');
  const { kind, name } = input.layout;
  if (kind === 'signed' || kind === 'unsigned') return input;
  const advice = input.kind === 'formula' ? " Give the lazy a dtype, such as 'int32'." : '';
  return fail('DTYPE', `the indices must be integers, not ${name}.${advice}`);
}

function isChecked(outOfRange: unknown = 'error'): boolean {
  if (outOfRange === 'error' || outOfRange === 'skip') return outOfRange === 'error';
  return fail('ARGUMENT', `outOfRange must be 'error' or 'skip', not ${show(outOfRange)}.`);
}

/** Throws if an index is out of range. */
function checked<Run extends Executed>(executed: Run): Run {
  const { plan, made, verdict } = executed;
  if (accepts(executed)) return executed;
  const [limit] = plan.name === 'gather' ? plan.shapes.inputs[0] : plan.shapes.results[0].shape;
  made[0]?.dispose();
  return fail(
    'RANGE',
    `the index at position ${verdict?.[0]} is negative, or not below ${limit}. Nothing was written.`,
  );
}

function checkRank(shape: Shape): Shape {
  return shape.length <= 8
    ? shape
    : fail('RANGE', `the result would have ${shape.length} dimensions, and a tensor has at most 8.`);
}

function gathering({ axis, outOfRange, out }: OwnOptions, value: unknown, indexValue: unknown): Operation {
  const [source, indices] = [withRows(inputOf(value, 'the source'), 'the source', axis), indicesOf(indexValue)];
  const [{ layout }, checks] = [source, isChecked(outOfRange)];
  const keeps = checks && out !== undefined;
  return {
    name: 'gather',
    key: [checks],
    inputs: [source, indices],
    outs: [out],
    keepsElements: keeps,
    hasVerdict: checks,
    accepts: keeps ? accepts : undefined,
    results: ([[, ...row], positions]) => [
      { layout, shape: checkRank([...positions, ...row]), isTensor: source.isTensor || indices.isTensor },
    ],
    plan(plan, [shape, positions], onlyChecks) {
      if (countOf(positions) === 0) return;
      const [values, width] = [plan.source(1), countOf(shape.slice(1))];
      if (checks) planVerdict(plan, values, positions, shape[0], keeps || width === 0, keeps ? width : 0);
      if (onlyChecks) return;
      const job = { ...indexingOf(values, positions, plan.elements(0), shape), verdict: plan.verdict };
      planGather(plan, job, plan.target(0, { keeps }), layout, keeps ? 'obey' : checks ? 'refuse' : 'zeros');
    },
  };
}

const GATHER_OPTIONS = optionNames('axis', 'outOfRange', 'out');

export const GATHER: Definition = {
  options: GATHER_OPTIONS,
  *steps(wait, options, value, indices) {
    const [{ axis, outOfRange, out }, operation] = [options, gathering(options, value, indices)];
    const compute = (): Steps<Computed> =>
      execute(gathering({ axis, outOfRange }, value, indices), wait, (ran) => ({
        ...checked(ran),
        result: ran.plan.shapes.results[0],
      }));
    try {
      return resultOf(yield* execute(operation, wait, checked));
    } catch (error) {
      if (!operation.hasVerdict) throw error;
      return yield* overwriteDamaged(error, out, compute, () => out, wait);
    }
  },
  // Only the long way gets into an `out` that is damaged.
  repeats: new Repeats(GATHER_OPTIONS, (...given) => {
    const operation = gathering(given[0], given[1], given[2]);
    return operation.accepts ? undefined : operation;
  }),
  finish: (executed) => resultOf(checked(executed)),
};

function checkReduce(reduce: unknown): Combining | undefined {
  if (reduce === undefined || reduce === 'add' || reduce === 'min' || reduce === 'max') return reduce;
  return fail('ARGUMENT', `reduce must be 'add', 'min' or 'max', not ${show(reduce)}.`);
}

/** One number must suit the target's type as it must for `fill`. */
function scatteredOf(value: unknown, layout: Layout): Input {
  if (typeof value !== 'number' && typeof value !== 'bigint') {
    const input = inputOf(value, 'the source');
    checkSameType(input.layout, layout, 'the source');
    return input;
  }
  const bits = new BigUint64Array(1);
  new Uint8Array(bits.buffer).set(encode(layout, value));
  return constantOf(bits[0], layout);
}

function scattering(
  { axis, outOfRange, reduce: given }: OwnOptions,
  target: unknown,
  indexValue: unknown,
  value: unknown,
): Operation {
  const rows = withRows(operandOf(target, 'the target'), 'the target', axis);
  const [{ layout }, checks, reduce] = [rows, isChecked(outOfRange), checkReduce(given)];
  if (reduce) checkScalar(rows, 'the target of a reduction');
  const [indices, source] = [indicesOf(indexValue), scatteredOf(value, layout)];
  return {
    name: 'scatter',
    key: [checks, reduce],
    inputs: [source, indices],
    outs: [target],
    keepsElements: true,
    hasVerdict: checks,
    accepts: checks ? accepts : undefined,
    results([own, positions], [shape = []]) {
      const wanted = checkRank([...positions, ...shape.slice(1)]);
      if (source.isTensor ? own.join() !== wanted.join() : source.kind !== 'constant' && own[0] !== countOf(wanted))
        fail(
          'LENGTH',
          `scatter has indices of the shape [${positions.join(', ')}], so it needs a source of the shape [${wanted.join(', ')}], not [${own.join(', ')}]. Reshape one of them.`,
        );
      return [{ layout, shape, isTensor: true }];
    },
    plan(plan, [, positions], onlyChecks) {
      if (countOf(positions) === 0) return;
      const [{ shape }, values] = [plan.shapes.results[0], plan.source(1)];
      if (checks) planVerdict(plan, values, positions, shape[0], true, countOf(shape.slice(1)));
      if (onlyChecks || countOf(shape) === 0) return;
      const scattered = plan.source(0, [...positions, ...shape.slice(1)]);
      if (reduce) {
        planCombining(plan, positions, values, scattered, reduce);
        return;
      }
      const job = { ...indexingOf(values, positions, plan.target(0, { keeps: true }), shape), verdict: plan.verdict };
      planSetting(plan, job, scattered, layout);
    },
  };
}

export const SCATTER: Definition = oneCommand(
  optionNames('axis', 'outOfRange', 'reduce'),
  scattering,
  (executed) => void checked(executed),
);
