// Reading a command's verdict back, once its launches have been queued.
import { isError, UVecError } from '../errors/error.js';
import { Claim, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, type Status } from '../native/calls.js';
import { HOST } from '../native/device-names.js';
import type { Part } from '../native/struct.js';
import { uniformlyValid } from '../residency/extents.js';
import { type Steps, Wait } from '../wait/steps.js';
import { copyToArray } from './arrays.js';
import type { Verdict } from './command.js';
import { runWithoutLease } from './operation.js';
import { MOST_VERDICT_BYTES, SCRATCH } from './plan.js';
import type { PlanMemory } from './plan-memory.js';

export const RESULTS_WRITTEN = 'the results have been written';

const TRIES = 8;

/** Node is slow to open an array that is new. */
const received = new BigUint64Array(MOST_VERDICT_BYTES / 8);

function* download(storage: Storage, { begin, end }: Part, wait: Wait, effect: string | undefined): Steps<Verdict> {
  const verdict = new BigUint64Array((end - begin) / 8);
  for (let tries = 1; ; tries++) {
    try {
      yield* copyToArray(new Claim(storage, begin, end, READ), wait, () => verdict);
      return [...verdict];
    } catch (cause) {
      if (!effect || !(isError(cause, 'DRIVER') || isError(cause, 'OUT_OF_MEMORY'))) throw cause;
      const detail = `${effect} unless the input is wrong, but the device does not tell which is the case.`;
      if (tries === TRIES) throw new UVecError('ERR_UVEC_DRIVER', detail, { cause });
    }
  }
}

/**
 * With an `effect`, users' memory may have been written. Then it does not give up, and tries a failed download again.
 */
export function* readVerdict(memory: PlanMemory, part: Part, given: Wait, effect?: string): Steps<Verdict> {
  const wait = effect ? Wait.from(undefined, given.blocking) : given;
  const storage = (part.operand === SCRATCH ? memory.scratch : memory.verdict) as Storage;
  if (part.operand === SCRATCH || uniformlyValid(storage) !== 1 << HOST)
    return yield* download(storage, part, wait, effect);
  const verdict: bigint[] = [];
  yield* runWithoutLease(wait, (): Status => {
    const status = native.operations.copyOut(storage.id, 0, HOST, received, 0, part.end, Infinity);
    for (let at = 0; status === DONE && at < part.end / 8; at++) verdict.push(received[at]);
    return status;
  });
  memory.keepVerdict();
  return verdict;
}
