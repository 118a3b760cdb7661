// `select` and `nonzero`. The length of their result depends on the mask, and no lease is held while they wait for it.
// So every run counts, and selects if its result has room. A plan that is kept has about the room that the last call
// of that shape has needed.
import { fail, isError } from '../errors/error.js';
import { type Names, optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { HOST } from '../native/device-names.js';
import { CompactParams, MASK_TILE, MaskParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { deviceOfData } from '../residency/extents.js';
import { NOTHING, type Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { Tensor } from '../tensor/tensor.js';
import { countOf } from '../types/counting.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { shrinkToFit } from '../vector/growth.js';
import { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Computed, overwriteDamaged } from './damaged-out.js';
import type { Definition } from './definition.js';
import { type Executed, execute, type Operation, type Ran, wrapResult } from './execute.js';
import { withRows } from './indexed.js';
import { indexingOf, planGather } from './indexing.js';
import {
  arraysIn,
  checkIndexFits,
  type Input,
  indexLayout,
  inputOf,
  operandOf,
  type Shape,
  scalarInput,
} from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import type { OwnOptions } from './options.js';
import { Repeats } from './repeats.js';
import { planTileScan } from './scan.js';
import { elementsIn } from './sources.js';

/** A result may have so much room to spare, or a quarter of its size. */
const SPARE_BYTES = 2 ** 14;
/** Each block adds up the counts of so many tiles by itself. */
const MOST_UNSUMMED = 1024;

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

type Compact = (bytes: number, params: Pick<CompactParams, 'target' | 'source' | 'pads'>) => void;

/**
 * Marks elements with that kernel. The result adds the launch that keeps them, and stores their count in `total`, or
 * else at the start of the verdict.
 */
export function planMarks(plan: Plan, kernel: string, length: number, marking: MaskParams, total?: Part): Compact {
  const tiles = Math.ceil(length / MASK_TILE);
  const [bits, counts] = [MASK_TILE / 8, 8].map((bytes) => plan.scratch(tiles * bytes));
  plan.launch(kernel, MaskParams, { ...marking, bits, counts, length }, tiles);
  const areSummed = tiles > MOST_UNSUMMED && plan.device !== HOST;
  if (areSummed) planTileScan(plan, counts, counts, { layout: UINT64, rows: 1, length: tiles }, false);
  const common = { bits, counts, total: total ?? plan.verdict ?? plan.verdictOnHost(8), length, areSummed };
  return (bytes, params) =>
    plan.launch(`compact_${bytes}`, CompactParams, [common, params], params.target === NOTHING ? 1 : tiles);
}

/** The same for the elements of a mask that are not 0. */
export function planMask(plan: Plan, mask: Part, { size, name }: Layout, length: number, total?: Part): Compact {
  const valueBits = 2n ** BigInt(8 * size - Number(name.includes('float'))) - 1n;
  return planMarks(plan, `pack_mask_${size}`, length, { mask, valueBits }, total);
}

/** The rows are written only if the output, which has `room` elements, can take them all. */
function planSelection(plan: OperationPlan, selection: Selection, room: number): void {
  const { mask, source, layout } = selection;
  const [length, ...row] = shapeOfAll(selection, plan.shapes.inputs);
  if (length === 0) return;
  const compact = planMask(plan, plan.input(0), mask.layout, length);
  const rowBytes = countOf(row) * layout.size;
  const count = rowBytes === 0 ? 0 : Math.min(Math.floor(room / countOf(row)), length);
  const isDirect = rowBytes === layout.size && layout.depth === 0;
  const target: Part = count > 0 ? plan.output(0, undefined, true) : NOTHING;
  if (count === 0 || isDirect) {
    compact(isDirect ? layout.size : 4, { target, source: source && count > 0 ? plan.input(1) : NOTHING });
    return;
  }
  // The indices that are not set are out of range, and their rows are left as they are.
  const indices = plan.temporary([count], indexLayout(length < 2 ** 32 ? 'uint32' : 'uint64'));
  compact(length < 2 ** 32 ? 4 : 8, { target: indices.part, pads: true });
  const job = indexingOf(indices, [count], plan.elements(1), [length, ...row]);
  planGather(plan, job, elementsIn(target, layout, new Geometry(job.shape)), layout, 'keep');
}

function operationOf(
  selection: Selection,
  exactRoom: number | undefined,
  out: unknown,
  own: Pick<Operation, 'results' | 'accepts'>,
): Operation {
  const { name, mask, source, layout } = selection;
  return {
    ...own,
    name,
    key: [layout.name, exactRoom],
    inputs: source ? [mask, source] : [mask],
    outs: [out],
    keepsElements: true,
    hasVerdict: true,
    plan: (plan, _, onlyChecks) =>
      planSelection(plan, selection, onlyChecks ? 0 : countOf(plan.shapes.results[0].shape)),
  };
}

type Counted = Pick<Executed, 'plan'> & Partial<Pick<Executed, 'verdict'>>;

/** The rows or elements that its output has. */
const roomOf = ({ plan }: Counted): number => plan.shapes.results[0].shape[0];
const countIn = ({ verdict }: Counted): number => Number(verdict?.[0] ?? 0);

function* selectInto(out: unknown, selection: Selection, wait: Wait): Steps<unknown> {
  const { geometry, region } = operandOf(out, 'out');
  const isTensor = geometry !== undefined;
  const needed = (shape: Shape): number => (isTensor ? shape[0] : countOf(shape));
  const shapeFound = (run: Counted): Shape => shapeOfAll(selection, run.plan.shapes.inputs).with(0, countIn(run));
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
    accepts: (run) => needed(shapeFound(run)) <= roomOf(run),
  });
  try {
    return yield* execute(operation, wait, (run) => partFor(shapeFound(run), roomOf(run)));
  } catch (error) {
    function* compute(): Steps<Computed> {
      const ran = yield* selectAnew(selection, wait);
      return { ...ran, result: { ...ran.plan.shapes.results[0], shape: shapeFound(ran) } };
    }
    return yield* overwriteDamaged(error, out, compute, ({ shape }) => partFor(shape), wait);
  }
}

/** The result has room for `count` rows, and unless that is exact for some more. Without it a large one has none. */
function selecting(selection: Selection, count?: number, isExact = false): Operation {
  const { source, layout } = selection;
  return operationOf(selection, isExact ? count : undefined, undefined, {
    results(shapes) {
      const all = shapeOfAll(selection, shapes);
      const spare = SPARE_BYTES / (countOf(all.slice(1)) * layout.size);
      const likely = count === undefined ? (all[0] <= spare ? all[0] : 0) : count + Math.max(count / 8, spare / 8);
      const rows = Math.min(Math.floor(isExact ? (count as number) : likely), all[0]);
      return [{ layout, shape: all.with(0, rows), isTensor: source?.isTensor ?? false }];
    },
  });
}

/** Frees a result that is too short. */
function discard({ made, plan }: Executed): void {
  made[0]?.dispose();
  plan.isKept = false;
}

/** The new vector may be longer than the result. `counted` is what an earlier run has found. */
function* selectAnew(selection: Selection, given: Wait, counted?: number): Steps<Ran> {
  let [wait, count] = [given, counted];
  // Room that may not be needed must not spill other vectors.
  let isExact = native.memory.spills(
    wait.device ?? deviceOfData(arraysIn(selection.source ?? selection.mask).map(({ region }) => region.range())),
  );
  for (let misses = 0; ; ) {
    let ran: Ran;
    try {
      ran = yield* execute(selecting(selection, isExact ? (count ?? 0) : count, isExact), wait, (run) => run);
    } catch (error) {
      if (isExact || !isError(error, 'OUT_OF_MEMORY')) throw error;
      isExact = true;
      continue;
    }
    if (countIn(ran) <= roomOf(ran)) return ran;
    if (isExact) ran.made[0]?.dispose();
    else discard(ran);
    wait = wait.on(ran.plan.device);
    // A writer may set more of the mask between two runs. The fourth has room for everything.
    count = ++misses < 3 ? countIn(ran) : Infinity;
    isExact ||= count === Infinity;
  }
}

/** Gives the user the result of a run that had room. Shrinking may need a copy, and is left out if that does not fit. */
function* cutToCount(executed: Executed): Steps<unknown> {
  const { made, plan, wait } = executed;
  const [region, { shape, isTensor }] = [made[0] as Region, plan.shapes.results[0]];
  const [room, bytes] = [region.byteLength, shape[0] === 0 ? 0 : (region.byteLength / shape[0]) * countIn(executed)];
  try {
    // No other thread knows the vector yet.
    if (bytes < room) native.storage.resize(region.held().id, bytes, bytes, plan.device);
    if (room - bytes > Math.max(SPARE_BYTES, bytes / 4)) {
      plan.isKept = false;
      yield* shrinkToFit(region, wait.on(plan.device));
    }
  } catch (error) {
    if (!isError(error, 'OUT_OF_MEMORY')) {
      region.dispose();
      throw error;
    }
  }
  return wrapResult(region, isTensor ? new Geometry(shape.with(0, countIn(executed))) : undefined, wait);
}

function* selectFrom(selection: Selection, wait: Wait, counted?: number): Steps<unknown> {
  return yield* cutToCount(yield* selectAnew(selection, wait, counted));
}

function definitionOf(
  options: Names,
  selectionOf: (options: OwnOptions, a: unknown, b: unknown) => Selection,
): Definition {
  return {
    options,
    steps(wait, given, a, b) {
      const selection = selectionOf(given, a, b);
      return given.out === undefined ? selectFrom(selection, wait) : selectInto(given.out, selection, wait);
    },
    repeats: new Repeats(options, (given, a, b) =>
      given.out === undefined ? selecting(selectionOf(given, a, b)) : undefined,
    ),
    resume(executed, given, a, b) {
      if (countIn(executed) <= roomOf(executed)) return cutToCount(executed);
      discard(executed);
      return selectFrom(selectionOf(given, a, b), executed.wait.on(executed.plan.device), countIn(executed));
    },
  };
}

export const SELECT: Definition = definitionOf(optionNames('axis', 'out'), ({ axis }, value, mask) => {
  const source = withRows(inputOf(value, 'the source'), 'the source', axis);
  return { name: 'select', mask: scalarInput(mask, 'the mask'), source, layout: source.layout };
});

export const NONZERO: Definition = definitionOf(optionNames('indexType', 'out'), ({ indexType }, mask) => {
  const layout = indexLayout(indexType);
  return { name: 'nonzero', mask: scalarInput(mask, 'the mask'), layout };
});
