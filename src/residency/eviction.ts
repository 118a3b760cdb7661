// Freeing a mirror, or pieces of one, without losing data.
import { HOST } from '../device/devices.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, STALE, type Status } from '../native/calls.js';
import { isObserved } from '../trace/reports.js';
import { type ByteRange, contentsOf } from './extents.js';
import { reportEviction } from './observation.js';
import { type Outcome, refresh } from './refresh.js';

/** Undefined if the host is to be evicted, but has the only copy of something. */
export type Eviction = Outcome | undefined;

function moveToHost(status: Status, range: ByteRange, device: number, blocking: boolean): Eviction {
  if (status !== STALE) return status;
  if (device === HOST) return undefined;
  const outcome = refresh(range, HOST, blocking, device);
  return outcome === DONE ? STALE : outcome;
}

/** A step under a lease on everything. */
export function evictMirror(storage: Storage, device: number, blocking: boolean, spilled = false): Eviction {
  const isNews = isObserved() && native.residency.mirrorAddress(storage.id, device) !== 0n;
  const status = native.residency.drop(storage.id, device);
  if (status === DONE && isNews) reportEviction(contentsOf(storage), device, spilled);
  return moveToHost(status, contentsOf(storage), device, blocking);
}

/** A step under a write lease on whole pieces of a paged mirror. They may reach past the vector's length. */
export function evictPieces(pieces: ByteRange, device: number, blocking: boolean, spilled = false): Eviction {
  const { storage, begin, end } = pieces;
  const status = native.residency.drop(storage.id, device, begin, end);
  if (status === DONE && isObserved()) reportEviction(pieces, device, spilled);
  return moveToHost(status, { storage, begin, end: Math.min(end, storage.byteLength) }, device, blocking);
}
