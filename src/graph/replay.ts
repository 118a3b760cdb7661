// Replaying a graph, in batches. Each batch is one operation, which takes all of the graph's leases at once.
import { HOST } from '../device/devices.js';
import { fail, inContext, isError } from '../errors/error.js';
import type { Operand } from '../lease/claim.js';
import { DONE, native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { reportActivities } from '../residency/observation.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { UserLease } from '../run/user-lease.js';
import { isObserved } from '../trace/reports.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { Program } from './program.js';

/** Gives the number of replays that it has queued. */
function* replayInAddon(program: Program, times: number, wait: Wait, checkAlive: () => void): Steps<number> {
  const { device } = program;
  const claims = program.newClaims();
  let queued = 0;
  yield* runOperation(claims, device, wait, () => {
    checkAlive();
    program.settle(claims);
    const built = program.build();
    if (built !== DONE) return built;
    return whenFresh(program.footprint, device, wait.blocking, () => {
      const status = program.replay(times, wait.blocking, (count) => {
        queued = count;
      });
      if (isObserved()) reportActivities(program.footprint, 'graph');
      return status;
    });
  });
  return queued;
}

/** Only the footprint is made valid, since a range that one call reads may be what an earlier call overwrites. */
class ProgramLease extends UserLease {
  readonly #program: Program;

  constructor(program: Program, blocking: boolean) {
    super(program.newClaims(), program.device, false, blocking);
    this.#program = program;
  }

  protected override operands(): readonly Operand[] {
    this.#program.settle(this.claims);
    return this.#program.footprint;
  }
}

const LONGEST_BATCH_MS = 2;

/** For a graph with `cpu` functions. If one throws or its thread dies, all that the graph writes is poisoned. */
function* replayOnThread(program: Program, times: number, wait: Wait, checkAlive: () => void): Steps<number> {
  const { device } = program;
  const lease = new ProgramLease(program, wait.blocking);
  yield* lease.open(wait, () => {
    checkAlive();
    for (const call of program.calls) call.check?.();
    return device === HOST ? DONE : native.emulator.admitLaunch(device);
  });
  let ending: 'done' | 'aborted' = 'aborted';
  try {
    let count = 0;
    for (const start = now(); count < times && (count === 0 || now() - start < LONGEST_BATCH_MS); count++) {
      for (const call of program.calls) call.runNow();
    }
    ending = 'done';
    return count;
  } finally {
    lease.close(ending);
  }
}

function* fitResults({ fitters }: Program, wait: Wait): Steps<void> {
  const planned = new Map<number, number>();
  for (const resize of fitters.flatMap((fitter) => fitter(planned) ?? [])) yield* resize(wait);
}

export function* replay(program: Program, times: number, wait: Wait, checkAlive: () => void): Steps<void> {
  const replayBatch = program.needsJavaScript ? replayOnThread : replayInAddon;
  let done = 0;
  try {
    while (done < times) {
      if (done > 0) {
        if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
        wait.signal?.throwIfAborted();
        if (wait.remainingForWorkMs() <= 0)
          fail('TIMEOUT', `it had not all been queued within ${wait.timeoutMs} ms. Allow more time.`);
      }
      if (program.fitters.length > 0) yield* fitResults(program, wait);
      done += yield* replayBatch(program, times - done, wait, checkAlive);
    }
  } catch (error) {
    const isCutShort = done > 0 && (isError(error, 'TIMEOUT') || isError(error, 'DISPOSED'));
    throw isCutShort ? inContext(error, `after ${done} of ${times} replays`) : error;
  }
}
