// `scatter` with a reduction. Sums in 16 bits would soon stop growing, so 16-bit floats are combined in a copy that has 32.

import type { Combining, Indexing, jobs } from '../compiler/compiler.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { Geometry } from '../tensor/geometry.js';
import { countOf } from '../types/counting.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { functionFor } from './element-functions.js';
import { indexingOf, planGather, planSetting } from './indexing.js';
import type { Shape } from './operands.js';
import type { OperationPlan } from './operation-plan.js';

/** With more rows than this for each index, only the rows that are named are copied. */
const MOST_ROWS_PER_INDEX = 8;

/** Gives each index 1 more than the last position that has it, or 0 if it is out of range. */
function planOwners(plan: OperationPlan, { indices, limit }: Indexing, positions: Shape): jobs.Elements {
  const dtype = countOf(positions) < 2 ** 32 ? 'uint32' : 'uint64';
  const [layout, { strides }] = [elementLayout(dtype), new Geometry(positions)];
  const fn = functionFor('(_, __, i) => i + 1', [], [], { dtype, precision: 'float64', uses: undefined, call: 'lazy' });
  // Only the entries that are named are touched.
  const table = indexingOf(indices, positions, plan.temporary([limit], layout), [limit]);
  planSetting(plan, table, { kind: 'call', dtype, fn, inputs: [{ kind: 'numbering', origin: 0, strides }] }, layout);
  const owners = plan.temporary(positions, layout);
  planGather(plan, table, owners, layout, 'zeros');
  return owners;
}

/** The copy has a row for each position, after a spare one. All values of an index go to the row of its last position. */
function planInNamedRows(
  plan: OperationPlan,
  job: Indexing,
  values: jobs.Values,
  reduce: Combining,
  layout: Layout,
): void {
  const [{ shape }, positions, row] = [job, job.shape.slice(0, job.rank), job.shape.slice(job.rank)];
  const copyShape = [countOf(positions) + 1, ...row];
  const [narrow, copy] = [plan.temporary(shape, layout), plan.temporary(copyShape, elementLayout('float32'))];
  const wide = { ...copy, origin: countOf(row), strides: narrow.strides };
  planGather(plan, job, narrow, layout, 'zeros');
  plan.map(shape, wide, narrow);
  const owners = planOwners(plan, job, positions);
  loadCompiler().planScatter(plan.planner, indexingOf(owners, positions, copy, copyShape), values, reduce);
  plan.map(shape, narrow, wide);
  planSetting(plan, job, narrow, layout);
}

export function planCombining(
  plan: OperationPlan,
  positions: Shape,
  indices: jobs.Values,
  source: jobs.Values,
  reduce: Combining,
): void {
  const [{ shape, layout }, target] = [plan.shapes.results[0], plan.target(0, { keeps: true })];
  const into = (rows: jobs.Elements): Indexing => ({
    ...indexingOf(indices, positions, rows, shape),
    verdict: plan.verdict,
  });
  const widened: jobs.Values = { kind: 'conversion', dtype: 'float32', inputs: [source] };
  if (layout.kind !== 'half') loadCompiler().planScatter(plan.planner, into(target), source, reduce);
  else if (shape[0] > MOST_ROWS_PER_INDEX * countOf(positions))
    planInNamedRows(plan, into(target), widened, reduce, layout);
  else {
    const copy = plan.temporary(shape, elementLayout('float32'));
    plan.map(shape, copy, target);
    loadCompiler().planScatter(plan.planner, into(copy), widened, reduce);
    plan.map(shape, target, copy);
  }
}
