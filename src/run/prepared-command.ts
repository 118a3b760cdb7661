// The shortcut for a command whose plan has been kept, on vectors that are free. As in prepared-launch.ts, its leases are
// those of the fast paths, and if anything is in the way it changes nothing.
import { isError } from '../errors/error.js';
import { type Mode, NO_RECORD, type Operand, READ } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, SUMMARY, TRACKS_WRITES, UNALIGNED, words } from '../lease/control-block.js';
import { type CachedLease, releaseFast } from '../lease/fast-paths.js';
import { DONE, isBusy } from '../native/calls.js';
import type { Wait } from '../wait/steps.js';
import type { Plan } from './plan.js';
import { PlanMemory } from './plan-memory.js';
import { throwUnlessRecoverable } from './shortcuts.js';
import { queuePlan } from './submit.js';

/** A claim of the command, as the index of its range among those of a call. */
export interface PreparedClaim {
  readonly range: number;
  readonly mode: Mode;
  /** False for a range that another claim writes. */
  readonly needsLease: boolean;
}

/** Only `submit` keeps track of writes and refreshes a keepOn copy. The plan takes every mirror to be aligned. */
const [NOT_FOR_READS, NOT_FOR_WRITES] = [UNALIGNED, UNALIGNED | HAS_KEEP_ON_COPY | TRACKS_WRITES];

/** Gives the memory of the run if it has been queued. `mayTakeShortcut` must be true. */
export function submitPrepared(
  plan: Plan,
  claims: readonly PreparedClaim[],
  ranges: readonly CachedLease[],
  wait: Wait,
): PlanMemory | undefined {
  const memory = new PlanMemory();
  const operands: (Operand & { record: number })[] = [];
  let isQueued = false;
  try {
    for (let i = 0; i < claims.length; i++) {
      const { range, mode, needsLease } = claims[i];
      const lease = ranges[range];
      const record = !needsLease ? NO_RECORD : mode === READ ? lease.tryShare() : lease.tryLease(mode, false);
      if (needsLease && record === NO_RECORD) return undefined;
      const { storage, begin, end } = lease;
      operands.push({ storage, begin, end, mode, record });
      if (words[storage.header + SUMMARY] & (mode === READ ? NOT_FOR_READS : NOT_FOR_WRITES)) return undefined;
    }
    const all = memory.provide(plan, plan.operands ?? operands, wait);
    if (isBusy(all)) return undefined;
    isQueued = (wait.stream ? wait.stream.use(() => queuePlan(plan, all, wait)) : queuePlan(plan, all, wait)) === DONE;
  } catch (error) {
    if (!isError(error, 'OUT_OF_MEMORY')) throwUnlessRecoverable(error);
  } finally {
    for (let i = 0; i < operands.length; i++)
      if (operands[i].record !== NO_RECORD) releaseFast(operands[i].record, operands[i].storage);
    if (!isQueued) memory.dispose();
  }
  return isQueued ? memory : undefined;
}
