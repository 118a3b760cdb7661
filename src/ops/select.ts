// `select` and `nonzero`. The length of their result depends on the mask. So a new result takes room for everything and
// gives the rest back, or where memory is short they count first. No lease is held while they wait for a count, so the
// run that selects counts again, and its count is the one that holds.
import { deviceName } from '../device/devices.js';
import { fail, isError } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import type { Part } from '../run/builtin.js';
import { checkNotRecording } from '../run/recording.js';
import type { Tensor } from '../tensor/tensor.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { chosenDevice } from '../vector/device-option.js';
import { resize, shrinkToFit } from '../vector/growth.js';
import type { Region } from '../vector/region.js';
import type { UVec } from '../vector/uvec.js';
import { type Steps, Wait } from '../wait/steps.js';
import { type Computed, executeChecked, overwriteDamaged } from './checked.js';
import { type Executed, executeOn } from './execute.js';
import { launchGather, withRows } from './indexed.js';
import type { Operation } from './job.js';
import {
  checkIndexFits,
  countOf,
  indexLayout,
  type Operand,
  operandOf,
  type Shape,
  scalarOperand,
} from './operands.js';
import type { AnyOptions } from './options.js';
import { NOTHING, type Plan } from './plan.js';
import { wrapResult } from './results.js';
import { planScan } from './scan.js';

/** As in native/kernels/ops/arguments.h. */
const TILE = 8192;
/** A result that could be larger than this is counted first. */
const MOST_UNCOUNTED_BYTES = 2 ** 30;

const UINT64 = elementLayout('uint64');

interface Selection {
  readonly name: string;
  readonly mask: Operand;
  /** Without it, the result is the indices. */
  readonly source?: Operand;
  readonly layout: Layout;
}

/** The shape of a result that keeps every row. */
function shapeOfAll({ source, layout }: Selection, [maskShape, shape = [countOf(maskShape)]]: readonly Shape[]): Shape {
  if (shape[0] !== countOf(maskShape))
    fail('LENGTH', `the mask has ${countOf(maskShape)} elements, but there are ${shape[0]} to select from.`);
  if (!source) checkIndexFits(layout, shape[0]);
  return shape;
}

/** Gives where the count is. The rows are written only if the output, which has `room` elements, can take them all. */
function planSelection(plan: Plan, selection: Selection, shapes: readonly Shape[], room: number): Part | undefined {
  const { mask, source, layout } = selection;
  const [length, ...row] = shapeOfAll(selection, shapes);
  if (length === 0) return undefined;
  const { size, name: maskType } = mask.region.layout;
  const tiles = Math.ceil(length / TILE);
  const [bits, counts, ends] = [TILE / 8, 8, 8].map((bytes) => plan.temporary(tiles * bytes));
  const valueBits = 2n ** BigInt(8 * size - Number(maskType.includes('float'))) - 1n;
  plan.launch(`pack_mask_${size}`, [bits, counts, plan.input(0)], [length, valueBits], tiles);
  planScan(plan, ends, counts, { layout: UINT64, rows: 1, length: tiles }, false);
  const count = { ...ends, begin: ends.end - 8 };
  const rowBytes = countOf(row) * layout.size;
  const rows = rowBytes === 0 ? 0 : Math.min(Math.floor(room / countOf(row)), length);
  if (rows === 0) return count;
  const target = plan.output(0, undefined, true);
  if (rowBytes === layout.size && layout.depth === 0) {
    plan.launch(`compact_${layout.size}`, [target, source ? plan.input(1) : NOTHING, bits, ends], [length], tiles);
  } else {
    const indices = plan.temporary(rows * 8);
    plan.launch('compact_8', [indices, NOTHING, bits, ends], [length], tiles);
    const parts = [target, plan.input(1), indices, NOTHING, NOTHING, count];
    launchGather(plan, parts, { count: rows, rowBytes, limit: length, index: UINT64 });
  }
  return count;
}

const inputsOf = ({ mask, source }: Selection): Operand[] => (source ? [mask, source] : [mask]);

/** The result has room for `room` rows. By default it has room for all or for none, depending on their size. */
function selecting(selection: Selection, room?: number): Operation {
  const { name, source, layout } = selection;
  return {
    name,
    inputs: inputsOf(selection),
    outs: [undefined],
    results(shapes) {
      const all = shapeOfAll(selection, shapes);
      const rows = Math.min(room ?? (countOf(all) * layout.size <= MOST_UNCOUNTED_BYTES ? all[0] : 0), all[0]);
      return [{ layout, shape: all.with(0, rows), isTensor: source?.geometry !== undefined }];
    },
    plan: (plan, shapes, [{ shape }]) => planSelection(plan, selection, shapes, countOf(shape)),
  };
}

/** The part of `out` that holds a result of this shape. `outShape` is the shape that `out` had under its lease. */
function partOfOut(out: unknown, outShape: Shape, shape: Shape): unknown {
  const isTensor = operandOf(out, 'out').geometry !== undefined;
  const wanted = isTensor ? shape[0] : countOf(shape);
  if (wanted > outShape[0])
    fail('LENGTH', `the result has the shape [${shape.join(', ')}], which does not fit into out.`);
  if (wanted === outShape[0]) return out;
  return isTensor ? (out as Tensor).slice(0, 0, wanted) : (out as UVec).view(0, wanted);
}

function* selectInto(out: unknown, selection: Selection, named: number | undefined, wait: Wait): Steps<unknown> {
  const { name, layout } = selection;
  const isTensor = operandOf(out, 'out').geometry !== undefined;
  let [all, outShape]: Shape[] = [];
  let part: unknown;
  const operation = (onlyChecks: boolean): Operation => ({
    name,
    inputs: inputsOf(selection),
    outs: [out],
    keepsElements: true,
    results(shapes, [own = []]) {
      [all, outShape] = [shapeOfAll(selection, shapes), own];
      if (isTensor && (own.length === 0 || own.slice(1).join() !== all.slice(1).join()))
        fail(
          'LENGTH',
          `the result has rows of the shape [${all.slice(1).join(', ')}], but out is [${own.join(', ')}].`,
        );
      return [{ layout, shape: own, isTensor }];
    },
    plan: (plan, shapes) => planSelection(plan, selection, shapes, onlyChecks ? 0 : countOf(outShape)),
  });
  const judge = ({ found = 0n }: Executed): void => {
    part = partOfOut(out, outShape, all.with(0, Number(found)));
  };
  try {
    yield* executeChecked(named, { operation, judge }, wait);
    return part;
  } catch (error) {
    const compute = (): Steps<Computed> => selectAnew(selection, named, wait);
    return yield* overwriteDamaged(error, out, compute, ({ shape }) => partOfOut(out, outShape, shape), wait);
  }
}

/** Shrinking may need a copy. If there is no room for that, the vector keeps its capacity. */
function* cutTo(region: Region, length: number, options: AnyOptions, blocking: boolean): Steps<void> {
  yield* resize(region, length, options, blocking);
  try {
    yield* shrinkToFit(region, options, blocking);
  } catch (error) {
    if (!isError(error, 'OUT_OF_MEMORY')) throw error;
  }
}

/** The new vector may be longer than the result. */
function* selectAnew(selection: Selection, named: number | undefined, wait: Wait): Steps<Computed> {
  let device = named;
  // Room that may not be needed must not spill other vectors.
  const isSpilling = native.memory.spills(
    device ?? deviceOfData([(selection.source ?? selection.mask).region.range()]),
  );
  for (let room = isSpilling ? 0 : undefined; ; ) {
    let executed: Executed;
    try {
      executed = yield* executeOn(device, selecting(selection, room), wait);
    } catch (error) {
      if (room !== undefined || !isError(error, 'OUT_OF_MEMORY')) throw error;
      room = 0;
      continue;
    }
    const [count, [result]] = [Number(executed.found ?? 0), executed.results];
    if (count <= result.shape[0]) return { executed, result: { ...result, shape: result.shape.with(0, count) } };
    executed.made[0]?.dispose();
    device = executed.device;
    // A writer may set more of the mask between two runs. The third has room for everything.
    room = room ? Infinity : count;
  }
}

function* run(selection: Selection, options: AnyOptions, blocking: boolean): Steps<unknown> {
  checkNotRecording();
  const wait = Wait.fromChecked(options, blocking);
  const named = yield* chosenDevice(options, wait);
  if (options?.out !== undefined) return yield* selectInto(options.out, selection, named, wait);
  const { executed, result } = yield* selectAnew(selection, named, wait);
  const [region, length] = [executed.made[0] as Region, countOf(result.shape)];
  try {
    const there = { ...wait.options, device: deviceName(executed.device), stream: options?.stream };
    if (length < region.length) yield* cutTo(region, length, there, blocking);
    return wrapResult(region, result);
  } catch (error) {
    region.dispose();
    throw error;
  }
}

const SELECT_OPTIONS = optionNames('axis', 'out');
const NONZERO_OPTIONS = optionNames('indexType', 'out');

export function select(value: unknown, mask: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const source = withRows(value, 'the source', checkOptions(options, SELECT_OPTIONS).axis);
  return run(
    { name: 'select', mask: scalarOperand(mask, 'the mask'), source, layout: source.region.layout },
    options,
    blocking,
  );
}

export function nonzero(mask: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const layout = indexLayout(checkOptions(options, NONZERO_OPTIONS).indexType);
  return run({ name: 'nonzero', mask: scalarOperand(mask, 'the mask'), layout }, options, blocking);
}
