// The last checks of a run, once every worker has exited.
import { setTimeout as delay } from 'node:timers/promises';
import { type Device, memoryStats, synchronizeAsync } from 'uvec';
import type { Checker } from './checker.js';
import { codeOf } from './errors.js';
import type { Vector } from './plan.js';
import { LENGTH, lostDevice, type Plan } from './plan.js';
import { PROFILES } from './profiles.js';

export interface Leak {
  usedBytes: number;
  mirrors: number;
}

const PATIENCE_MS = 10_000;

/** Each element must hold its last write, or be poisoned with cause. No lease may be left. */
export async function auditContents(plan: Plan, vectors: readonly Vector[], checker: Checker): Promise<void> {
  const { blockLength } = PROFILES[plan.profile];
  for (const [vector, whole] of vectors.entries()) {
    for (let begin = 0; begin < LENGTH && !checker.journal.failed; begin++) {
      const range = { vector, begin, end: begin + 1 };
      const floors = checker.floors(range);
      try {
        const value = whole.get(begin * blockLength, { timeoutMs: PATIENCE_MS });
        checker.checkRead(range, [value], floors, checker.ledger.now(), 'lost-write');
      } catch (error) {
        if (codeOf(error) === 'ERR_UVEC_POISONED') checker.checkPoisoned([{ range, floors }]);
        else if (codeOf(error) === 'ERR_UVEC_TIMEOUT') checker.journal.report('hang', String(error), range);
        else if (codeOf(error) !== 'ERR_UVEC_DEVICE_LOST' || !lostDevice(plan)) throw error;
      }
    }
  }
}

/** What is left on each device after every vector was disposed or lost its thread. Frees may wait for queued work. */
export async function auditMemory(gpus: readonly Device[], checker: Checker): Promise<Record<string, Leak>> {
  const measure = (): [Device, Leak][] =>
    ['cpu' as const, ...gpus].map((device) => {
      const { usedBytes, mirrors } = memoryStats(device);
      return [device, { usedBytes, mirrors }];
    });
  for (const device of gpus) await synchronizeAsync(device, { timeoutMs: PATIENCE_MS });
  const deadline = Date.now() + PATIENCE_MS;
  while (Date.now() < deadline && measure().some(([, left]) => left.usedBytes + left.mirrors > 0)) await delay(10);
  const leaks = measure();
  for (const [device, left] of leaks) checker.checkFreed(device, left);
  return Object.fromEntries(leaks);
}
