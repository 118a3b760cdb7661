// `nearest`. The tiles of a product bound the scores of groups of rows, and a second launch scores the rows that may be
// among the best.
//
// No score is ever stored. For each query and each group of up to 64 rows, a tile keeps the two best, with the index of the
// first. Those are rough: the squared distance is expanded into products, and tensor cores take `float32` with 11 bits.
// But their error has a bound, from the norms. native/kernels/ops/ranking.h finds a threshold that `k` rows surely reach,
// and scores directly each row that may reach it. Those are usually few more than `k`.

import type { jobs } from '../compiler/compiler.js';
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import * as kernels from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { NOTHING } from '../run/plan.js';
import { clamp, countOf } from '../types/counting.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type Definition, oneCommand } from './definition.js';
import { outsOf, partsOf } from './execute.js';
import { checkIndexFits, indexLayout, type Shape, scalarInput } from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import { type Bounding, bytesOf, type OperandType, sumTypeOf } from './products/description.js';
import { checkExactSums, gpuFor, Multiplication, matrixOf, operandType } from './products/product.js';
import { rankingOf, slicesFor } from './products/teams.js';
import { planMask } from './select.js';

type Metric = 'l2' | 'dot' | 'cosine';

interface Search {
  readonly type: OperandType;
  readonly metric: Metric;
  /** How many are wanted for each query. */
  readonly count: number;
  readonly results: readonly Layout[];
  readonly mask: Layout | undefined;
}

/** The queries go in turns whose bounds take about so many bytes, but at least so many at once. */
const [TURN_BYTES, LEAST_QUERIES] = [32 * 2 ** 20, 128];
/** Up to this length, a GPU gains little from the expanded squared distance, which cancels. */
const SHORT_ROW = 16;
/** Of a row's elements, of the results for one query, and of the groups of rows. */
const MOST = 2 ** 30;
const MOST_MASKED = 2 ** 31;

/** The queries, the rows that count, and the length of each. */
function sizesOf([queries, rows, mask]: readonly Shape[]): [m: number, n: number, k: number] {
  const k = queries.at(-1) ?? 0;
  if (k === 0 || rows.length < 1 || rows.length > 2 || (rows[1] ?? k) !== k)
    fail(
      'LENGTH',
      `nearest needs queries and rows of one length above 0, but their shapes are [${queries.join(', ')}] and [${rows.join(', ')}].`,
    );
  if (k > MOST) fail('LIMIT', `a row of nearest has at most 2³⁰ elements, not ${k}.`);
  if (mask && mask.length !== 1) fail('LENGTH', `the mask must have one axis, but its shape is [${mask.join(', ')}].`);
  return [countOf(queries) / k, Math.min(Math.floor(countOf(rows) / k), mask?.[0] ?? Infinity), k];
}

/** The input at that index, as rows of `k`. */
function rowsOf(plan: OperationPlan, index: number, k: number, areMany: boolean): jobs.Elements {
  const [shape, elements] = [plan.shapes.inputs[index], plan.elements(index)];
  const [inner, outer] = elements.strides.toReversed();
  if (shape.length === 1) return { ...elements, strides: [areMany ? k * inner : 0, inner] };
  const follows = (size: number, axis: number): boolean =>
    size === 1 || elements.strides[axis] === outer * countOf(shape.slice(axis + 1, -1));
  if (shape.slice(0, -2).every(follows)) return { ...elements, strides: [outer, inner] };
  return { ...elements, part: plan.input(index), origin: 0, strides: [k, 1] };
}

/** Lists the rows that a mask lets through, so that no others are read. Nobody waits to learn their number. */
function planList(plan: OperationPlan, mask: Layout | undefined, n: number): { list: Part; listed: Part } {
  if (!mask || n === 0) return { list: NOTHING, listed: NOTHING };
  if (n > MOST_MASKED) fail('LIMIT', `nearest takes a mask for at most 2³¹ rows, not ${n}. Search the rows in parts.`);
  const [list, listed] = [plan.scratch(4 * n), plan.scratch(8)];
  planMask(plan, plan.input(2), mask, n, listed)(4, { target: list });
  return { list, listed };
}

function planNearest(
  plan: OperationPlan,
  { type, metric, count, results, mask }: Search,
  shapes: readonly Shape[],
): void {
  const [[m, n, k], gpu] = [sizesOf(shapes), gpuFor(plan)];
  if (m === 0 || count === 0) return;
  const [queries, rows] = [rowsOf(plan, 0, k, false), rowsOf(plan, 1, k, true)];
  const [listing, outputs] = [planList(plan, mask, n), [plan.output(0), plan.output(1)]];

  const hasTensorCores = gpu !== undefined && gpu.capability >= 80;
  const distance = hasTensorCores && k > SHORT_ROW && type !== 'float64' ? kernels.EXPANDED_KEY : kernels.DIRECT_KEY;
  const keyForm = { dot: kernels.DOT_KEY, cosine: kernels.COSINE_KEY, l2: distance }[metric];
  // Tensor cores cut each factor of a single to 11 bits. Each addition may lose one in 2²³.
  const cutting = hasTensorCores && type === 'float32' && keyForm !== kernels.DIRECT_KEY ? 2 ** -9 : 0;
  const error = sumTypeOf(type) === 'float32' ? cutting + (k < 2 ** 21 ? (k + 4) * 2 ** -23 : Infinity) : 0;

  // All rows of a group are scored if two of them may be among the best, which should be rare.
  // Each slice of the rows has its own best, and the slowest slice counts.
  const slices = slicesFor(gpu !== undefined, m, count);
  const forSlices = gpu && slices > 1 ? Math.max(n / (128 * slices * count), 16) : Infinity;
  const fitting = count === 1 ? n / 16 : Math.min(Math.sqrt((2 * n) / count), n / (4 * count), forSlices);
  const groupRows = clamp(2 ** Math.floor(Math.log2(fitting)), kernels.LEAST_GROUP_ROWS, kernels.MOST_GROUP_ROWS);
  const groups = Math.ceil(n / groupRows);
  if (groups > MOST) fail('LIMIT', `nearest cannot search ${n} rows at once.`);
  // A short list leaves most of its bounds unused, and gives each turn few tiles.
  const turnBytes = mask ? 4 * TURN_BYTES : TURN_BYTES;
  const turn = Math.min(Math.max(Math.floor(turnBytes / (8 * groups || 1) / LEAST_QUERIES), 1) * LEAST_QUERIES, m);
  const listGroups = Math.min(groups, 128 * Math.max(count, 4));
  const bounds = { listGroups, bests: plan.scratch(8 * groups * turn), reaches: plan.scratch(4 * groups), ...listing };

  const common = {
    ...{ rows: matrixOf(rows), n, k, count, groups, groupRows, keyForm, ...bounds },
    ...{ scoreType: kernels.TYPE_CODES[results[0].name], indexBytes: results[1].size },
    error: new Uint32Array(Float32Array.of(error).buffer)[0],
  };
  const rank = rankingOf(
    plan,
    { type, isOnGpu: gpu !== undefined, queries: turn, groups, count: Math.min(count, n), k },
    common,
  );

  const bounding: Bounding = { kind: 'bound', keyForm, groupRows, hasList: listing.list !== NOTHING };
  for (let first = 0; first < m; first += turn) {
    const [a, length] = [
      { ...queries, origin: queries.origin + first * queries.strides[0] },
      Math.min(turn, m - first),
    ];
    const product = { type, batch: [], m: length, n, k, a, b: rows };
    const reaches = first === 0 ? bounds.reaches : NOTHING;
    if (n > 0) new Multiplication(plan, product, bounding).launch(bounding, { ...bounds, reaches, keyForm, groupRows });
    const [scores, indices] = outputs.map(
      (part, at): Part => ({ ...part, begin: part.begin + first * count * results[at].size }),
    );
    rank({ queries: matrixOf(a), m: length, scores, indices });
  }
}

const PARTS = ['scores', 'indices'];

export const NEAREST: Definition = oneCommand(
  optionNames('metric', 'mask', 'indexType', 'out'),
  ({ metric = 'l2', mask, indexType, out }, first, second, third) => {
    const [queries, rows] = [scalarInput(first, 'the queries'), scalarInput(second, 'the rows')];
    const [type, count] = [
      operandType('nearest', queries, rows, 'the matrix of rows'),
      checkInteger(third, 'k', 0, MOST),
    ];
    if (metric !== 'l2' && metric !== 'dot' && metric !== 'cosine')
      fail('ARGUMENT', `metric must be 'l2', 'dot' or 'cosine', not ${show(metric)}.`);
    const results = [
      elementLayout(metric === 'cosine' && bytesOf(type) === 1 ? 'float32' : sumTypeOf(type)),
      indexLayout(indexType),
    ];
    const masks = mask === undefined ? [] : [scalarInput(mask, 'the mask')];
    return {
      name: 'nearest',
      key: [metric, count, results[1].size],
      inputs: [queries, rows, ...masks],
      outs: outsOf('nearest', out, PARTS),
      results(shapes) {
        const [, n, k] = sizesOf(shapes);
        if (count > n && mask === undefined)
          fail('RANGE', `k is ${count}, but there are only ${n} rows to choose from.`);
        checkExactSums(type, k, metric === 'l2' ? 255 : undefined);
        checkIndexFits(results[1], n);
        return results.map((layout) => ({ layout, shape: shapes[0].with(-1, count), isTensor: queries.isTensor }));
      },
      plan: (plan, shapes) => planNearest(plan, { type, metric, count, results, mask: masks[0]?.layout }, shapes),
    };
  },
  (done) => partsOf(done, PARTS),
);
