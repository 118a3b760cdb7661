// `topK`. The best k elements lie in the k runs that have the best maxima, so only those have to be ranked.
import { checkBoolean, checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { HOST } from '../native/device-names.js';
import * as kernels from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { NOTHING, type Plan, stridingBlocks } from '../run/plan.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type Definition, oneCommand } from './definition.js';
import { type Operation, outsOf, partsOf } from './execute.js';
import { checkIndexFits, indexLayout, scalarInput, typeCode } from './operands.js';
import type { OwnOptions } from './options.js';
import { denseRows, overRows, type RowOperand, type Rows } from './rows.js';
import { planSort, tileLengthFor } from './sort.js';

const MOST_CANDIDATES = 1024 * kernels.CANDIDATES_PER_THREAD;
const [SHORTEST_RUN_BYTES, LONGEST_RUN_BYTES] = [16, 512];

interface Request extends Rows, Readonly<Record<'values' | 'indices' | 'source', RowOperand>> {
  readonly k: number;
  /** The smallest elements are the best. */
  readonly isReversed: boolean;
  readonly indexBytes: number;
}

const unsignedOf = (bytes: number): Layout => elementLayout(`uint${8 * bytes}`);

/** Gives the best key of each run of `fanOut` elements. */
function planMaxima(
  plan: Plan,
  { layout, rows, length }: Rows,
  source: Part,
  isReversed: boolean,
  fanOut: number,
): Part {
  const maxima = plan.scratch(rows * Math.ceil(length / fanOut) * layout.size);
  plan.launch(
    `maxima_${layout.size}`,
    kernels.MaximaParams,
    { maxima, source, rows, length, fanOut, type: typeCode(layout), isReversed },
    rows * Math.ceil((length * layout.size) / kernels.MAXIMA_BYTES_PER_BLOCK),
  );
  return maxima;
}

/** One block for each row walks down a tree of maxima. */
function planTree(plan: Plan, request: Request, fanOut: number): void {
  const { layout, rows, length, k, isReversed, indexBytes } = request;
  const levels = [request.source.dense()];
  let nodes = length;
  for (; nodes > MOST_CANDIDATES; nodes = Math.ceil(nodes / fanOut)) {
    const isFirst = levels.length === 1;
    const level = { layout: isFirst ? layout : unsignedOf(layout.size), rows, length: nodes };
    levels.push(planMaxima(plan, level, levels.at(-1) as Part, isFirst && isReversed, fanOut));
  }
  const topLevel = levels.length - 1;
  const all = topLevel > 0 ? { ...levels[topLevel], begin: 0 } : NOTHING;
  const offsets = levels.map(({ begin }, level) => (level > 0 ? begin : 0));
  // Few rows get all the threads that they can use, and many rows small blocks.
  const candidates = Math.max(nodes, topLevel > 0 ? k * fanOut : 0);
  const threads = Math.min(
    32 * Math.ceil(Math.max(candidates / (rows > 256 ? kernels.CANDIDATES_PER_THREAD : 4), k) / 32),
    1024,
  );
  const isRanked = k <= kernels.MOST_RANKED;
  const values = isRanked ? request.values.dense() : plan.scratch(rows * k * layout.size);
  const indices = isRanked ? request.indices.dense() : plan.scratch(rows * k * indexBytes);
  const numbers = { rows, length, k, fanOut, type: typeCode(layout), isReversed, indexBytes, topLevel, offsets };
  const parts = { values, indices, source: levels[0], levels: all };
  plan.launch(`top_k_${layout.size}`, kernels.TopKParams, [parts, numbers], rows, threads);
  if (isRanked) return;
  planSort(plan, {
    ...request,
    length: k,
    source: denseRows(values, k),
    sourceIndices: indices,
    isReversed: !isReversed,
  });
}

/** It sorts all elements, or with a `fanOut` those of the best runs. */
function planBySorting(plan: Plan, request: Request, fanOut: number | undefined): void {
  const { layout, rows, length, k, isReversed, indexBytes } = request;
  const [source, keyType, ordered] = [request.source.dense(), unsignedOf(layout.size), fanOut ? k * fanOut : length];
  const newRows = (count: number, bytes: number): RowOperand => denseRows(plan.scratch(rows * count * bytes), count);
  const common: kernels.TakeParams = {
    source,
    rows,
    length,
    k,
    fanOut,
    ordered,
    type: typeCode(layout),
    isReversed,
    indexBytes,
  };
  let keys = { layout, source: denseRows(source, length), isReversed: !isReversed };
  if (fanOut) {
    const nodes = Math.ceil(length / fanOut);
    const maxima = denseRows(planMaxima(plan, request, source, isReversed, fanOut), nodes);
    const [values, indices, runs] = [layout.size, indexBytes, indexBytes].map((bytes) => newRows(k, bytes));
    planTopK(plan, { ...request, layout: keyType, length: nodes, isReversed: false, source: maxima, values, indices });
    planSort(plan, {
      layout: unsignedOf(indexBytes),
      rows,
      length: k,
      source: indices,
      values: runs,
      isReversed: false,
      indexBytes: 0,
    });
    keys = { layout: keyType, source: newRows(ordered, layout.size), isReversed: true };
    common.runs = runs.dense();
    const params = { ...common, values: keys.source.dense() };
    plan.launch(`open_runs_${layout.size}`, kernels.TakeParams, params, stridingBlocks(rows * ordered));
  }
  const order = newRows(ordered, indexBytes);
  planSort(plan, { ...keys, rows, length: ordered, indices: order, indexBytes });
  const parts = { values: request.values.dense(), indices: request.indices.dense(), order: order.dense() };
  plan.launch(`take_${layout.size}`, kernels.TakeParams, [common, parts], stridingBlocks(rows * k));
}

function planTopK(plan: Plan, request: Request): void {
  const { layout, rows, length, k, isReversed } = request;
  const fanOutUpTo = (most: number): number | undefined => {
    const fanOut = Math.min(2 ** Math.floor(Math.log2(most)), LONGEST_RUN_BYTES / layout.size);
    return fanOut * layout.size >= SHORTEST_RUN_BYTES && fanOut > 2 ? fanOut : undefined;
  };
  const ofTree = k <= kernels.MOST_TOP_K ? fanOutUpTo(MOST_CANDIDATES / k) : undefined;
  // Sorting in tiles takes strides as they are, and few launches.
  const isSmall = rows * length <= 2 ** 17 && (length <= 1024 || (k > kernels.MOST_RANKED && length <= 2 ** 14));
  const sorts = isSmall || length <= 128 || k > length / 8 || !ofTree;
  if (plan.device === HOST || (sorts && tileLengthFor(request)))
    planSort(plan, { ...request, kept: k, isReversed: !isReversed });
  else if (ofTree) planTree(plan, request, ofTree);
  else planBySorting(plan, request, rows * length > 2 ** 20 ? fanOutUpTo(Math.sqrt(length / k)) : undefined);
}

const PARTS = ['values', 'indices'];

function choosing({ axis, largest = true, indexType, out }: OwnOptions, value: unknown, count: unknown): Operation {
  const isReversed = !checkBoolean(largest, 'largest');
  const k = checkInteger(count, 'k', 0);
  const input = scalarInput(value, 'the source');
  const index = indexLayout(indexType);
  return overRows(input, axis, {
    name: 'topK',
    key: [k, isReversed, index.size],
    outs: outsOf('topK', out, PARTS),
    results(length) {
      if (k > length) fail('RANGE', `k is ${k}, but there are only ${length} elements to choose from.`);
      return [input.layout, checkIndexFits(index, length)].map((layout) => [layout, k]);
    },
    plan: (plan, rows, source, values, indices) =>
      planTopK(plan, { ...rows, k, isReversed, indexBytes: index.size, source, values, indices }),
  });
}

export const TOP_K: Definition = oneCommand(optionNames('axis', 'largest', 'indexType', 'out'), choosing, (done) =>
  partsOf(done, PARTS),
);
