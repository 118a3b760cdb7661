// The launches that move rows by their indices, and that check those.

import type { Indexing, jobs, Missing } from '../compiler/compiler.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { countOf } from '../types/counting.js';
import type { Layout } from '../types/layout.js';
import type { Executed } from './execute.js';
import type { Shape } from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import { inWords } from './sources.js';

const ALL_IN_RANGE = 2n ** 64n - 1n;

export const accepts = ({ verdict }: Pick<Partial<Executed>, 'verdict'>): boolean =>
  (verdict?.[0] ?? ALL_IN_RANGE) === ALL_IN_RANGE;

/** What `indices` of the shape `positions` name among `rows`, which have the shape `indexed`. */
export function indexingOf(
  indices: jobs.Values,
  positions: Shape,
  rows: jobs.Elements,
  [limit, ...row]: Shape,
): Indexing {
  const [stride, ...inRow] = rows.strides;
  const strides = [...positions.map(() => 0), ...inRow];
  return { shape: [...positions, ...row], rank: positions.length, indices, rows: { ...rows, strides }, limit, stride };
}

/** The same for elements of any type that are only moved, between the rows and `other`. */
function forMoving(
  plan: OperationPlan,
  job: Indexing,
  other: jobs.Elements,
  { size }: Layout,
): [Indexing, jobs.Elements] {
  const { shape, operands, stride } = inWords(plan, job.shape, job.rank, size, [job.rows, other], job.stride);
  return [{ ...job, shape, rows: operands[0], stride }, operands[1]];
}

export function planGather(
  plan: OperationPlan,
  job: Indexing,
  target: jobs.Elements,
  layout: Layout,
  missing: Missing,
): void {
  if (countOf(job.shape) > 0) loadCompiler().planGather(plan.planner, ...forMoving(plan, job, target, layout), missing);
}

/** Of a repeated index, the last value wins. */
export function planSetting(plan: OperationPlan, job: Indexing, source: jobs.Values, layout: Layout): void {
  const [moved, words] = source.kind === 'elements' ? forMoving(plan, job, source, layout) : [job, source];
  loadCompiler().planScatter(plan.planner, moved, words);
}

/** Kernels of up to so many places read a verdict over the bus. */
const MOST_PLACES_FOR_HOST = 2 ** 20;

/**
 * Gives the plan a verdict. With `launches`, a kernel of its own finds that, and later ones read it for rows of `width`.
 */
export function planVerdict(
  plan: OperationPlan,
  indices: jobs.Values,
  positions: Shape,
  limit: number,
  launches: boolean,
  width = 0,
): void {
  if (countOf(positions) * width <= MOST_PLACES_FOR_HOST) plan.verdictOnHost(8, 255);
  else plan.verdict = plan.filled(8, 255);
  if (launches)
    loadCompiler().planCheck(plan.planner, {
      shape: positions,
      rank: positions.length,
      indices,
      limit,
      stride: 0,
      verdict: plan.verdict,
    });
}
