// A request for a lease on one or several ranges, which is granted all at once or not at all.
//
//   new         no records
//   announced   it holds nothing, but younger conflicting requests yield to its records for `holdMs`. After that they
//               ignore the records for the same time. Then the waiting thread renews them, with twice the `holdMs`.
//               Only that thread renews them, so a waiter whose event loop is frozen cannot hang the others.
//   granted     its records exclude conflicting leases
import { now } from '../native/clock.js';
import { type Claim, NO_RECORD, READ } from './claim.js';
import { clashes, findObstacle, type Requester, THREAD_BIT } from './conflicts.js';
import { ANNOUNCED, bumpEpoch, EPOCH, GRANTED, INTERESTED, TICKET, takeTicket, words } from './control-block.js';
import { lock, unlock } from './locks.js';
import { afterLease, dropRecord, fillRecord, takeRecord } from './records.js';

const FIRST_HOLD_MS = 10;
const NO_HEADERS: readonly number[] = [];

/** Each once, in slot order, which is the order for locking them. */
function headersOf(claims: readonly Claim[]): readonly number[] {
  if (claims.length === 0) return NO_HEADERS;
  if (claims.length === 1) return [claims[0].storage.header];
  if (claims.length === 2 && claims[0].storage.header !== claims[1].storage.header) {
    const first = claims[0].storage.header;
    const second = claims[1].storage.header;
    return first < second ? [first, second] : [second, first];
  }
  const headers: number[] = [];
  for (let i = 0; i < claims.length; i++) {
    const { header } = claims[i].storage;
    if (headers.includes(header)) continue;
    let at = headers.length;
    for (; at > 0 && headers[at - 1] > header; at--) headers[at] = headers[at - 1];
    headers[at] = header;
  }
  return headers;
}

// Every operation comes through here. The loops are indexed because iterators are slow until V8 has optimized them.
export class LeaseRequest implements Requester {
  readonly claims: readonly Claim[];
  readonly blocking: boolean;
  ticket = 0;
  overtook = false;
  granted = false;
  /** After a refusal: the record that was in the way, and the claim that it was in the way of. */
  obstacle = NO_RECORD;
  obstructed: Claim | undefined;
  readonly #headers: readonly number[];
  #holdMs = 0;
  #holdsUntil = 0;

  constructor(claims: readonly Claim[], blocking: boolean) {
    this.claims = claims;
    this.blocking = blocking;
    this.#headers = headersOf(claims);
  }

  /**
   * Every lease is granted here, unless fast-paths.ts can. After a conflict it returns false, and with `announce` leaves an
   * announcement that makes younger requests wait behind this one.
   */
  tryGrant(announce: boolean): boolean {
    if (announce && this.#stillObstructed()) return false;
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
    if (this.granted) this.afterGrant();
    return this.granted;
  }

  /** Gives its ticket. A spiller that finds a ticket in a granted record knows that the lease will end by itself. */
  ensureTicket(): number {
    this.ticket ||= takeTicket();
    if (this.granted) for (const { record } of this.claims) words[record + TICKET] = this.ticket;
    return this.ticket;
  }

  /** Turns the lease back into an announcement, which holds younger requests back for at least `holdMs`. */
  suspend(holdMs = 0): void {
    if (this.granted) this.beforeLeaseEnds();
    if (now() + holdMs >= this.#holdsUntil) this.#renewHold(holdMs);
    this.#publish(ANNOUNCED);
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
    }
  }

  /** For subclasses, as the lease layer knows nothing about devices. */
  protected afterGrant(): void {}
  protected beforeLeaseEnds(): void {}

  #decide(announce: boolean): void {
    const { claims } = this;
    const retracting = this.granted;
    this.granted = false;
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i];
      if (retracting) Atomics.store(words, claim.record, 0);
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
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i];
      this.obstacle = findObstacle(claim, this);
      if (this.obstacle === NO_RECORD) continue;
      this.obstructed = claim;
      if (!announce) return;
      if (this.#renewalIsDue()) this.#renewHold();
      this.#publish(ANNOUNCED);
      return;
    }
    this.#publish(GRANTED);
    this.granted = true;
  }

  #epochMoved(): boolean {
    for (let i = 0; i < this.claims.length; i++) {
      const { storage, epoch } = this.claims[i];
      if (Atomics.load(words, storage.header + EPOCH) !== epoch) return true;
    }
    return false;
  }

  #publish(flag: number): void {
    const until = flag === ANNOUNCED ? this.#holdsUntil | 0 : 0;
    for (let i = 0; i < this.claims.length; i++) {
      const { record, key, storage, begin, end } = this.claims[i];
      fillRecord(record, storage.state, begin, end, this.ticket, until);
      Atomics.store(words, record, key | flag);
    }
  }

  #renewalIsDue(): boolean {
    return now() >= this.#holdsUntil + this.#holdMs;
  }

  /** Each renewal doubles the hold, unless `atLeastMs` lengthens it to cover a copy. Both together would grow too fast. */
  #renewHold(atLeastMs = 0): void {
    this.ticket ||= takeTicket();
    this.#holdMs = atLeastMs > 0 ? Math.max(atLeastMs, this.#holdMs) : this.#holdMs * 2 || FIRST_HOLD_MS;
    this.#holdsUntil = now() + this.#holdMs;
  }

  /** Whether the lease that was in the way still is. A waiter that was woken by another release then skips the scan. */
  #stillObstructed(): boolean {
    const { obstacle, obstructed } = this;
    if (obstacle === NO_RECORD || !obstructed || !(Atomics.load(words, obstacle) & GRANTED)) return false;
    if (this.#renewalIsDue() || this.claims.some(({ storage }) => storage.disposed)) return false;
    return clashes(obstacle, obstructed.key, obstructed.begin, obstructed.end);
  }
}
