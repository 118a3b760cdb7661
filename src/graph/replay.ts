// Replaying a graph, in batches. Each batch is one operation, which takes all of the graph's leases at once.
import { HOST } from '../device/devices.js';
import { fail, inContext, isError } from '../errors/error.js';
import type { Claim, Operand } from '../lease/claim.js';
import { DONE, native, type Status } from '../native/calls.js';
import { now } from '../native/clock.js';
import { reportActivities } from '../residency/observation.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { UserLease } from '../run/user-lease.js';
import { isObserved } from '../trace/reports.js';
import { withRoomFor } from '../vector/growth.js';
import { Reshaping } from '../vector/reshaping.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { Program } from './program.js';

/** The claims of one batch, and the growth of the graph's own vectors under them. */
class Batch {
  readonly program: Program;
  readonly claims: readonly Claim[];
  readonly #blocking: boolean;
  readonly #growths: Reshaping[] = [];

  constructor(program: Program, blocking: boolean) {
    this.program = program;
    this.claims = program.newClaims();
    this.#blocking = blocking;
  }

  /** A step. It gives results the capacity that they need, but their lengths change only with the replay itself. */
  settle(): Status {
    const { program, claims } = this;
    program.settle(claims);
    let hasGrown = false;
    for (let at = 0; at < program.fitted.length; at++) {
      const [{ storage, elementBytes }, bytes] = [program.fitted[at], program.fittedBytes[at]];
      if (bytes <= storage.byteLength) continue;
      this.#growths[at] ??= new Reshaping(claims[at], undefined, this.#blocking);
      // Without a device of its own it takes no copy lock, so its outcome is a Status.
      const status = this.#growths[at].step(withRoomFor(storage, bytes, elementBytes)) as Status;
      if (status !== DONE) return status;
      hasGrown = true;
    }
    if (hasGrown) program.settle(claims); // new memory may be aligned differently
    return DONE;
  }

  dispose(): void {
    for (const growth of this.#growths) growth?.dispose();
  }
}

/** Gives the number of replays that it has queued. */
function* replayInAddon(batch: Batch, times: number, wait: Wait, checkAlive: () => void): Steps<number> {
  const { program, claims } = batch;
  const { device } = program;
  let queued = 0;
  yield* runOperation(claims, device, wait, () => {
    checkAlive();
    const built = batch.settle() || program.build();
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
  readonly #batch: Batch;
  readonly #checkAlive: () => void;

  constructor(batch: Batch, blocking: boolean, checkAlive: () => void) {
    super(batch.claims, batch.program.device, false, blocking);
    this.#batch = batch;
    this.#checkAlive = checkAlive;
  }

  protected override settle(): Status {
    this.#checkAlive();
    return this.#batch.settle();
  }

  protected override operands(): readonly Operand[] {
    return this.#batch.program.footprint;
  }
}

const LONGEST_BATCH_MS = 2;

/** For a graph with `cpu` functions. If one throws or its thread dies, all that the graph writes is poisoned. */
function* replayOnThread(batch: Batch, times: number, wait: Wait, checkAlive: () => void): Steps<number> {
  const { program } = batch;
  const { device } = program;
  const lease = new ProgramLease(batch, wait.blocking, checkAlive);
  yield* lease.open(wait, () => {
    for (const call of program.calls) call.check?.();
    return device === HOST ? DONE : native.emulator.admitLaunch(device);
  });
  let ending: 'done' | 'aborted' = 'aborted';
  try {
    const lengths = program.newLengths();
    for (let at = 0; at < lengths.length; at += 2) native.storage.setLength(lengths[at], lengths[at + 1]);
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
      const batch = new Batch(program, wait.blocking);
      try {
        done += yield* replayBatch(batch, times - done, wait, checkAlive);
      } finally {
        batch.dispose();
      }
    }
  } catch (error) {
    const isCutShort = done > 0 && (isError(error, 'TIMEOUT') || isError(error, 'DISPOSED'));
    throw isCutShort ? inContext(error, `after ${done} of ${times} replays`) : error;
  }
}
