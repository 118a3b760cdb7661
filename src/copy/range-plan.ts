// The launches of a batch of ranges. The device checks the batch and copies it in one go, with the kernels of
// native/kernels/ranges.cu.
import { FIRST_CUDA, HOST } from '../device/devices.js';
import { type Claim, overlap } from '../lease/claim.js';
import * as kernels from '../native/generated/kernels.js';
import { UNDER_USERS_LEASES } from '../native/generated/layout.js';
import type { Part } from '../native/struct.js';
import { planScratchCopy } from '../run/copy-plan.js';
import { bytesOf, Plan, stridingBlocks } from '../run/plan.js';

export interface BatchShape {
  readonly count: number;
  readonly elementBytes: number;
  readonly checkOverlap: boolean;
}

/** A real GPU lists the large ranges, so that many warps can share each. */
const MOST_LISTED = 32768;

/** Up to here, that takes less time than another launch. */
const MOST_CHECKED_BY_ONE_BLOCK = 16384;

/** The claims are the three columns, and then the source and the target, without which the begins are addresses. */
export function planRanges(device: number, claims: readonly Claim[], shape: BatchShape, onlyChecks: boolean): Plan {
  const { count, elementBytes, checkOverlap } = shape;
  const plan = new Plan(device, claims);
  if (count === 0) return plan;
  // Only the last launch writes the target, so a refused one never leaves it half written.
  const [sources, targets, lengths, source, target] = claims.map(
    (_, at): Part => ({ ...plan.whole(at), isOnlyRead: true }),
  );
  const column = (address: Part) => ({ address, width: bytesOf(address) / count });
  const side = (begins: Part, base: Part | undefined): kernels.RangeSide =>
    base
      ? { begins: column(begins), base, unit: elementBytes, limit: bytesOf(base) / elementBytes }
      : { begins: column(begins), unit: 1, limit: kernels.MOST_RANGE_BYTES };
  plan.verdict = plan.scratch(kernels.RangeVerdict.bytes);
  const markWords = checkOverlap ? Math.ceil(bytesOf(target) / elementBytes / 32) : 0;
  const readsCopy = target && !onlyChecks && overlap(claims[3], claims[4]);
  const batch: kernels.RangesParams = {
    source: side(sources, readsCopy ? planScratchCopy(plan, source) : source),
    target: side(targets, target),
    lengths: column(lengths),
    count,
    elementBytes,
    longest: BigInt(kernels.MOST_RANGE_BYTES) / BigInt(elementBytes),
    verdict: plan.verdict,
    plan: plan.scratch(kernels.RangePlan.bytes),
    list: plan.scratch(device >= FIRST_CUDA ? Math.min(count, MOST_LISTED) * kernels.ListedRange.bytes : 0),
    marks: plan.scratch(4 * markWords),
    checkResets: markWords === 0 && count <= MOST_CHECKED_BY_ONE_BLOCK,
    listCapacity: MOST_LISTED,
    // The list has room for all large ranges of a vector, unless their targets overlap.
    listedAbove: target ? Math.max(2 ** 14, Math.floor(bytesOf(target) / MOST_LISTED)) : 2 ** 16,
    markWords,
  };
  // Only the descriptors on the device tell how much the batch moves, so this is a bound.
  const likelyBytes = Math.min(target ? bytesOf(target) : Infinity, 2 ** 30);
  if (!target && device < FIRST_CUDA) {
    plan.launch('addressed_ranges', kernels.AddressedRangesParams, { batch, device, copies: !onlyChecks }, 1);
    if (device === HOST) plan.flags |= UNDER_USERS_LEASES;
  } else {
    const launch = (name: string, blocks: number, threads?: number): void =>
      plan.launch(`ranges_${name}`, kernels.RangesParams, batch, blocks, threads);
    if (!batch.checkResets) launch('reset', stridingBlocks(markWords, 1024));
    if (batch.checkResets) launch('check', 1, Math.min(32 * Math.ceil(count / 32), kernels.LONE_CHECK_THREADS));
    else launch('check', stridingBlocks(count, 1024));
    if (markWords > 0) launch('mark', stridingBlocks(32 * count, 1024));
    plan.verdictAfter = plan.launches.length;
    // Nothing bounds the large ranges in a table of addresses, so a long one gets a pass that mends an overflow.
    if (!onlyChecks && !target && count > MOST_LISTED) launch('relist', stridingBlocks(count, 1024));
    if (!onlyChecks) launch('copy', stridingBlocks(count + likelyBytes / 128, 8192));
  }
  plan.cost = likelyBytes + 16 * count + (readsCopy ? bytesOf(source) : 0);
  return plan;
}
