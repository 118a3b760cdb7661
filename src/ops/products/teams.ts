// How the ranking of `nearest` is divided into teams. See RankParams in native/kernels/ops/products.h.

import * as kernels from '../../native/generated/kernels.js';
import { clamp, powerOfTwoFrom } from '../../types/counting.js';
import type { OperationPlan } from '../operation-plan.js';
import type { OperandType } from './description.js';

export interface Ranking {
  readonly type: OperandType;
  readonly isOnGpu: boolean;
  /** The most that one launch has. */
  readonly queries: number;
  readonly groups: number;
  /** How many rows a query keeps, and their length. */
  readonly count: number;
  readonly k: number;
}

/** A block keeps so many candidates in its shared memory. Longer lists take about so many bytes in all. */
const [SHARED_CANDIDATES, LIST_BYTES] = [2048, 32 * 2 ** 20];
/** With fewer queries than this, each has several teams. Those take slices of at least so many groups. */
const [ENOUGH_TEAMS, LEAST_GROUPS] = [128, 256];

/** The most slices of the rows that a query gets. */
export const slicesFor = (isOnGpu: boolean, queries: number, count: number): number =>
  Math.max(Math.floor(Math.min((isOnGpu ? ENOUGH_TEAMS : 4) / queries, SHARED_CANDIDATES / 8 / count)), 1);

/** Gives a function that adds the launches for some of the queries. */
export function rankingOf(
  plan: OperationPlan,
  { type, isOnGpu, queries, groups, count, k }: Ranking,
  common: kernels.RankParams,
): (own: kernels.RankParams) => void {
  const slices =
    count === common.count ? Math.min(slicesFor(isOnGpu, queries, count), Math.ceil(groups / LEAST_GROUPS) || 1) : 1;
  const sliceGroups = Math.ceil(groups / slices);
  const [least, groupsEach] =
    queries > 4096
      ? [8, 64]
      : queries > 512
        ? [32, 64]
        : [slices > 1 || (queries <= ENOUGH_TEAMS && count * k > 4096) ? 512 : 256, queries > ENOUGH_TEAMS ? 32 : 4];
  const teamThreads = isOnGpu ? clamp(powerOfTwoFrom(Math.max(sliceGroups / groupsEach, 4 * count)), least, 512) : 1;
  const room = powerOfTwoFrom(
    Math.max(count * (count > SHARED_CANDIDATES / 4 ? 2 : 4), slices * count, teamThreads, 32),
  );
  const [teams, bytes] = [teamThreads > 32 ? 1 : 128 / teamThreads, isOnGpu ? room * kernels.CANDIDATE_BYTES : 0];
  const isShared = room <= SHARED_CANDIDATES;
  const blocks = Math.min(Math.ceil((queries * slices) / teams), isShared ? 2 ** 16 : Math.ceil(LIST_BYTES / bytes));
  const params = {
    ...{ ...common, teamThreads, room, slices, sliceGroups, lists: plan.scratch(isShared ? 0 : blocks * bytes) },
    found: plan.scratch(slices > 1 ? queries * slices * count * kernels.CANDIDATE_BYTES : 0),
    slots: count === 1 ? 1 : Math.min(powerOfTwoFrom(Math.min(4 * count, sliceGroups)), room),
    laneBits: Math.log2(Math.min(powerOfTwoFrom(k / 8), teamThreads, 32)),
  };
  return (own) => {
    for (const isMerging of slices > 1 ? [false, true] : [false])
      plan.launch(
        `rank_${type}`,
        kernels.RankParams,
        [params, own, { isMerging }],
        isMerging ? queries : blocks,
        teams * teamThreads,
        isShared ? teams * bytes : 0,
      );
  };
}
