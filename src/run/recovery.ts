// Recovering from a step's error: planning again without a GPU that has just been lost, spilling or collecting
// garbage when memory is short, and leaving memory that a borrower may still use. A step that throws has changed
// nothing, so it can simply be called again.

import { fail, isError } from '../errors/error.js';
import type { LeaseRequest } from '../lease/lease-request.js';
import { QueueEntry } from '../lease/request-queues.js';
import type { Storage } from '../lease/storage.js';
import { type Busy, DONE, isBusy, native, type Shortage, STALE, shortages, vectorsToMove } from '../native/calls.js';
import { now } from '../native/clock.js';
import { FULL_ARENA } from '../native/generated/layout.js';
import type { Outcome } from '../residency/refresh.js';
import { Spiller } from '../residency/spiller.js';
import { delay, type Steps, type Wait } from '../wait/steps.js';

/** How long users' leases in other threads may keep every mirror from being spilled. */
const PATIENCE_MS = 250;
/** How long an async call that is making a vector, and so holds nothing, waits for others to finish theirs. */
const PATIENCE_WITH_UNFINISHED_MS = 10_000;

/** Other operations are using the memory that the step needs. It gives its lease up, and calls `awaitRoom`. */
export const NO_ROOM = 'no room';

/** The step gives its lease up, and moves that vector to new memory. */
export interface MustMove {
  readonly toMove: Storage;
}

export class Recovery {
  readonly #request: LeaseRequest;
  #replanned = false;
  #collected = false;
  #busySince: number | undefined;
  #lastState: number | null = null;
  #spiller: Spiller | undefined;
  /** A thread's async operations take turns to spill. Otherwise each could spill what the other has just brought in. */
  #turn: QueueEntry | undefined;

  constructor(request: LeaseRequest) {
    this.#request = request;
  }

  /** The announced request for the mirror whose download the step is waiting for. */
  get victim(): LeaseRequest | undefined {
    return this.#spiller?.victim;
  }

  /** Before the step is called again: finishes the spill that it was waiting for, or gives what that still waits for. */
  finishSpill(): Busy | undefined {
    const outcome = this.#spiller?.resume();
    return isBusy(outcome) ? outcome : undefined;
  }

  /** What to wait for before the step is called again. Throws `error` if that is of no use. */
  from(error: unknown): Outcome | typeof NO_ROOM | MustMove {
    const id = vectorsToMove.get(error as object);
    const toMove = id && this.#request.claims.find(({ storage }) => storage.id === id)?.storage;
    if (toMove) return { toMove };
    if (isError(error, 'DEVICE_LOST') && !this.#replanned) {
      this.#replanned = true; // a GPU that has just been found lost is left out of the next plan
      return STALE;
    }
    const shortage = shortages.get(error as object);
    if (shortage === undefined) throw error;
    const crowded = shortage.device;
    const outcome = crowded < FULL_ARENA && native.memory.spills(crowded) ? this.#makeRoom(shortage) : undefined;
    if (outcome !== undefined) return outcome;
    if (this.#collected) throw error;
    this.#collected = true;
    native.memory.freeAbandoned(crowded % FULL_ARENA, crowded >= FULL_ARENA);
    return STALE;
  }

  *awaitRoom(wait: Wait): Steps<void> {
    const limitMs = wait.remainingForWorkMs();
    if (limitMs > 0 && (!this.#turn || this.#turn.isFirst)) return yield* delay(wait, 1);
    if (limitMs > 0 && (yield* (this.#turn as QueueEntry).awaitFirst(wait, limitMs))) return;
    fail(
      'TIMEOUT',
      `other operations still held the memory that it needs after ${wait.timeoutMs} ms. Allow more time.`,
    );
  }

  /** Lets others spill: at the operation's end, and before it waits for a lease, whose holder may need room too. */
  stopSpilling(): void {
    this.#spiller?.releaseVictim();
    this.#turn?.leave();
    this.#turn = undefined;
  }

  /**
   * Other threads may be making or freeing mirrors, so "nothing to spill" counts only if nothing changed since the last
   * try.
   */
  #hasSettled(device: number): boolean {
    const [before, state] = [this.#lastState, native.memory.settledState(device)];
    this.#lastState = state;
    return state !== null && state === before;
  }

  #makeRoom(shortage: Shortage): Outcome | typeof NO_ROOM | undefined {
    const { device } = shortage;
    const request = this.#request;
    if (!request.blocking) {
      this.#turn ??= new QueueEntry(() => `room on ${device}`);
      this.#turn.join();
      if (!this.#turn.isFirst) return NO_ROOM;
    }
    this.#spiller ??= new Spiller(request.ensureTicket(), request.blocking);
    let spilled = this.#spiller.spill(shortage);
    if (typeof spilled === 'string') spilled = this.#spiller.freeOwnTails(request.claims, device) ?? spilled;
    if (spilled === 'none' && this.#hasSettled(device)) return undefined;
    if (spilled === 'none' || spilled === 'busy' || spilled === 'unfinished') {
      const canWait = spilled === 'unfinished' && !request.blocking && request.claims.length === 0;
      if (canWait) this.stopSpilling(); // the operation that it waits for may be this thread's, and need room itself
      this.#busySince ??= now();
      return now() - this.#busySince < (canWait ? PATIENCE_WITH_UNFINISHED_MS : PATIENCE_MS) ? NO_ROOM : undefined;
    }
    this.#busySince = undefined;
    if (spilled === 'pending') return NO_ROOM;
    return spilled === DONE ? STALE : spilled;
  }
}
