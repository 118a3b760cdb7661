// Freeing a mirror without losing data: when asked to, and to make room.
import { HOST } from '../device/devices.js';
import { DONE, native, STALE } from '../device/native.js';
import { isObserved } from '../device/reports.js';
import { isError } from '../errors/error.js';
import type { Outcome } from './acquire.js';
import { threadIndex, threadOfRecord } from './board.js';
import { claimEverything } from './claim.js';
import { contentsOf } from './extents.js';
import { reportEviction } from './observation.js';
import { refresh } from './refresh.js';
import { Request } from './request.js';
import { NO_ANCHOR, Storage } from './storage.js';

/** A step under a lease on everything. Undefined if the host is to be evicted, but has the only copy of something. */
export function evictMirror(storage: Storage, device: number, blocking: boolean, spilled = false): Outcome | undefined {
  const isNews = isObserved() && native.mirrorAddress(storage.id, device) !== 0n;
  const status = native.dropMirror(storage.id, device);
  if (status === DONE && isNews) reportEviction(contentsOf(storage), device, spilled);
  if (status !== STALE) return status;
  if (device === HOST) return undefined;
  const outcome = refresh(contentsOf(storage), HOST, blocking, device);
  return outcome === DONE ? STALE : outcome;
}

/** Why nothing could be spilled: other threads are using what there is, or there is nothing. */
export type NoVictim = 'busy' | 'none';

// What `spillCandidates` gives instead of an id.
const FREES_NOTHING = 0;
const BEING_MADE = 1;

function spillVector(id: number, device: number, blocking: boolean): Outcome | NoVictim | 'host is full' {
  if (id === FREES_NOTHING) return 'none';
  if (id === BEING_MADE) return 'busy';
  const storage = new Storage(id, NO_ANCHOR); // if it ends meanwhile, so much the better
  const request = new Request([claimEverything(storage)], true);
  try {
    if (!request.tryGrant(false)) return threadOfRecord(request.obstacle) === threadIndex ? 'none' : 'busy';
    return evictMirror(storage, device, blocking, true) ?? 'none';
  } catch (error) {
    if (isError(error, 'DISPOSED')) return 'busy';
    if (isError(error, 'OUT_OF_MEMORY')) return 'host is full'; // for its download; another victim may need none
    throw error;
  } finally {
    request.release();
  }
}

/**
 * One step towards evicting the least recently used mirror that has no lease. It never waits, and holds nothing
 * afterwards: a victim whose download is under way is simply the first candidate again the next time.
 */
export function spill(device: number, blocking: boolean): Outcome | NoVictim {
  const reasons = new Set<string>();
  for (let tried = 0, room = 16; ; tried = room, room *= 8) {
    const ids = new Float64Array(room);
    const count = native.spillCandidates(device, ids);
    for (const id of ids.subarray(tried, count)) {
      const outcome = spillVector(id, device, blocking);
      if (typeof outcome !== 'string') return outcome;
      reasons.add(outcome);
    }
    if (count < room) break;
  }
  const outcome = reasons.has('host is full') ? spill(HOST, blocking) : 'none';
  return outcome === 'none' && reasons.has('busy') ? 'busy' : outcome;
}
