// What each area of the survey is to reach. The figures are uvec's time over the fastest peer's, or microseconds.
import { areaOf, ratioOf } from '../means.js';
import type { Mean, Result } from '../report.js';
import type { Case } from './case.js';

interface AreaTarget {
  mean?: number;
  allows(ratio: number, microseconds: number, task: Case): boolean;
}

/** Unlike its peers, uvec checks indices, and lets the last value win. */
function promisesMore({ work, args }: Case): boolean {
  const checks = args?.outOfRange !== 'skip';
  return work === 'gather' ? checks : work === 'scatter' && (checks || !args?.reduce);
}

const upTo = (mean: number, worst: number): AreaTarget => ({ mean, allows: (ratio) => ratio <= worst });

const TARGETS: Record<string, AreaTarget | undefined> = {
  'gpu-ops': { mean: 0.6, allows: (ratio, _, task) => ratio <= (promisesMore(task) ? 2.5 : 1.3) },
  'cpu-ops': { mean: 0.5, allows: (ratio, microseconds) => ratio <= 2 || microseconds < 10 },
  data: upTo(0.6, 2),
  graphs: upTo(1.1, 1.3),
  pool: upTo(1.5, 2.5),
  early: upTo(1.3, 2),
  launches: upTo(1.3, 2),
  'first-use': {
    allows: (_, microseconds, { work }) => microseconds <= (['matmul', 'nearest'].includes(work) ? 300_000 : 120_000),
  },
};

export function withTarget(mean: Mean, results: Result[], cases: Case[]): Mean {
  const target = TARGETS[mean.area];
  if (!target) return mean;
  const isPast = (result: Result): boolean =>
    ratioOf(result) > 0 &&
    !target.allows(ratioOf(result), result.figures[0].median, cases.find(({ id }) => id === result.id) as Case);
  const past = results.filter((result) => areaOf(result) === mean.area && isPast(result));
  return { ...mean, target: { mean: target.mean, casesPast: past.map(({ id }) => id) } };
}
