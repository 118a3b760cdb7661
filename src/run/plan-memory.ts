// The memory that a plan needs beside its claims: its new results, and its scratch memory. No other thread knows
// either, so they need no leases.
import { type Operand, OVERWRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { beforeTrim } from '../memory/limits.js';
import { type Busy, isBusy } from '../native/calls.js';
import { HOST } from '../native/device-names.js';
import { tryAllocate } from '../residency/new-storage.js';
import type { Wait } from '../wait/steps.js';
import type { Plan } from './plan.js';

/** Each thread keeps one uncounted buffer for each GPU. Only its default stream uses it, whose work is in order. */
const spares = new Map<number, Storage>();
const MOST_SPARE_BYTES = 2 ** 21;

beforeTrim.add((device) => {
  spares.get(device)?.dispose();
  spares.delete(device);
});

const written = (storage: Storage, begin: number, end: number): Operand => ({ storage, begin, end, mode: OVERWRITE });

/** It keeps what it has from one attempt to the next, if the sizes and the device stay. */
export class PlanMemory {
  readonly results: Storage[] = [];
  scratch: Storage | undefined;
  #device = HOST;
  #isSpare = false;

  /** A step. It gives the operands of the claims, then those of the results, then the scratch memory. */
  provide(plan: Plan, claimed: readonly Operand[], wait: Wait): readonly Operand[] | Busy {
    const { device, results, scratchBytes } = plan;
    if (results.length === 0 && scratchBytes === 0) return claimed;
    const fits = this.results.every(({ byteLength }, at) => byteLength === results[at].bytes);
    if (device !== this.#device || !fits || (this.scratch?.byteLength ?? Infinity) < scratchBytes) this.dispose();
    this.#device = device;
    const operands = claimed.slice();
    for (let at = 0; at < results.length; at++) {
      const { bytes } = results[at];
      const storage = this.results[at] ?? tryAllocate({ device, byteLength: bytes, capacity: bytes });
      if (isBusy(storage)) return storage;
      this.results[at] = storage;
      operands.push(written(storage, 0, bytes));
    }
    if (scratchBytes === 0) return operands;
    const scratch = this.scratch ?? this.#takeScratch(plan, wait);
    if (isBusy(scratch)) return scratch;
    this.scratch = scratch;
    // A verdict that is ready early is an operand of its own, so that it can be read while the other launches run.
    const cut = plan.verdict && plan.verdictAfter > 0 ? plan.verdict.end : 0;
    if (cut > 0) operands.push(written(scratch, 0, cut));
    operands.push(written(scratch, cut, scratchBytes));
    return operands;
  }

  /** The memory is freed when the queued work has ended. */
  dispose(): void {
    while (this.results.length > 0) this.results.pop()?.dispose();
    if (this.scratch && this.#isSpare && !spares.has(this.#device)) spares.set(this.#device, this.scratch);
    else this.scratch?.dispose();
    this.scratch = undefined;
  }

  #takeScratch({ device, scratchBytes: bytes, isScratchCounted }: Plan, wait: Wait): Storage | Busy {
    const uncounted = !isScratchCounted;
    this.#isSpare = uncounted && bytes <= MOST_SPARE_BYTES && device !== HOST && wait.stream === undefined;
    const spare = this.#isSpare ? spares.get(device) : undefined;
    if (spare) spares.delete(device);
    if (spare && spare.byteLength >= bytes) return spare;
    spare?.dispose();
    return tryAllocate({ device, byteLength: bytes, capacity: bytes, uncounted });
  }
}
