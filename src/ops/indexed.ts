// `gather` and `scatter`.
import { FIRST_CUDA } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { BLOCK_THREADS, GATHERED_AT_ONCE, IndexedParams } from '../native/generated/kernels.js';
import { NOTHING, type Plan } from '../run/plan.js';
import { checkSameType } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type Computed, overwriteDamaged } from './damaged-out.js';
import { type DensePlan, powerOfTwoFrom } from './dense-plan.js';
import { type Executed, execute, type Operation, resultOf } from './execute.js';
import { countOf, type Elements, operandOf, type Shape, typeCode } from './operands.js';
import type { Definition } from './options.js';

const ALL_IN_RANGE = 2n ** 64n - 1n;

/** See IndexedParams in native/kernels/ops/arguments.h. */
type Indexed = IndexedParams & { count: number; rowBytes: number; limit: number };

function launch(plan: Plan, kernel: string, params: Indexed, threads: number): void {
  if (threads > 0) plan.launch(kernel, IndexedParams, params, threads / BLOCK_THREADS);
}

/** Rows are moved in the largest words that divide them, of up to 16 bytes. */
function wordsOf({ count, rowBytes }: Indexed): number {
  return (count * rowBytes) / Math.min(rowBytes & -rowBytes || 16, 16);
}

function launchCheck(plan: Plan, params: Indexed): void {
  launch(plan, 'check_indices', { ...params, target: NOTHING }, params.count);
}

export function launchGather(plan: Plan, params: Indexed): void {
  launch(plan, 'gather_rows', params, wordsOf(params) / GATHERED_AT_ONCE);
}

export function withRows(value: unknown, name: string, axis: unknown = 0): Elements {
  if (axis !== 0)
    fail('ARGUMENT', `rows are taken along axis 0, not ${show(axis)}. Use permute() to put an axis first.`);
  const operand = operandOf(value, name);
  if (operand.geometry?.shape.length === 0)
    fail('LENGTH', `${name} is a tensor without dimensions, which has no rows.`);
  return operand;
}

function indicesOf(value: unknown): Elements {
  const operand = operandOf(value, 'the indices');
  const { kind, name } = operand.region.layout;
  if (kind !== 'signed' && kind !== 'unsigned') fail('DTYPE', `the indices must be integers, not ${name}.`);
  return operand;
}

function isChecked(outOfRange: unknown = 'error'): boolean {
  if (outOfRange === 'error' || outOfRange === 'skip') return outOfRange === 'error';
  return fail('ARGUMENT', `outOfRange must be 'error' or 'skip', not ${show(outOfRange)}.`);
}

const accepts = ({ verdict }: Pick<Partial<Executed>, 'verdict'>): boolean =>
  (verdict?.[0] ?? ALL_IN_RANGE) === ALL_IN_RANGE;

/** Undefined if there are no indices, which are the second input. `indexed` is the shape that they index. */
function paramsOf(
  plan: DensePlan,
  indexed: Shape,
  layout: Layout,
  indices: Elements,
  checks: boolean,
): Indexed | undefined {
  const [count, [limit, ...row]] = [countOf(plan.shapes.inputs[1]), indexed];
  if (count === 0) return undefined;
  if (checks) plan.verdict = plan.filled(8, 255);
  const numbers = { count, rowBytes: countOf(row) * layout.size, limit, indexType: typeCode(indices.region.layout) };
  return { ...numbers, source: plan.input(0), indices: plan.input(1), verdict: plan.verdict };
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

function gathering(source: Elements, indices: Elements, checks: boolean, out: unknown): Operation {
  const { layout } = source.region;
  const keepsElements = checks && out !== undefined;
  return {
    name: 'gather',
    key: [checks],
    inputs: [source, indices],
    outs: [out],
    keepsElements,
    hasVerdict: checks,
    accepts: keepsElements ? accepts : undefined,
    results: ([[, ...row], positions]) => [
      { layout, shape: checkRank([...positions, ...row]), isTensor: Boolean(source.geometry ?? indices.geometry) },
    ],
    plan(plan, [shape], onlyChecks) {
      const params = paramsOf(plan, shape, layout, indices, checks);
      if (!params) return;
      if (keepsElements || (checks && params.rowBytes === 0)) launchCheck(plan, params);
      if (!onlyChecks) launchGather(plan, { ...params, target: plan.output(0, undefined, keepsElements) });
    },
  };
}

export const GATHER: Definition = {
  options: optionNames('axis', 'outOfRange', 'out'),
  *steps(wait, { axis, outOfRange, out }, value, indexValue) {
    const [source, indices] = [withRows(value, 'the source', axis), indicesOf(indexValue)];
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

export const SCATTER: Definition = {
  options: optionNames('axis', 'outOfRange'),
  steps(wait, { axis, outOfRange }, target, indexValue, value) {
    const { layout } = withRows(target, 'the target', axis).region;
    const [indices, source] = [indicesOf(indexValue), operandOf(value, 'the source')];
    const checks = isChecked(outOfRange);
    checkSameType(source.region.layout, layout, 'the source');
    const operation: Operation = {
      name: 'scatter',
      key: [checks],
      inputs: [source, indices],
      outs: [target],
      keepsElements: true,
      hasVerdict: checks,
      accepts: checks ? accepts : undefined,
      results([given, positions], [shape = []]) {
        const wanted = [...positions, ...shape.slice(1)];
        if (source.geometry ? given.join() !== wanted.join() : given[0] !== countOf(wanted))
          fail('LENGTH', `scatter needs a source of the shape [${wanted.join(', ')}], not [${given.join(', ')}].`);
        return [{ layout, shape, isTensor: true }];
      },
      plan(plan, _, onlyChecks) {
        const params = paramsOf(plan, plan.shapes.results[0].shape, layout, indices, checks);
        if (!params) return;
        const hasOwners = plan.device >= FIRST_CUDA && !onlyChecks;
        params.owners = plan.filled(hasOwners ? 8 * powerOfTwoFrom(1.5 * Math.min(params.count, params.limit) + 2) : 0);
        launchCheck(plan, params);
        if (!onlyChecks)
          launch(plan, 'scatter_rows', { ...params, target: plan.output(0, undefined, true) }, wordsOf(params));
      },
    };
    return execute(operation, wait, (executed) => void checked(executed));
  },
};
