import { checkBoolean, checkInteger, checkObject } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys, checkOptions, optionNames } from '../errors/options.js';
import type { Part } from '../run/builtin.js';
import { elementLayout } from '../types/elements.js';
import { asRegion } from '../vector/region.js';
import type { Steps } from '../wait/steps.js';
import { execute } from './execute.js';
import type { Operation } from './job.js';
import { Along, checkIndexFits, indexLayout, type Rows, scalarOperand, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';
import { BLOCK, NOTHING, type Plan } from './plan.js';
import { planSort } from './sort.js';

// As in native/kernels/ops/arguments.h and top_k.cuh.
const MOST_K = 2048;
const MOST_LEVELS = 20;
const CANDIDATES_PER_THREAD = 16;
const MOST_CANDIDATES = 1024 * CANDIDATES_PER_THREAD;
const MAXIMA_BYTES_PER_BLOCK = 16384;
const [SHORTEST_RUN_BYTES, LONGEST_RUN_BYTES] = [16, 512];

interface Request extends Rows {
  readonly k: number;
  readonly isReversed: boolean;
  readonly indexBytes: number;
  /** The values, the indices and the source. */
  readonly parts: readonly [Part, Part, Part];
}

function planTree(
  plan: Plan,
  { layout, rows, length, k, isReversed, indexBytes, parts }: Request,
  fanOut: number,
): void {
  const { size } = layout;
  const levels = [parts[2]];
  let nodes = length;
  for (; nodes > MOST_CANDIDATES; nodes = Math.ceil(nodes / fanOut)) {
    const order =
      levels.length === 1 ? [typeCode(layout), isReversed] : [typeCode(elementLayout(`uint${8 * size}`)), false];
    const maxima = plan.temporary(rows * Math.ceil(nodes / fanOut) * size);
    const blocks = rows * Math.ceil((nodes * size) / MAXIMA_BYTES_PER_BLOCK);
    plan.launch(`maxima_${size}`, [maxima, levels.at(-1) as Part], [rows, nodes, fanOut, ...order], blocks);
    levels.push(maxima);
  }
  const topLevel = levels.length - 1;
  const all = topLevel > 0 ? { ...levels[topLevel], begin: 0 } : NOTHING;
  const offsets = new Array<number>(MOST_LEVELS).fill(0);
  for (let level = 1; level <= topLevel; level++) offsets[level] = levels[level].begin;
  // Few rows get all the threads that they can use, and many rows small blocks.
  const candidates = Math.max(nodes, topLevel > 0 ? k * fanOut : 0);
  const threads = Math.min(
    32 * Math.ceil(Math.max(candidates / (rows > 256 ? CANDIDATES_PER_THREAD : 4), k) / 32),
    1024,
  );
  const numbers = [rows, length, k, fanOut, typeCode(layout), isReversed, indexBytes, topLevel, ...offsets];
  plan.launch(`top_k_${size}`, [...parts, all], numbers, rows, threads);
}

function planTopK(plan: Plan, request: Request): void {
  const { layout, rows, length, k, isReversed, indexBytes, parts } = request;
  const fanOut = Math.min(2 ** Math.floor(Math.log2(MOST_CANDIDATES / k)), LONGEST_RUN_BYTES / layout.size);
  if (k <= MOST_K && fanOut * layout.size >= SHORTEST_RUN_BYTES) {
    planTree(plan, request, fanOut);
    return;
  }
  const order = plan.temporary(rows * length * indexBytes);
  planSort(plan, order, parts[2], request, !isReversed, indexBytes);
  plan.launch(`take_${layout.size}`, [...parts, order], [rows, length, k, indexBytes], (rows * k) / BLOCK);
}

const OPTIONS = optionNames('axis', 'largest', 'indexType', 'out');
const OUTS = new Set(['values', 'indices']);

export function topK(value: unknown, count: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const { axis, largest = true, indexType, out = {} } = checkOptions(options, OPTIONS);
  const isReversed = !checkBoolean(largest, 'largest');
  const k = checkInteger(count, 'k', 0);
  const source = scalarOperand(value, 'the source');
  const { layout } = source.region;
  const along = new Along(source, axis);
  const index = indexLayout(indexType);
  const outs = checkObject(out, 'out') as { values?: unknown; indices?: unknown; vector?: unknown };
  if (asRegion(outs.vector ?? out) || ArrayBuffer.isView(out))
    fail('ARGUMENT', 'topK has two results, so its out is { values, indices }.');
  checkKeys(outs, OUTS, 'the out of topK');
  const operation: Operation = {
    name: 'topK',
    inputs: [source],
    outs: [outs.values, outs.indices],
    results([shape]) {
      const [, length] = along.rowsOf(shape);
      if (k > length) fail('RANGE', `k is ${k}, but there are only ${length} elements to choose from.`);
      checkIndexFits(index, length);
      return [along.resultOf(shape, layout, k), along.resultOf(shape, index, k)];
    },
    plan(plan, [shape]) {
      const [rows, length] = along.rowsOf(shape);
      if (rows * k === 0) return;
      const parts = [plan.output(0, along.axis), plan.output(1, along.axis), plan.input(0, along.axis)] as const;
      planTopK(plan, { layout, rows, length, k, isReversed, indexBytes: index.size, parts });
    },
  };
  return execute(operation, options, blocking, ([values, indices]) => ({ values, indices }));
}
