// `gather` and `scatter`.
import { FIRST_CUDA } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { Part } from '../run/builtin.js';
import { checkNotRecording } from '../run/recording.js';
import { checkSameType } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { chosenDevice } from '../vector/device-option.js';
import { type Steps, Wait } from '../wait/steps.js';
import { type Checked, type Computed, executeChecked, overwriteDamaged } from './checked.js';
import { execute, first, wrapAll } from './execute.js';
import type { Operation } from './job.js';
import { countOf, type Operand, operandOf, type Shape, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';
import { BLOCK, NOTHING, type Plan, powerOfTwoFrom } from './plan.js';

const ALL_IN_RANGE = 2n ** 64n - 1n;

/** See IndexedParams in native/kernels/ops/arguments.h. */
export interface Indexed {
  readonly count: number;
  readonly rowBytes: number;
  readonly limit: number;
  readonly index: Layout;
}

/** As `kInFlight` in native/kernels/ops/indexed.cu. */
const GATHERED_AT_ONCE = 2;

/** `parts` are the target, the source, the indices, the verdict, the owners and the number of rows wanted. */
function launch(plan: Plan, kernel: string, parts: readonly Part[], indexed: Indexed, threads: number): void {
  const { count, rowBytes, limit, index } = indexed;
  if (threads > 0) plan.launch(kernel, parts, [count, rowBytes, limit, typeCode(index)], threads / BLOCK);
}

/** Rows are moved in the largest words that divide them, of up to 16 bytes. */
function wordsOf({ count, rowBytes }: Indexed): number {
  return (count * rowBytes) / Math.min(rowBytes & -rowBytes || 16, 16);
}

function launchCheck(plan: Plan, parts: readonly Part[], indexed: Indexed): void {
  launch(plan, 'check_indices', parts.with(0, NOTHING), indexed, indexed.count);
}

export function launchGather(plan: Plan, parts: readonly Part[], indexed: Indexed): void {
  launch(plan, 'gather_rows', parts, indexed, wordsOf(indexed) / GATHERED_AT_ONCE);
}

export function withRows(value: unknown, name: string, axis: unknown = 0): Operand {
  if (axis !== 0)
    fail('ARGUMENT', `rows are taken along axis 0, not ${show(axis)}. Use permute() to put an axis first.`);
  const operand = operandOf(value, name);
  if (operand.geometry?.shape.length === 0)
    fail('LENGTH', `${name} is a tensor without dimensions, which has no rows.`);
  return operand;
}

function indicesOf(value: unknown): Operand {
  const operand = operandOf(value, 'the indices');
  const { kind, name } = operand.region.layout;
  if (kind !== 'signed' && kind !== 'unsigned') fail('DTYPE', `the indices must be integers, not ${name}.`);
  return operand;
}

/** `skip` has no verdict. `check` only finds that, and `checkAndMove` moves the rows if it is good. */
type Mode = 'skip' | 'check' | 'checkAndMove';

interface Indexing {
  operationFor(mode: Mode, out: unknown): Operation;
  /** The number of rows, as of the last plan. */
  limit(): number;
  readonly out: unknown;
  /** It sets every element of `out`. */
  readonly overwrites: boolean;
}

function checkedInto(out: unknown, { operationFor, limit }: Indexing): Checked {
  return {
    operation: (onlyChecks) => operationFor(onlyChecks ? 'check' : 'checkAndMove', out),
    judge({ found = ALL_IN_RANGE, made }) {
      if (found === ALL_IN_RANGE) return;
      made[0]?.dispose();
      fail('RANGE', `the index at position ${found} is negative, or not below ${limit()}. Nothing was written.`);
    },
  };
}

function* run(indexing: Indexing, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { out } = indexing;
  const { outOfRange = 'error' } = options ?? {};
  if (outOfRange === 'skip') return yield* execute(indexing.operationFor('skip', out), options, blocking, first);
  if (outOfRange !== 'error') fail('ARGUMENT', `outOfRange must be 'error' or 'skip', not ${show(outOfRange)}.`);
  checkNotRecording();
  const wait = Wait.fromChecked(options, blocking);
  const named = yield* chosenDevice(options, wait);
  function* compute(): Steps<Computed> {
    const executed = yield* executeChecked(named, checkedInto(undefined, indexing), wait);
    return { executed, result: executed.results[0] };
  }
  try {
    const executed = yield* executeChecked(named, checkedInto(out, indexing), wait);
    return wrapAll(executed.job.operation, executed)[0];
  } catch (error) {
    if (!indexing.overwrites) throw error;
    return yield* overwriteDamaged(error, out, compute, () => out, wait);
  }
}

const SCATTER_OPTIONS = optionNames('axis', 'outOfRange');
const GATHER_OPTIONS = optionNames(...SCATTER_OPTIONS, 'out');

function checkRank(shape: Shape): Shape {
  return shape.length <= 8
    ? shape
    : fail('RANGE', `the result would have ${shape.length} dimensions, and a tensor has at most 8.`);
}

export function gather(value: unknown, indexValue: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis } = checkOptions(options, GATHER_OPTIONS);
  const [source, indices] = [withRows(value, 'the source', axis), indicesOf(indexValue)];
  const { layout } = source.region;
  let limit = 0;
  const operationFor = (mode: Mode, out: unknown): Operation => ({
    name: 'gather',
    inputs: [source, indices],
    outs: [out],
    keepsElements: mode !== 'skip',
    results: ([[, ...row], positions]) => [
      { layout, shape: checkRank([...positions, ...row]), isTensor: Boolean(source.geometry ?? indices.geometry) },
    ],
    plan(plan, [[rows, ...row], positions]) {
      limit = rows;
      const indexed = {
        count: countOf(positions),
        rowBytes: countOf(row) * layout.size,
        limit,
        index: indices.region.layout,
      };
      if (indexed.count === 0) return undefined;
      const verdict = plan.filled(mode === 'skip' ? 0 : 8, true);
      const isKept = mode !== 'skip' && out !== undefined;
      const parts = [
        mode === 'check' ? NOTHING : plan.output(0, undefined, isKept),
        plan.input(0),
        plan.input(1),
        verdict,
        NOTHING,
        NOTHING,
      ];
      if (isKept || (mode !== 'skip' && indexed.rowBytes === 0)) launchCheck(plan, parts, indexed);
      if (mode !== 'check') launchGather(plan, parts, indexed);
      return mode === 'skip' ? undefined : verdict;
    },
  });
  return run({ operationFor, limit: () => limit, out: options?.out, overwrites: true }, options, blocking);
}

export function scatter(
  targetValue: unknown,
  indexValue: unknown,
  value: unknown,
  options: AnyOptions,
  blocking: boolean,
): Steps<unknown> {
  const [target, indices, source] = [
    withRows(targetValue, 'the target', checkOptions(options, SCATTER_OPTIONS).axis),
    indicesOf(indexValue),
    operandOf(value, 'the source'),
  ];
  const { layout } = target.region;
  checkSameType(source.region.layout, layout, 'the source');
  let limit = 0;
  const operationFor = (mode: Mode): Operation => ({
    name: 'scatter',
    inputs: [source, indices],
    outs: [targetValue],
    keepsElements: true,
    results([given, positions], [shape = []]) {
      const wanted = [...positions, ...shape.slice(1)];
      if (source.geometry ? given.join() !== wanted.join() : given[0] !== countOf(wanted))
        fail('LENGTH', `scatter needs a source of the shape [${wanted.join(', ')}], not [${given.join(', ')}].`);
      return [{ layout, shape, isTensor: true }];
    },
    plan(
      plan,
      [, positions],
      [
        {
          shape: [rows, ...row],
        },
      ],
    ) {
      limit = rows;
      const indexed = {
        count: countOf(positions),
        rowBytes: countOf(row) * layout.size,
        limit,
        index: indices.region.layout,
      };
      if (indexed.count === 0) return undefined;
      const verdict = plan.filled(mode === 'skip' ? 0 : 8, true);
      const slots =
        plan.device >= FIRST_CUDA && mode !== 'check' ? powerOfTwoFrom(1.5 * Math.min(indexed.count, limit) + 2) : 0;
      const parts = [
        mode === 'check' ? NOTHING : plan.output(0, undefined, true),
        plan.input(0),
        plan.input(1),
        verdict,
        plan.filled(8 * slots),
        NOTHING,
      ];
      launchCheck(plan, parts, indexed);
      if (mode !== 'check') launch(plan, 'scatter_rows', parts, indexed, wordsOf(indexed));
      return mode === 'skip' ? undefined : verdict;
    },
  });
  return run({ operationFor, limit: () => limit, out: targetValue, overwrites: false }, options, blocking);
}
