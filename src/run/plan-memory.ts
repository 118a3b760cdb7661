// The memory that a plan needs beside its claims: its new results, and its scratch memory. No other thread knows
// either, so they need no leases.
import { type Operand, OVERWRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { beforeTrim } from '../memory/limits.js';
import { type Busy, isBusy } from '../native/calls.js';
import { HOST } from '../native/device-names.js';
import { tryAllocate } from '../residency/new-storage.js';
import type { Wait } from '../wait/steps.js';
import { MOST_VERDICT_BYTES, type Plan, SCRATCH } from './plan.js';

/** Each thread keeps one uncounted buffer for each GPU. Only its default stream uses it, whose work is in order. */
const spares = new Map<number, Storage>();
const MOST_SPARE_BYTES = 2 ** 21;

/** It also keeps one for verdicts on the host, which no work is using. */
let spareVerdict: Storage | undefined;
const VERDICT = { device: HOST, byteLength: MOST_VERDICT_BYTES, capacity: MOST_VERDICT_BYTES, uncounted: true };

beforeTrim.add((device) => {
  spareVerdict?.dispose();
  spareVerdict = undefined;
  spares.get(device)?.dispose();
  spares.delete(device);
});

const written = (storage: Storage, begin: number, end: number): Operand => ({ storage, begin, end, mode: OVERWRITE });

/** It keeps what it has from one attempt to the next, if the sizes and the device stay. */
export class PlanMemory {
  readonly results: Storage[] = [];
  verdict: Storage | undefined;
  scratch: Storage | undefined;
  #device: number | undefined;
  #isSpare = false;

  /** A step. It gives the operands of the claims, of the results, of a verdict on the host, and of the scratch memory. */
  provide(plan: Plan, claimed: readonly Operand[], wait: Wait): readonly Operand[] | Busy {
    const { device, results, scratchBytes, verdict } = plan;
    if (results.length === 0 && scratchBytes === 0 && !verdict) return claimed;
    if (this.#device !== undefined && !this.#suits(plan)) this.dispose();
    this.#device = device;
    const operands = claimed.slice();
    for (let at = 0; at < results.length; at++) {
      const { bytes } = results[at];
      const storage = this.results[at] ?? tryAllocate({ device, byteLength: bytes, capacity: bytes });
      if (isBusy(storage)) return storage;
      this.results[at] = storage;
      operands.push(written(storage, 0, bytes));
    }
    if (verdict && verdict.operand !== SCRATCH) {
      const storage = this.verdict ?? spareVerdict ?? tryAllocate(VERDICT);
      if (isBusy(storage)) return storage;
      if (storage === spareVerdict) spareVerdict = undefined;
      this.verdict = storage;
      operands.push(written(storage, 0, MOST_VERDICT_BYTES));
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

  /** Once the verdict has been read. */
  keepVerdict(): void {
    if (spareVerdict) return;
    spareVerdict = this.verdict;
    this.verdict = undefined;
  }

  /** The memory is freed when the queued work has ended. */
  dispose(): void {
    while (this.results.length > 0) this.results.pop()?.dispose();
    this.verdict?.dispose();
    const device = this.#device as number;
    if (this.scratch && this.#isSpare && !spares.has(device)) spares.set(device, this.scratch);
    else this.scratch?.dispose();
    this.scratch = this.verdict = undefined;
  }

  #suits({ device, results, scratchBytes }: Plan): boolean {
    const fits = this.results.every(({ byteLength }, at) => byteLength === results[at].bytes);
    return device === this.#device && fits && (this.scratch?.byteLength ?? Infinity) >= scratchBytes;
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
