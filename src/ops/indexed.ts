// `gather` and `scatter`.
import type { Combining, Indexing, jobs, Missing } from '../compiler/compiler.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import { encode, type Layout } from '../types/layout.js';
import { type Computed, overwriteDamaged } from './damaged-out.js';
import { type Executed, execute, type Operation, resultOf } from './execute.js';
import { constantOf } from './formula.js';
import { checkScalar, countOf, type Input, inputOf, operandOf, type Shape } from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import type { Definition } from './options.js';
import { inWords } from './sources.js';

const ALL_IN_RANGE = 2n ** 64n - 1n;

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

export const accepts = ({ verdict }: Pick<Partial<Executed>, 'verdict'>): boolean =>
  (verdict?.[0] ?? ALL_IN_RANGE) === ALL_IN_RANGE;

/** What `indices` of the shape `positions` name among `rows`, which have the shape `indexed`. */
export function indexingOf(
  indices: jobs.Values,
  positions: Shape,
  rows: jobs.Elements,
  [limit, ...row]: Shape,
): Indexing {
  const [stride, ...inRow] = rows.strides;
  const strides = [...positions.map(() => 0), ...inRow];
  return { shape: [...positions, ...row], rank: positions.length, indices, rows: { ...rows, strides }, limit, stride };
}

/** The same for elements of any type that are only moved, between the rows and `other`. */
function forMoving(
  plan: OperationPlan,
  job: Indexing,
  other: jobs.Elements,
  { size }: Layout,
): [Indexing, jobs.Elements] {
  const { shape, operands, stride } = inWords(plan, job.shape, job.rank, size, [job.rows, other], job.stride);
  return [{ ...job, shape, rows: operands[0], stride }, operands[1]];
}

export function planGather(
  plan: OperationPlan,
  job: Indexing,
  target: jobs.Elements,
  layout: Layout,
  missing: Missing,
): void {
  if (countOf(job.shape) > 0) loadCompiler().planGather(plan.planner, ...forMoving(plan, job, target, layout), missing);
}

/** Gives the plan a verdict. With `launches`, a kernel of its own finds that. */
export function planVerdict(
  plan: OperationPlan,
  indices: jobs.Values,
  positions: Shape,
  limit: number,
  launches: boolean,
): void {
  plan.verdict = plan.filled(8, 255);
  if (launches)
    loadCompiler().planCheck(plan.planner, {
      shape: positions,
      rank: positions.length,
      indices,
      limit,
      stride: 0,
      verdict: plan.verdict,
    });
}

/** Throws if an index is out of range. */
function checked(executed: Executed): Computed {
  const { operation, plan, made, verdict } = executed;
  if (accepts(executed)) return { ...executed, result: plan.shapes.results[0] };
  const [limit] = operation.name === 'gather' ? plan.shapes.inputs[0] : plan.shapes.results[0].shape;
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

function gathering(source: Input, indices: Input, checks: boolean, out: unknown): Operation {
  const { layout } = source;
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
      const values = plan.source(1);
      if (checks) planVerdict(plan, values, positions, shape[0], keeps || countOf(shape.slice(1)) === 0);
      if (onlyChecks) return;
      const job = { ...indexingOf(values, positions, plan.elements(0), shape), verdict: plan.verdict };
      planGather(plan, job, plan.target(0, { keeps }), layout, keeps ? 'obey' : checks ? 'refuse' : 'zeros');
    },
  };
}

export const GATHER: Definition = {
  options: optionNames('axis', 'outOfRange', 'out'),
  *steps(wait, { axis, outOfRange, out }, value, indexValue) {
    const [source, indices] = [withRows(inputOf(value, 'the source'), 'the source', axis), indicesOf(indexValue)];
    const checks = isChecked(outOfRange);
    const compute = (into?: unknown) => execute(gathering(source, indices, checks, into), wait, checked);
    try {
      return resultOf(yield* compute(out));
    } catch (error) {
      if (!checks) throw error;
      return yield* overwriteDamaged(error, out, compute, () => out, wait);
    }
  },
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

/** Sums in 16 bits would soon stop growing, so those are combined in a copy of the target that has 32. */
function planCombining(
  plan: OperationPlan,
  positions: Shape,
  indices: jobs.Values,
  source: jobs.Values,
  reduce: Combining,
): void {
  const [{ shape, layout }, target] = [plan.shapes.results[0], plan.target(0, { keeps: true })];
  const rows = layout.kind === 'half' ? plan.temporary(shape, elementLayout('float32')) : target;
  if (rows !== target) plan.map(shape, rows, target);
  const values: jobs.Values = rows === target ? source : { kind: 'conversion', dtype: rows.dtype, inputs: [source] };
  const job = { ...indexingOf(indices, positions, rows, shape), verdict: plan.verdict };
  loadCompiler().planScatter(plan.planner, job, values, reduce);
  if (rows !== target) plan.map(shape, target, rows);
}

export const SCATTER: Definition = {
  options: optionNames('axis', 'outOfRange', 'reduce'),
  steps(wait, { axis, outOfRange, reduce: given }, target, indexValue, value) {
    const rows = withRows(operandOf(target, 'the target'), 'the target', axis);
    const [{ layout }, checks, reduce] = [rows, isChecked(outOfRange), checkReduce(given)];
    if (reduce) checkScalar(rows, 'the target of a reduction');
    const [indices, source] = [indicesOf(indexValue), scatteredOf(value, layout)];
    const operation: Operation = {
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
          fail('LENGTH', `scatter needs a source of the shape [${wanted.join(', ')}], not [${own.join(', ')}].`);
        return [{ layout, shape, isTensor: true }];
      },
      plan(plan, [, positions], onlyChecks) {
        if (countOf(positions) === 0) return;
        const [{ shape }, values] = [plan.shapes.results[0], plan.source(1)];
        if (checks) planVerdict(plan, values, positions, shape[0], true);
        if (onlyChecks || countOf(shape) === 0) return;
        const scattered = plan.source(0, [...positions, ...shape.slice(1)]);
        if (reduce) {
          planCombining(plan, positions, values, scattered, reduce);
          return;
        }
        const job = { ...indexingOf(values, positions, plan.target(0, { keeps: true }), shape), verdict: plan.verdict };
        const [moved, words] =
          scattered.kind === 'elements' ? forMoving(plan, job, scattered, layout) : [job, scattered];
        loadCompiler().planScatter(plan.planner, moved, words);
      },
    };
    return execute(operation, wait, (executed) => void checked(executed));
  },
};
