// Freeing a mirror without losing data: when asked to, and to make room.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { claimEverything } from '../lease/claim.js';
import { isOlder, TICKET, threadIndex, threadOfRecord, words } from '../lease/control-block.js';
import { LeaseRequest } from '../lease/lease-request.js';
import { NO_ANCHOR, Storage } from '../lease/storage.js';
import { DONE, isBusy, native, STALE } from '../native/calls.js';
import { isObserved } from '../trace/reports.js';
import { contentsOf } from './extents.js';
import { reportEviction } from './observation.js';
import { type Outcome, refresh } from './refresh.js';

/** A step under a lease on everything. Undefined if the host is to be evicted, but has the only copy of something. */
export function evictMirror(storage: Storage, device: number, blocking: boolean, spilled = false): Outcome | undefined {
  const isNews = isObserved() && native.residency.mirrorAddress(storage.id, device) !== 0n;
  const status = native.residency.dropMirror(storage.id, device);
  if (status === DONE && isNews) reportEviction(contentsOf(storage), device, spilled);
  if (status !== STALE) return status;
  if (device === HOST) return undefined;
  const outcome = refresh(contentsOf(storage), HOST, blocking, device);
  return outcome === DONE ? STALE : outcome;
}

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

/** A spiller waits for every older operation, and for this many younger ones. There is no end to those. */
const MOST_YOUNGER = 64;

/** Makes room for one operation. It leaves alone what older operations have announced, so the oldest always ends. */
export class Spiller {
  /** The request for the mirror whose download is under way. Its announcement keeps writers from undoing that. */
  victim: LeaseRequest | undefined;
  readonly #ticket: number;
  readonly #blocking: boolean;

  constructor(ticket: number, blocking: boolean) {
    this.#ticket = ticket;
    this.#blocking = blocking;
  }

  /**
   * One step towards evicting the least recently used mirror that has no lease. It never waits, and holds no lease
   * afterwards: a victim whose download is under way is simply the first candidate again the next time.
   */
  spill(device: number): Outcome | NoVictim {
    const earlier = this.victim;
    this.victim = undefined;
    try {
      return this.#spillFrom(device);
    } finally {
      earlier?.release();
    }
  }

  releaseVictim(): void {
    this.victim?.release();
    this.victim = undefined;
  }

  #spillFrom(device: number): Outcome | NoVictim {
    const reasons = new Set<string>();
    for (let tried = 0, room = 16; ; tried = room, room *= 8) {
      const ids = new Float64Array(room);
      const count = native.memory.spillCandidates(device, ids);
      for (const id of ids.subarray(tried, count)) {
        const outcome = this.#spillVector(id, device);
        if (typeof outcome !== 'string') return outcome;
        reasons.add(outcome);
      }
      if (count < room) break;
    }
    const outcome = reasons.has('host is full') ? this.#spillFrom(HOST) : 'none';
    if (typeof outcome !== 'string') return outcome;
    reasons.add(outcome);
    return NO_VICTIM.find((reason) => reasons.has(reason)) ?? 'none';
  }

  #spillVector(id: number, device: number): Outcome | NoVictim | 'host is full' {
    if (id === FREES_NOTHING) return 'none';
    if (id === BEING_MADE) return 'unfinished';
    const storage = new Storage(id, NO_ANCHOR); // if it ends meanwhile, so much the better
    const request = new LeaseRequest([claimEverything(storage)], true);
    request.ticket = this.#ticket;
    request.makeUrgent();
    try {
      if (!request.tryGrant(false)) return this.#judgeObstacle(request.obstacle);
      if (native.residency.keptOn(id) === device) return 'none';
      const outcome = evictMirror(storage, device, this.#blocking, true) ?? 'none';
      if (isBusy(outcome)) this.victim = request;
      return outcome;
    } catch (error) {
      if (isError(error, 'DISPOSED')) return 'busy';
      if (isError(error, 'OUT_OF_MEMORY')) return 'host is full'; // for its download; another victim may need none
      throw error;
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
