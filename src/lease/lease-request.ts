// A request for a lease on one or several ranges, which is granted all at once or not at all.
//
//   new         no records
//   announced   it holds nothing. Younger requests that have to wait queue behind it, but one that finds the range free
//               takes it. A running thread is far quicker than one that has to be woken.
//   urgent      younger conflicting requests yield to its records for `holdMs`. After that they ignore the records for
//               the same time. Then the waiting thread renews them, with twice the `holdMs`. Only that thread renews
//               them, so a waiter whose event loop is frozen cannot hang the others.
//   granted     its records exclude conflicting leases
import { now } from '../native/clock.js';
import { type Claim, NO_RECORD, READ } from './claim.js';
import { clashes, findObstacle, type Requester, THREAD_BIT } from './conflicts.js';
import {
  ANNOUNCED,
  bumpEpoch,
  EPOCH,
  GRANTED,
  HOLDS_UNTIL,
  INTERESTED,
  QUEUE_WORD,
  TICKET,
  takeTicket,
  thisThread,
  URGENT,
  words,
} from './control-block.js';
import { lock, unlock } from './locks.js';
import { afterLease, dropRecord, fillRecord, storeKey, takeRecord } from './records.js';
import { notifyWaiters, SLEEP_MS } from './wait-words.js';

const FIRST_HOLD_MS = 10;
/** How long the head of a queue lets running threads go first. */
export const URGENT_AFTER_MS = 1;
const NO_HEADERS: readonly number[] = [];

/** A queue that moves will have served that many requests by then. */
export function retryMsBehind(requests: number): number {
  return SLEEP_MS + 2 * URGENT_AFTER_MS * requests;
}

/** Returns each header once, in slot order, which is the order for locking them. */
function headersOf(claims: readonly Claim[]): readonly number[] {
  if (claims.length === 0) return NO_HEADERS;
  if (claims.length === 1) return [claims[0].storage.header];
  if (claims.length === 2 && claims[0].storage.header !== claims[1].storage.header) {
    const first = claims[0].storage.header;
    const second = claims[1].storage.header;
    return first < second ? [first, second] : [second, first];
  }
  return [...new Set(claims.map(({ storage }) => storage.header))].sort((a, b) => a - b);
}

// Every operation comes through here. The loops are indexed because iterators are slow until V8 has optimized them.
export class LeaseRequest implements Requester {
  readonly claims: readonly Claim[];
  readonly blocking: boolean;
  ticket = 0;
  urgent = false;
  overtook = false;
  predecessor = NO_RECORD;
  queueHead = NO_RECORD;
  queueLength = 0;
  granted = false;
  /** After a refusal: the record that was in the way, and the claim that it was in the way of. */
  obstacle = NO_RECORD;
  obstructed: Claim | undefined;
  readonly #headers: readonly number[];
  #announced = false;
  #holdMs = 0;
  #holdsUntil = 0;

  constructor(claims: readonly Claim[], blocking: boolean) {
    this.claims = claims;
    this.blocking = blocking;
    this.#headers = headersOf(claims);
  }

  /**
   * Every lease is granted here, unless fast-paths.ts can. After a conflict it returns false, and with `announce` takes
   * its place in the queue.
   */
  tryGrant(announce: boolean): boolean {
    const { claims } = this;
    const headers = this.#headers;
    for (let i = 0; i < claims.length; i++) {
      if (claims[i].record === NO_RECORD) claims[i].record = takeRecord(claims[i].storage);
    }
    for (let i = 0; i < headers.length; i++) lock(headers[i]);
    try {
      // The addon disposes and resizes vectors without this lock, and then bumps the epoch. If it has, decide again.
      do this.#decide(announce);
      while (this.granted && this.#epochMoved());
    } finally {
      for (let i = 0; i < headers.length; i++) unlock(headers[i]);
    }
    if (!this.granted) return false;
    this.#leaveQueue();
    this.afterGrant();
    return true;
  }

  /** After a refusal: when to try again if no one wakes it. */
  get retryMs(): number {
    return retryMsBehind(this.urgent ? 0 : this.queueLength);
  }

  /** From its next announcement on, younger requests yield to it. */
  makeUrgent(): void {
    this.urgent = true;
    this.#holdsUntil = 0;
  }

  /** After a refusal: whether the record that was in the way still is, so that another try would be in vain. */
  isStillObstructed(): boolean {
    const { obstacle, obstructed } = this;
    if (!obstructed || !clashes(obstacle, GRANTED | ANNOUNCED, obstructed.key, obstructed.begin, obstructed.end))
      return false;
    const time = now();
    const hasLapsed = (words[obstacle] & GRANTED) === 0 && ((words[obstacle + HOLDS_UNTIL] - time) | 0) <= 0;
    return !hasLapsed && !this.#renewalIsDue(time) && !this.claims.some(({ storage }) => storage.disposed);
  }

  /** Gives its ticket. A spiller that finds a ticket in a granted record knows that the lease will end by itself. */
  ensureTicket(): number {
    this.ticket ||= takeTicket();
    if (this.granted) for (const { record } of this.claims) words[record + TICKET] = this.ticket;
    return this.ticket;
  }

  /** Turns the lease back into an urgent announcement, which holds younger requests back for at least `holdMs`. */
  suspend(holdMs = 0): void {
    if (this.granted) this.beforeLeaseEnds();
    if (!this.urgent) this.makeUrgent();
    if (now() + holdMs >= this.#holdsUntil) this.#renewHold(holdMs);
    this.#announce();
    this.granted = false;
    for (const { storage } of this.claims) afterLease(storage);
  }

  /** Ends the lease, or the wait for it. */
  release(): void {
    try {
      if (this.granted) this.beforeLeaseEnds();
    } finally {
      this.granted = false;
      for (let i = 0; i < this.claims.length; i++) {
        const claim = this.claims[i];
        if (claim.record === NO_RECORD) continue;
        dropRecord(claim.record, claim.storage);
        claim.record = NO_RECORD;
      }
      this.#leaveQueue();
    }
  }

  /** Subclasses override these, as the lease layer knows nothing about devices. */
  protected afterGrant(): void {}
  protected beforeLeaseEnds(): void {}

  #decide(announce: boolean): void {
    const { claims } = this;
    const retracting = this.granted;
    this.granted = false;
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i];
      if (retracting) storeKey(claim.record, claim.storage, 0);
      if (claim.mode !== READ) bumpEpoch(claim.storage.header);
    }
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i];
      const { header } = claim.storage;
      claim.epoch = Atomics.load(words, header + EPOCH);
      claim.resolve();
      words[header + INTERESTED] |= THREAD_BIT;
    }
    this.overtook = false;
    this.predecessor = this.queueHead = NO_RECORD;
    this.queueLength = 0;
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i];
      this.obstacle = findObstacle(claim.storage.header, claim.key, claim.begin, claim.end, this);
      if (this.obstacle === NO_RECORD) continue;
      this.obstructed = claim;
      if (!announce) return;
      // It renews its place whenever it tries again, and so loses it if its thread freezes.
      if (!this.urgent) this.#holdsUntil = now() + this.retryMs + 2 * SLEEP_MS;
      else if (this.#renewalIsDue(now())) this.#renewHold();
      this.#announce();
      return;
    }
    this.#publish(GRANTED);
    this.granted = true;
  }

  #epochMoved(): boolean {
    for (let i = 0; i < this.claims.length; i++) {
      const { storage, epoch, isCurrent } = this.claims[i];
      // An append sets the length before it bumps the epoch, and two claims on one vector must not see two lengths.
      if (!isCurrent || Atomics.load(words, storage.header + EPOCH) !== epoch) return true;
    }
    return false;
  }

  #announce(): void {
    this.ticket ||= takeTicket();
    this.#announced = true;
    this.#publish(this.urgent ? ANNOUNCED | URGENT : ANNOUNCED);
  }

  #leaveQueue(): void {
    if (!this.#announced) return;
    this.#announced = false;
    notifyWaiters(thisThread + QUEUE_WORD);
  }

  #publish(flags: number): void {
    const until = flags === GRANTED ? 0 : this.#holdsUntil | 0;
    for (let i = 0; i < this.claims.length; i++) {
      const { record, key, storage, begin, end } = this.claims[i];
      fillRecord(record, storage.state, begin, end, this.ticket, until);
      storeKey(record, storage, key | flags);
    }
  }

  #renewalIsDue(time: number): boolean {
    return this.urgent && time >= this.#holdsUntil + this.#holdMs;
  }

  /**
   * Each renewal doubles the hold, unless `atLeastMs` lengthens it to cover a copy. Both together would grow too fast.
   */
  #renewHold(atLeastMs = 0): void {
    this.#holdMs = atLeastMs > 0 ? Math.max(atLeastMs, this.#holdMs) : this.#holdMs * 2 || FIRST_HOLD_MS;
    this.#holdsUntil = now() + this.#holdMs;
  }
}
