// Replaying a graph, in batches. Each batch is one command, which takes all of the graph's leases at once.
import { HOST } from '../device/devices.js';
import { fail, inContext, isError } from '../errors/error.js';
import type { Claim } from '../lease/claim.js';
import { type Busy, DONE, isBusy } from '../native/calls.js';
import { HEAD_TIMES } from '../native/generated/layout.js';
import type { Command } from '../run/command.js';
import type { Packet } from '../run/packet.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import { withRoomFor } from '../vector/growth.js';
import { Reshaping } from '../vector/reshaping.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { Program } from './program.js';

/** Between batches a thread can be aborted or terminated. The addon also ends a batch of `cpu` functions after 2 ms. */
const LAUNCHES_PER_BATCH = 128;
const HOST_BYTES_PER_BATCH = 2 ** 26;

class Batch implements Command {
  readonly name = 'graph';
  readonly refusesRecording = true;
  readonly claims: readonly Claim[];
  readonly #program: () => Program;
  readonly #most: number;
  readonly #wait: Wait;
  readonly #growths: Reshaping[] = [];

  /** `program` throws once the graph has been disposed. */
  constructor(program: () => Program, most: number, wait: Wait) {
    this.#program = program;
    this.claims = program().newClaims();
    this.#most = most;
    this.#wait = wait;
  }

  load(): Steps<void> {
    return this.#program().load(this.#wait);
  }

  /** It gives results the capacity that they need, but their lengths change only with the replay itself. */
  plan(device: number): Plan | Busy {
    const program = this.#program();
    let plan = program.settle(this.claims);
    for (let at = 0; plan instanceof Plan && at < program.fitted.length; at++) {
      const { storage, elementBytes } = program.fitted[at];
      const bytes = program.fittedBytes[at];
      if (bytes <= storage.byteLength) continue;
      this.#growths[at] ??= new Reshaping(this.claims[at], undefined, this.#wait.blocking);
      // Without a device of its own it takes no copy lock, and finds nothing stale.
      const status = this.#growths[at].step(withRoomFor(storage, bytes, elementBytes)) as Busy | typeof DONE;
      plan = status === DONE ? program.settle(this.claims) : status; // new memory may be aligned differently
    }
    if (isBusy(plan)) return plan;
    // The graph has only now got scratch memory, so this batch does nothing, and the next has a lease on that.
    if (!(plan instanceof Plan)) return Object.assign(new Plan(device, []), { operands: [] });
    const fit = Math.min(
      LAUNCHES_PER_BATCH / (plan.launches.length || 1),
      device === HOST ? HOST_BYTES_PER_BATCH / plan.cost : Infinity,
    );
    (plan.packet as Packet).numbers[HEAD_TIMES] = Math.min(Math.max(Math.floor(fit), 1), this.#most);
    return plan;
  }

  dispose(): void {
    for (const growth of this.#growths) growth?.dispose();
  }
}

export function* replay(program: () => Program, times: number, wait: Wait): Steps<void> {
  let done = 0;
  try {
    while (done < times) {
      if (done > 0) {
        if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
        wait.signal?.throwIfAborted();
        if (wait.remainingForWorkMs() <= 0)
          fail('TIMEOUT', `it had not all been queued within ${wait.timeoutMs} ms. Allow more time.`);
      }
      const batch = new Batch(program, times - done, wait);
      try {
        const { plan, times: queued = 0 } = yield* submit(batch, wait);
        done = queued > 0 && plan.launches.length === 0 ? times : done + queued;
      } catch (error) {
        if (!isError(error, 'OUT_OF_MEMORY') || !program().shareScratch()) throw error;
      } finally {
        batch.dispose();
      }
    }
  } catch (error) {
    const isCutShort = done > 0 && error !== wait.signal?.reason;
    throw isCutShort ? inContext(error, `after ${done} of ${times} replays`) : error;
  }
}
