// Fast paths for a host lease on a range that this object has read or written before. They allocate nothing, make no
// native call and never wait. If anything has changed or conflicts, they give NO_RECORD, and the caller falls back to
// a LeaseRequest.

import { type Claim, NO_RECORD } from './claim.js';
import { findObstacle, type Requester, THREAD_BIT } from './conflicts.js';
import {
  bumpEpoch,
  DIRTY,
  EPOCH,
  ERA,
  GRANTED,
  HOST_VERSION,
  HOST_WRITABLE,
  INTERESTED,
  STATE,
  SUMMARY,
  storeRelease,
  words,
} from './control-block.js';
import { tryLock, unlock } from './locks.js';
import { dropRecord, fillRecord, takeRecord } from './records.js';
import type { Storage } from './storage.js';

/** A range that this thread has read on the host, and that it can read again for as long as the epoch lasts. */
export interface CachedRead {
  readonly epoch: number;
  readonly era: number;
  readonly begin: number;
  readonly end: number;
}

/** Grants a read lease without the header lock, and gives its record. */
export function tryFastRead(storage: Storage, lastRead: CachedRead): number {
  const { header } = storage;
  if (words[header + EPOCH] !== lastRead.epoch || words[header + ERA] !== lastRead.era) return NO_RECORD;
  // Publish the record, then check the epoch again. A writer bumps the epoch, then scans the records. So either the
  // writer sees this record and waits, or this thread sees the new epoch and withdraws.
  const record = takeRecord(storage);
  fillRecord(record, storage.state, lastRead.begin, lastRead.end);
  Atomics.store(words, record, storage.key | GRANTED);
  if (Atomics.load(words, header + EPOCH) === lastRead.epoch) return record;
  dropRecord(record, storage);
  return NO_RECORD;
}

/** A range that this thread has written on the host, and the length and mirror that its vector had then. */
export interface CachedWrite {
  readonly claim: Claim;
  readonly byteLength: number;
  readonly hostVersion: number;
}

const NEWCOMER: Requester = { ticket: 0, blocking: true, overtook: false };

/** Grants a write lease on a vector that is valid on the host alone, and gives its record. */
export function tryFastWrite({ claim, byteLength, hostVersion }: CachedWrite): number {
  const { storage } = claim;
  const { header } = storage;
  if (!(words[header + SUMMARY] & HOST_WRITABLE)) return NO_RECORD;
  const record = takeRecord(storage);
  let epoch: number | undefined;
  if (tryLock(header)) {
    try {
      const bumped = bumpEpoch(header);
      words[header + INTERESTED] |= THREAD_BIT;
      const unchanged = words[header + STATE] === storage.state && storage.byteLength === byteLength;
      if (unchanged && findObstacle(claim, NEWCOMER) === NO_RECORD) {
        fillRecord(record, storage.state, claim.begin, claim.end);
        storeRelease(record, claim.key | GRANTED);
        epoch = bumped;
      }
    } finally {
      unlock(header);
    }
  }
  // The addon disposes and resizes without the lock, but it bumps the epoch after it has.
  const granted = Atomics.load(words, header + EPOCH) === epoch;
  if (granted && words[header + SUMMARY] & HOST_WRITABLE && words[header + HOST_VERSION] === hostVersion) {
    words[record] |= DIRTY;
    return record;
  }
  dropRecord(record, storage);
  return NO_RECORD;
}
