// `select` and `nonzero`. The length of their result depends on the mask. So a new result takes room for everything and
// gives the rest back, or where memory is short they count first. No lease is held while they wait for a count, so the
// run that selects counts again, and its count is the one that holds.
import { fail, isError } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { CompactParams, MASK_TILE, MaskParams } from '../native/generated/kernels.js';
import { deviceOfData } from '../residency/extents.js';
import { NOTHING } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { Tensor } from '../tensor/tensor.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { resize, shrinkToFit } from '../vector/growth.js';
import { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Computed, overwriteDamaged } from './damaged-out.js';
import { type Executed, execute, type Operation, wrapResult } from './execute.js';
import { withRows } from './indexed.js';
import { indexingOf, planGather } from './indexing.js';
import {
  arraysIn,
  checkIndexFits,
  countOf,
  type Input,
  indexLayout,
  inputOf,
  operandOf,
  type Shape,
  scalarInput,
} from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import type { Definition } from './options.js';
import { planScan } from './scan.js';
import { elementsIn } from './sources.js';

/** A result that could be larger than this is counted first. */
const MOST_UNCOUNTED_BYTES = 2 ** 30;

const UINT64 = elementLayout('uint64');

interface Selection {
  readonly name: string;
  readonly mask: Input;
  /** Without it, the result is the indices. */
  readonly source?: Input;
  readonly layout: Layout;
}

/** The shape of a result that keeps every row. */
function shapeOfAll({ source, layout }: Selection, [maskShape, shape = [countOf(maskShape)]]: readonly Shape[]): Shape {
  if (shape[0] !== countOf(maskShape))
    fail('LENGTH', `the mask has ${countOf(maskShape)} elements, but there are ${shape[0]} to select from.`);
  if (!source) checkIndexFits(layout, shape[0]);
  return shape;
}

/** The verdict is the count. The rows are written only if the output, which has `room` elements, can take them all. */
function planSelection(plan: OperationPlan, selection: Selection, room: number): void {
  const { mask, source, layout } = selection;
  const [length, ...row] = shapeOfAll(selection, plan.shapes.inputs);
  if (length === 0) return;
  const { size, name: maskType } = mask.layout;
  const tiles = Math.ceil(length / MASK_TILE);
  const [bits, counts, ends] = [MASK_TILE / 8, 8, 8].map((bytes) => plan.scratch(tiles * bytes));
  const valueBits = 2n ** BigInt(8 * size - Number(maskType.includes('float'))) - 1n;
  plan.launch(`pack_mask_${size}`, MaskParams, { bits, counts, mask: plan.input(0), length, valueBits }, tiles);
  planScan(plan, ends, counts, { layout: UINT64, rows: 1, length: tiles }, false);
  plan.verdict = { ...ends, begin: ends.end - 8 };
  const rowBytes = countOf(row) * layout.size;
  const count = rowBytes === 0 ? 0 : Math.min(Math.floor(room / countOf(row)), length);
  if (count === 0) return;
  const target = plan.output(0, undefined, true);
  if (rowBytes === layout.size && layout.depth === 0) {
    const rows = source ? plan.input(1) : NOTHING;
    plan.launch(`compact_${layout.size}`, CompactParams, { target, source: rows, bits, ends, length }, tiles);
    return;
  }
  // The indices that are not set stay out of range, and their rows are left as they are.
  const indices = elementsIn(plan.filled(count * 8, 255), UINT64, new Geometry([count]));
  plan.launch('compact_8', CompactParams, { target: indices.part, bits, ends, length }, tiles);
  const job = indexingOf(indices, [count], plan.elements(1), [length, ...row]);
  planGather(plan, job, elementsIn(target, layout, new Geometry(job.shape)), layout, 'keep');
}

function operationOf(
  selection: Selection,
  room: number | undefined,
  out: unknown,
  own: Pick<Operation, 'results' | 'accepts'>,
): Operation {
  const { name, mask, source, layout } = selection;
  return {
    ...own,
    name,
    key: [layout.name, room],
    inputs: source ? [mask, source] : [mask],
    outs: [out],
    keepsElements: true,
    hasVerdict: true,
    plan: (plan, _, onlyChecks) =>
      planSelection(plan, selection, onlyChecks ? 0 : countOf(plan.shapes.results[0].shape)),
  };
}

/** The rows or elements that its output has. */
const roomOf = ({ plan }: Pick<Executed, 'plan'>): number => plan.shapes.results[0].shape[0];

/** The shape of what a run has selected. */
function shapeFound(selection: Selection, { plan, verdict }: Pick<Executed, 'plan'> & Partial<Executed>): Shape {
  return shapeOfAll(selection, plan.shapes.inputs).with(0, Number(verdict?.[0] ?? 0));
}

function* selectInto(out: unknown, selection: Selection, wait: Wait): Steps<unknown> {
  const { geometry, region } = operandOf(out, 'out');
  const isTensor = geometry !== undefined;
  const needed = (shape: Shape): number => (isTensor ? shape[0] : countOf(shape));
  /** The part of `out` that holds a result of this shape. `out` has `room` rows or elements. */
  const partFor = (shape: Shape, room = geometry?.shape[0] ?? region.length): unknown => {
    if (needed(shape) > room)
      fail('LENGTH', `the result has the shape [${shape.join(', ')}], which does not fit into out.`);
    if (needed(shape) === room) return out;
    // The rows have been written, so this must not fail if another call has shortened the vector since.
    if (geometry) return new Tensor((out as Tensor).vector, geometry.slice(0, 0, shape[0], 1), true);
    const { begin, layout } = region;
    return new UVec(new Region(region.held(), layout, begin, begin + needed(shape) * layout.size, true));
  };
  const operation = operationOf(selection, undefined, out, {
    results(shapes, [own = []]) {
      const row = shapeOfAll(selection, shapes).slice(1);
      if (isTensor && (own.length === 0 || own.slice(1).join() !== row.join()))
        fail('LENGTH', `the result has rows of the shape [${row.join(', ')}], but out is [${own.join(', ')}].`);
      return [{ layout: selection.layout, shape: own, isTensor }];
    },
    accepts: (run) => needed(shapeFound(selection, run)) <= roomOf(run),
  });
  try {
    return yield* execute(operation, wait, (run) => partFor(shapeFound(selection, run), roomOf(run)));
  } catch (error) {
    const compute = (): Steps<Computed> => selectAnew(selection, wait);
    return yield* overwriteDamaged(error, out, compute, ({ shape }) => partFor(shape), wait);
  }
}

/** The result has room for `room` rows. By default it has room for all or for none, depending on their size. */
function selecting(selection: Selection, room?: number): Operation {
  const { source, layout } = selection;
  return operationOf(selection, room, undefined, {
    results(shapes) {
      const all = shapeOfAll(selection, shapes);
      const rows = Math.min(room ?? (countOf(all) * layout.size <= MOST_UNCOUNTED_BYTES ? all[0] : 0), all[0]);
      return [{ layout, shape: all.with(0, rows), isTensor: source?.isTensor ?? false }];
    },
  });
}

/** The new vector may be longer than the result. */
function* selectAnew(selection: Selection, given: Wait): Steps<Computed> {
  let wait = given;
  // Room that may not be needed must not spill other vectors.
  const isSpilling = native.memory.spills(
    wait.device ?? deviceOfData(arraysIn(selection.source ?? selection.mask).map(({ region }) => region.range())),
  );
  for (let room = isSpilling ? 0 : undefined; ; ) {
    let executed: Executed;
    try {
      executed = yield* execute(selecting(selection, room), wait, (run) => run);
    } catch (error) {
      if (room !== undefined || !isError(error, 'OUT_OF_MEMORY')) throw error;
      room = 0;
      continue;
    }
    const [shape, [result]] = [shapeFound(selection, executed), executed.plan.shapes.results];
    if (shape[0] <= result.shape[0]) return { ...executed, result: { ...result, shape } };
    executed.made[0]?.dispose();
    wait = wait.on(executed.plan.device);
    // A writer may set more of the mask between two runs. The third has room for everything.
    room = room ? Infinity : shape[0];
  }
}

/** Shrinking may need a copy. If there is no room for that, the vector keeps its capacity. */
function* cutTo(region: Region, length: number, wait: Wait): Steps<void> {
  yield* resize(region, length, wait);
  try {
    yield* shrinkToFit(region, wait);
  } catch (error) {
    if (!isError(error, 'OUT_OF_MEMORY')) throw error;
  }
}

function* selectFrom(selection: Selection, out: unknown, wait: Wait): Steps<unknown> {
  if (out !== undefined) return yield* selectInto(out, selection, wait);
  const { made, plan, result } = yield* selectAnew(selection, wait);
  const [region, length] = [made[0] as Region, countOf(result.shape)];
  try {
    if (length < region.length) yield* cutTo(region, length, wait.on(plan.device));
    return wrapResult(region, result, wait);
  } catch (error) {
    region.dispose();
    throw error;
  }
}

/** As `nonzero`, for a temporary. Its vector keeps the room for all indices, since giving that back takes time. */
export function* findNonzero(mask: UVec, wait: Wait): Steps<{ owner: Region; indices: UVec }> {
  const layout = indexLayout(mask.length < 2 ** 32 ? 'uint32' : 'uint64');
  const { made, result } = yield* selectAnew({ name: 'nonzero', mask: scalarInput(mask, 'the mask'), layout }, wait);
  const owner = made[0] as Region;
  return { owner, indices: new UVec(owner.slice(0, result.shape[0])) };
}

export const SELECT: Definition = {
  options: optionNames('axis', 'out'),
  steps(wait, { axis, out }, value, mask) {
    const source = withRows(inputOf(value, 'the source'), 'the source', axis);
    return selectFrom(
      { name: 'select', mask: scalarInput(mask, 'the mask'), source, layout: source.layout },
      out,
      wait,
    );
  },
};

export const NONZERO: Definition = {
  options: optionNames('indexType', 'out'),
  steps(wait, { indexType, out }, mask) {
    const layout = indexLayout(indexType);
    return selectFrom({ name: 'nonzero', mask: scalarInput(mask, 'the mask'), layout }, out, wait);
  },
};
