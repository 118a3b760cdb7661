// Making room on a device, by evicting what was used longest ago.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { Claim, claimEverything, NO_RECORD, WRITE } from '../lease/claim.js';
import { BEGIN, doubles, END, isOlder, TICKET, threadIndex, threadOfRecord, words } from '../lease/control-block.js';
import { LeaseRequest } from '../lease/lease-request.js';
import { NO_ANCHOR, Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Shortage, STALE, type Status, shortages } from '../native/calls.js';
import { type Eviction, evictMirror, evictPieces } from './eviction.js';
import type { ByteRange } from './extents.js';
import type { Outcome } from './refresh.js';

/**
 * Why nothing could be spilled:
 * - `'pending'`: another thread's operation is using what there is, and will end by itself;
 * - `'unfinished'`: an operation is still filling it, and may itself be waiting for room;
 * - `'busy'`: it is in use for a time that nobody knows, as under a user's lease in another thread;
 * - `'none'`: there is nothing that waiting would free.
 */
export type NoVictim = (typeof NO_VICTIM)[number];
const NO_VICTIM = ['pending', 'unfinished', 'busy', 'none'] as const;

// What `spillCandidates` gives instead of an id.
const FREES_NOTHING = 0;
const BEING_MADE = 1;
const CANDIDATE_NUMBERS = 4;

/** A spiller waits for every older operation, but only for this many younger ones, since new ones may keep coming. */
const MOST_YOUNGER = 64;

/** Makes room for one operation. It leaves alone what older operations have announced, so the oldest always ends. */
export class Spiller {
  /** The request for the victim whose download is under way. Its announcement keeps writers from undoing that. */
  victim: LeaseRequest | undefined;
  #hasFreedTails = false;
  #again: (() => Eviction) | undefined;
  readonly #ticket: number;
  readonly #blocking: boolean;
  // What the present call of `spill` has met.
  readonly #reasons = new Set<NoVictim>();
  #hostShortage: Shortage | undefined;

  constructor(ticket: number, blocking: boolean) {
    this.#ticket = ticket;
    this.#blocking = blocking;
  }

  /**
   * One step towards evicting the least recently used mirror or pieces that have no lease. It never waits, and holds no
   * lease afterwards.
   */
  spill(shortage: Shortage): Outcome | NoVictim {
    const earlier = this.victim;
    this.victim = this.#hostShortage = undefined;
    this.#reasons.clear();
    try {
      const outcome = this.#spillFrom(shortage) ?? (this.#hostShortage && this.#spillFrom(this.#hostShortage));
      return outcome ?? NO_VICTIM.find((reason) => this.#reasons.has(reason)) ?? 'none';
    } finally {
      earlier?.release();
    }
  }

  /**
   * The operation's own lease on a vector's tail keeps the pieces past the length from being spilled, so this frees them.
   * It does so only once, or it might keep freeing what the operation has just taken.
   */
  freeOwnTails(claims: readonly Claim[], device: number): Status | undefined {
    if (this.#hasFreedTails) return undefined;
    const tails = claims.filter(
      ({ storage, end }) => end === Infinity && native.residency.keptOn(storage.id) !== device,
    );
    for (const { storage } of tails) {
      const status = native.residency.drop(storage.id, device, storage.byteLength, Number.MAX_SAFE_INTEGER);
      if (isBusy(status)) return status;
    }
    this.#hasFreedTails = true;
    return tails.length > 0 ? DONE : undefined;
  }

  /** Goes on with the victim, if there is one. That spares the operation another attempt that is bound to fail. */
  resume(): Eviction {
    if (!this.victim) return undefined;
    this.victim = undefined;
    return this.#again?.();
  }

  releaseVictim(): void {
    this.victim?.release();
    this.victim = undefined;
  }

  #spillFrom(shortage: Shortage): Eviction {
    const { device } = shortage;
    for (let tried = 0, room = 16; ; tried = room, room *= 8) {
      const numbers = new Float64Array(room * CANDIDATE_NUMBERS);
      const count = native.memory.spillCandidates(device, numbers);
      for (let at = tried * CANDIDATE_NUMBERS; at < count * CANDIDATE_NUMBERS; at += CANDIDATE_NUMBERS) {
        const [id, pieceBytes, begin, end] = numbers.subarray(at);
        if (id === BEING_MADE) this.#reasons.add('unfinished');
        if (id === BEING_MADE || id === FREES_NOTHING) continue;
        const storage = new Storage(id, NO_ANCHOR); // if it ends meanwhile, so much the better
        const outcome =
          pieceBytes === 0
            ? this.#evictUnder(this.#request(claimEverything(storage)), device, () =>
                evictMirror(storage, device, this.#blocking, true),
              )
            : this.#spillRun({ storage, begin, end }, pieceBytes, shortage);
        if (outcome !== undefined) return outcome;
      }
      if (count < room) return undefined;
    }
  }

  /**
   * Takes as many of the run's first pieces as are missing, passing over those that a lease touches. A smaller rest goes
   * with them, or each chunk of a pass would have to wait for two downloads in turn.
   */
  #spillRun(run: ByteRange, pieceBytes: number, { device, bytes }: Shortage): Eviction {
    const { storage } = run;
    const wanted = Math.max(Math.ceil(bytes / pieceBytes), 1) * pieceBytes;
    for (let begin = run.begin, limit = run.end; begin < run.end; ) {
      const end = limit - begin < 2 * wanted ? limit : begin + wanted;
      const request = this.#request(new Claim(storage, begin, end > storage.byteLength ? Infinity : end, WRITE));
      const outcome = this.#evictUnder(request, device, () =>
        evictPieces({ storage, begin, end }, device, this.#blocking, true),
      );
      if (outcome !== undefined || request.obstacle === NO_RECORD) return outcome;
      // The record may have changed since, which only makes the next try fail too.
      const [from, to] = [BEGIN, END].map((field) => doubles[(request.obstacle + field) >> 1] / pieceBytes);
      const freeUntil = Math.floor(from) * pieceBytes;
      const hasFreeStart = freeUntil > begin && freeUntil < end;
      limit = hasFreeStart ? freeUntil : run.end;
      if (!hasFreeStart) begin = Math.max(begin + pieceBytes, Math.ceil(to) * pieceBytes);
    }
    return undefined;
  }

  #request(claim: Claim): LeaseRequest {
    const request = new LeaseRequest([claim], true);
    request.ticket = this.#ticket;
    request.makeUrgent();
    return request;
  }

  /** Returns undefined if this victim is of no use now. */
  #evictUnder(request: LeaseRequest, device: number, evict: () => Eviction): Eviction {
    try {
      if (!request.tryGrant(false)) {
        this.#reasons.add(this.#judgeObstacle(request.obstacle));
        return undefined;
      }
      if (native.residency.keptOn(request.claims[0].storage.id) === device) return undefined;
      let outcome = evict();
      if (outcome === STALE) outcome = evict(); // its download has been queued
      if (!isBusy(outcome)) return outcome;
      this.victim = request;
      this.#again = () => this.#evictUnder(request, device, evict);
      return outcome;
    } catch (error) {
      // The host may be full for its download. Another victim may need none.
      if (isError(error, 'OUT_OF_MEMORY'))
        this.#hostShortage ??= { device: HOST, bytes: shortages.get(error)?.bytes ?? 0 };
      else if (isError(error, 'DISPOSED') || isError(error, 'RANGE')) this.#reasons.add('busy');
      else throw error;
      return undefined;
    } finally {
      if (this.victim === request) request.suspend();
      else request.release();
    }
  }

  #judgeObstacle(record: number): NoVictim {
    if (threadOfRecord(record) === threadIndex) return 'none';
    const ticket = words[record + TICKET];
    return ticket !== 0 && isOlder(ticket, this.#ticket + MOST_YOUNGER) ? 'pending' : 'busy';
  }
}
