// The attempts at one step of an operation. An async operation gives its lease up while its copies run, so a writer
// can make them stale. This counts how often, and takes stronger measures each time, so that it always ends.

import type { Claim } from '../lease/claim.js';
import { EPOCH, words } from '../lease/control-block.js';
import { type Busy, DONE, isBusy, STALE } from '../native/calls.js';
import { now } from '../native/clock.js';
import { AFTER_RELEASE, CHECKING, checkGuardCopies } from '../residency/guard-copies.js';
import { collectActivities, reportActivities } from '../residency/observation.js';
import type { Outcome } from '../residency/refresh.js';
import { awaitBlockers, block } from '../wait/blockers.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { StreamState } from '../wait/stream-state.js';
import type { OperationRequest } from './operation-request.js';
import { type MustMove, type NO_ROOM, Recovery } from './recovery.js';
import { OVERTAKINGS_BEFORE_HELP, StarvedRequest } from './starvation.js';

/** Called under the lease. Unless it returns DONE it must have changed nothing that matters, as it is called again. */
export type Step = () => Outcome;

/** Undefined if the lease is not to be had at once. */
export type Attempt = Outcome | typeof NO_ROOM | MustMove | undefined;

/** For each overtaking. It bounds how long a thread that freezes after one slow wait holds the others back. */
const LONGEST_STRETCH_MS = 1000;

const epochsOf = (claims: readonly Claim[]): string =>
  claims.map(({ storage }) => Atomics.load(words, storage.header + EPOCH)).join();

export class Attempts {
  readonly request: OperationRequest;
  begun = false;
  recovery: Recovery | undefined;
  readonly #stream: StreamState | undefined;
  readonly #step: Step;
  readonly #prepare: Step | undefined;
  #lastWaitMs = 0;
  #starved: StarvedRequest | undefined;
  #wake: (() => void) | undefined;
  /** How the step ended while a blocking call was helping it. */
  #ending: { error: unknown } | typeof DONE | undefined;

  /** If users' code is part of the step or follows it, `prepare` does all of the step's waiting and nothing else. */
  constructor(request: OperationRequest, { stream }: Wait, step: Step, prepare?: Step) {
    this.request = request;
    this.#stream = stream;
    this.#step = step;
    this.#prepare = prepare;
  }

  next(): Attempt {
    this.begun = true;
    if (this.#ending === undefined) return this.#try(this.#step);
    if (this.#ending === DONE) return DONE;
    throw this.#ending.error;
  }

  /** A blocking call keeps its lease meanwhile, and an async one holds nothing while the event loop turns. */
  *awaitDevice(busy: Busy, wait: Wait): Steps<void> {
    const { request } = this;
    const victim = this.recovery?.victim;
    if (!victim && request.claims.length === 0) return yield* awaitBlockers(busy, wait);
    // Once a writer has come between, others are held back for as long as the copy is likely to take.
    const holdMs =
      request.timesOvertaken > 0 ? Math.min(2 * this.#lastWaitMs, request.timesOvertaken * LONGEST_STRETCH_MS) : 0;
    victim?.suspend(holdMs);
    if (wait.blocking) request.ensureTicket();
    else request.suspend(holdMs);
    const claims = [...(wait.blocking ? [] : request.claims), ...(victim?.claims ?? [])];
    if (claims.length === 0) return yield* awaitBlockers(busy, wait);
    const [start, epochs] = [now(), epochsOf(claims)];
    if (!wait.blocking && request.timesOvertaken >= OVERTAKINGS_BEFORE_HELP) {
      this.#starved ??= new StarvedRequest((deadline) => this.#help(deadline));
      this.#starved.startWaiting(claims);
    }
    try {
      yield* awaitBlockers(busy, wait, (wake) => {
        this.#wake = wake;
      });
    } catch (error) {
      if (this.#ending !== DONE) throw error; // a step that has happened must not be reported as given up
    } finally {
      this.#starved?.stopWaiting();
    }
    this.#lastWaitMs = now() - start;
    if (epochsOf(claims) !== epochs) request.timesOvertaken++;
  }

  #try(step: Step): Attempt {
    const { request } = this;
    if (!request.granted && !request.tryGrant(false)) return undefined;
    if (CHECKING) checkGuardCopies(request.claims, AFTER_RELEASE);
    const observed = collectActivities();
    try {
      this.#stream?.checkAlive();
      return this.recovery?.finishSpill() ?? (this.#stream ? this.#stream.use(step) : step());
    } catch (error) {
      this.recovery ??= new Recovery(request);
      return this.recovery.from(error);
    } finally {
      if (observed) reportActivities(request.claims);
    }
  }

  /** Runs inside a blocking call of this thread, while the request waits. False if it cannot have its lease. */
  #help(deadline: number): boolean {
    if (this.#ending !== undefined) return true;
    try {
      let outcome: Attempt;
      do {
        outcome = this.#try(this.#prepare ?? this.#step);
        if (outcome === undefined) return false;
        if (isBusy(outcome) && !block(outcome, Math.max(deadline - now(), 0))) break;
      } while (isBusy(outcome) || outcome === STALE);
      if (outcome === DONE && !this.#prepare) this.#ending = DONE;
    } catch (error) {
      this.#ending = { error };
    }
    if (this.#ending === undefined) this.request.suspend();
    else this.request.release();
    this.#wake?.();
    return true;
  }
}
