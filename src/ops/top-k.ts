import { checkBoolean, checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import * as kernels from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { NOTHING, type Plan } from '../run/plan.js';
import { execute, outsOf, partsOf } from './execute.js';
import { checkIndexFits, indexLayout, scalarInput, typeCode } from './operands.js';
import type { Definition } from './options.js';
import { overRows, type Rows } from './rows.js';
import { planSort } from './sort.js';

const MOST_CANDIDATES = 1024 * kernels.CANDIDATES_PER_THREAD;
const [SHORTEST_RUN_BYTES, LONGEST_RUN_BYTES] = [16, 512];

interface Request extends Rows {
  readonly k: number;
  readonly isReversed: boolean;
  readonly indexBytes: number;
  readonly parts: Readonly<Record<'values' | 'indices' | 'source', Part>>;
}

function planTree(
  plan: Plan,
  { layout, rows, length, k, isReversed, indexBytes, parts }: Request,
  fanOut: number,
): void {
  const { size } = layout;
  const levels = [parts.source];
  let nodes = length;
  for (; nodes > MOST_CANDIDATES; nodes = Math.ceil(nodes / fanOut)) {
    const order =
      levels.length === 1 ? { type: typeCode(layout), isReversed } : { type: kernels.TYPE_CODES[`uint${8 * size}`] };
    const maxima = plan.scratch(rows * Math.ceil(nodes / fanOut) * size);
    const blocks = rows * Math.ceil((nodes * size) / kernels.MAXIMA_BYTES_PER_BLOCK);
    plan.launch(
      `maxima_${size}`,
      kernels.MaximaParams,
      { maxima, source: levels.at(-1), rows, length: nodes, fanOut, ...order },
      blocks,
    );
    levels.push(maxima);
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
  const numbers = { rows, length, k, fanOut, type: typeCode(layout), isReversed, indexBytes, topLevel, offsets };
  plan.launch(`top_k_${size}`, kernels.TopKParams, [parts, numbers, { levels: all }], rows, threads);
}

function planTopK(plan: Plan, request: Request): void {
  const { layout, rows, length, k, isReversed, indexBytes, parts } = request;
  const fanOut = Math.min(2 ** Math.floor(Math.log2(MOST_CANDIDATES / k)), LONGEST_RUN_BYTES / layout.size);
  if (k <= kernels.MOST_TOP_K && fanOut * layout.size >= SHORTEST_RUN_BYTES) {
    planTree(plan, request, fanOut);
    return;
  }
  const order = plan.scratch(rows * length * indexBytes);
  planSort(plan, order, parts.source, request, !isReversed, indexBytes);
  plan.launch(
    `take_${layout.size}`,
    kernels.TakeParams,
    { ...parts, order, rows, length, k, indexBytes },
    (rows * k) / kernels.BLOCK_THREADS,
  );
}

const PARTS = ['values', 'indices'];

export const TOP_K: Definition = {
  options: optionNames('axis', 'largest', 'indexType', 'out'),
  steps(wait, { axis, largest = true, indexType, out }, value, count) {
    const isReversed = !checkBoolean(largest, 'largest');
    const k = checkInteger(count, 'k', 0);
    const source = scalarInput(value, 'the source');
    const index = indexLayout(indexType);
    const operation = overRows(source, axis, {
      name: 'topK',
      key: [k, isReversed, index.size],
      outs: outsOf('topK', out, PARTS),
      results(length) {
        if (k > length) fail('RANGE', `k is ${k}, but there are only ${length} elements to choose from.`);
        return [source.layout, checkIndexFits(index, length)].map((layout) => [layout, k]);
      },
      plan: (plan, rows, keys, values, indices) =>
        planTopK(plan, { ...rows, k, isReversed, indexBytes: index.size, parts: { values, indices, source: keys } }),
    });
    return execute(operation, wait, (done) => partsOf(done, PARTS));
  },
};
