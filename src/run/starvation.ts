// An async request gives its lease up while its copies run, so a writer may undo them, again and again. Its
// announcement holds other threads back, and a read can turn to a snapshot. Neither stops a blocking write of the
// request's own thread, since that cannot be made to wait for the event loop.
//
// So once a request has been overtaken several times, a blocking call that overtakes it again pays for that: before it
// returns, it waits for the request's copies and wakes it, and the request goes on before the thread's next task.

import { type Claim, READ } from '../lease/claim.js';
import { blockingCalls } from '../wait/steps.js';

/** A request is helped once it has been overtaken this often. A read has turned to a snapshot before that. */
export const OVERTAKINGS_BEFORE_HELP = 3;

/**
 * If one task of the event loop writes several times, each write makes the copies of the one before stale again. So only
 * the writes that are likely to be its last ones wait for the copies, going by how many the previous task made.
 */
const MOST_HELPS_PER_TASK = 3;

const waiting = new Set<StarvedRequest>();

export class StarvedRequest {
  readonly #help: (deadline: number) => boolean;
  #writersDeadline = Infinity;
  #claims: readonly Claim[] = [];
  #overtaken = false;
  #writesInTask = 0;
  #writesInLastTask = 1;

  /** `help` blocks until the request can go on, or the deadline, and wakes it. It is false if a lease is in the way. */
  constructor(help: (deadline: number) => boolean) {
    this.#help = help;
  }

  /** For as long as it waits with its lease on these ranges given up. */
  startWaiting(claims: readonly Claim[]): void {
    this.#claims = claims;
    waiting.add(this);
    blockingCalls.onEnd = helpOvertaken;
  }

  stopWaiting(): void {
    this.#overtaken = false;
    waiting.delete(this);
    if (waiting.size === 0) blockingCalls.onEnd = undefined;
  }

  noteLease(claims: readonly Claim[]): void {
    const overwrites = (own: Claim): boolean =>
      claims.some(
        ({ storage, begin, end, mode }) =>
          mode !== READ && storage.header === own.storage.header && begin < own.end && own.begin < end,
      );
    if (this.#overtaken || !this.#claims.some(overwrites)) return;
    this.#overtaken = true;
    this.#writersDeadline = blockingCalls.deadline;
    if (this.#writesInTask++ > 0) return;
    Promise.resolve().then(() => {
      this.#writesInLastTask = this.#writesInTask;
      this.#writesInTask = 0;
    });
  }

  helpIfOvertaken(): void {
    if (!this.#overtaken) return;
    const beyondLikelyEnd = this.#writesInTask - this.#writesInLastTask;
    // The writer may still hold its lease, as it does until its callback has run. Then the help follows its release.
    this.#overtaken =
      beyondLikelyEnd >= 0 && beyondLikelyEnd < MOST_HELPS_PER_TASK && !this.#help(this.#writersDeadline);
  }
}

/** To be called when a blocking call has been granted a lease. */
export function noteBlockingLease(claims: readonly Claim[]): void {
  if (waiting.size > 0) for (const request of waiting) request.noteLease(claims);
}

function helpOvertaken(): void {
  for (const request of waiting) request.helpIfOvertaken();
}
