// `select` and `nonzero`. The length of their result depends on the mask. So they take room for everything and give
// the rest back, or where memory is short they count first. No lease is held while they wait for a count, so the run
// that selects counts again, and its count is the one that holds.
import { deviceName } from '../device/devices.js';
import { checkOptions } from '../errors/checks.js';
import { fail, isError } from '../errors/error.js';
import { native } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { checkNotRecording } from '../run/recording.js';
import { Geometry } from '../tensor/geometry.js';
import { copyStrided } from '../tensor/strided.js';
import type { Tensor } from '../tensor/tensor.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { chosenDevice } from '../vector/device-option.js';
import { resize, shrinkToFit } from '../vector/growth.js';
import type { Region } from '../vector/region.js';
import type { UVec } from '../vector/uvec.js';
import { type Steps, Wait } from '../wait/steps.js';
import { type Executed, executeOn } from './execute.js';
import { launchGather, withRows } from './indexed.js';
import type { Operation } from './job.js';
import {
  checkIndexFits,
  countOf,
  indexLayout,
  type Operand,
  operandOf,
  type Result,
  scalarOperand,
} from './operands.js';
import type { AnyOptions } from './options.js';
import { NOTHING } from './plan.js';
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

/** The result has room for `room` rows. By default it has room for all or for none, depending on their size. */
function selecting({ name, mask, source, layout }: Selection, room?: number): Operation {
  return {
    name,
    inputs: source ? [mask, source] : [mask],
    outs: [undefined],
    results([maskShape, shape = [countOf(maskShape)]]) {
      const [rows, ...row] = shape;
      if (rows !== countOf(maskShape))
        fail('LENGTH', `the mask has ${countOf(maskShape)} elements, but there are ${rows} to select from.`);
      if (!source) checkIndexFits(layout, rows);
      const kept = Math.min(room ?? (countOf(shape) * layout.size <= MOST_UNCOUNTED_BYTES ? rows : 0), rows);
      return [{ layout, shape: [kept, ...row], isTensor: source?.geometry !== undefined }];
    },
    plan(
      plan,
      [maskShape],
      [
        {
          shape: [kept, ...row],
        },
      ],
    ) {
      const length = countOf(maskShape);
      if (length === 0) return undefined;
      const { size, name: maskType } = mask.region.layout;
      const tiles = Math.ceil(length / TILE);
      const [bits, counts, ends] = [TILE / 8, 8, 8].map((bytes) => plan.temporary(tiles * bytes));
      const valueBits = 2n ** BigInt(8 * size - Number(maskType.includes('float'))) - 1n;
      plan.launch(`pack_mask_${size}`, [bits, counts, plan.input(0)], [length, valueBits], tiles);
      planScan(plan, ends, counts, { layout: UINT64, rows: 1, length: tiles }, false);
      const rowBytes = countOf(row) * layout.size;
      if (kept * rowBytes > 0 && rowBytes === layout.size && layout.depth === 0) {
        plan.launch(
          `compact_${layout.size}`,
          [plan.output(0), source ? plan.input(1) : NOTHING, bits, ends],
          [length],
          tiles,
        );
      } else if (kept * rowBytes > 0) {
        // Indices that are not set stay out of range, and their rows are cut off afterwards.
        const indices = plan.filled(kept * 8, true);
        plan.launch('compact_8', [indices, NOTHING, bits, ends], [length], tiles);
        const parts = [plan.output(0), plan.input(1), indices, NOTHING, NOTHING];
        launchGather(plan, parts, { count: kept, rowBytes, limit: length, index: UINT64 });
      }
      return { ...ends, begin: ends.end - 8 };
    },
  };
}

/** Gives `out`, or its first rows if it has more. */
function* copyInto(
  out: unknown,
  region: Region,
  { shape }: Result,
  options: AnyOptions,
  blocking: boolean,
): Steps<unknown> {
  const { geometry, region: whole } = operandOf(out, 'out');
  const [room, wanted] = geometry ? [geometry.shape[0], shape[0]] : [whole.length, countOf(shape)];
  if (!(wanted <= room) || (geometry && geometry.shape.slice(1).join() !== shape.slice(1).join()))
    fail('LENGTH', `the result has the shape [${shape.join(', ')}], which does not fit into out.`);
  const first = wanted === room ? out : geometry ? (out as Tensor).slice(0, 0, wanted) : (out as UVec).view(0, wanted);
  const [target, dense] = [operandOf(first, 'out'), new Geometry(shape)];
  yield* copyStrided(
    { region, geometry: dense },
    { region: target.region, geometry: target.geometry ?? dense },
    options,
    blocking,
  );
  return first;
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

function* run(selection: Selection, options: AnyOptions, blocking: boolean): Steps<unknown> {
  checkNotRecording();
  const { out } = checkOptions(options);
  if (out !== undefined) checkSameType(operandOf(out, 'out').region.layout, selection.layout, 'out');
  const wait = Wait.from(options, blocking);
  let device = yield* chosenDevice(options, wait);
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
    const [count, region, [result]] = [Number(executed.found ?? 0), executed.made[0] as Region, executed.results];
    let isKept = false;
    try {
      device = executed.device;
      if (count > result.shape[0]) {
        // A writer may set more of the mask between two runs. The third has room for everything.
        room = room ? Infinity : count;
        continue;
      }
      const exact = { ...result, shape: result.shape.with(0, count) };
      const there = { ...wait.options, device: deviceName(device), stream: options?.stream };
      if (out !== undefined) return yield* copyInto(out, region, exact, there, blocking);
      if (count < result.shape[0]) yield* cutTo(region, countOf(exact.shape), there, blocking);
      isKept = true;
      return wrapResult(region, exact);
    } finally {
      if (!isKept) region.dispose();
    }
  }
}

export function select(value: unknown, mask: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const source = withRows(value, 'the source', options);
  return run(
    { name: 'select', mask: scalarOperand(mask, 'the mask'), source, layout: source.region.layout },
    options,
    blocking,
  );
}

export function nonzero(mask: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, indexType } = checkOptions(options);
  if (axis !== undefined) fail('ARGUMENT', 'nonzero takes its mask as flat, and so has no axis.');
  const layout = indexLayout(indexType);
  return run({ name: 'nonzero', mask: scalarOperand(mask, 'the mask'), layout }, options, blocking);
}
