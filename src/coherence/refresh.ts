// Bringing a mirror up to date, so that each stale range is copied once however many threads ask for it.
import { DONE, native, STALE, type Status } from '../device/native.js';
import type { Outcome } from './acquire.js';
import { COPY_LOCKS } from './board.js';
import { type Claim, OVERWRITE } from './claim.js';
import { type ByteRange, extentsOf, sourceOf } from './extents.js';
import { lock, tryLock, unlock } from './locks.js';

/** For each source device, the begins and ends of what to copy from it. */
type Plan = Map<number, number[]>;

/** What is stale on `device` and not on its way. With `onlyFrom`, the part of it that only that device holds. */
function plan(range: ByteRange, device: number, onlyFrom: number | undefined): Plan {
  const copies: Plan = new Map();
  for (const extent of extentsOf(range)) {
    if (extent.valid === 0 || extent.valid & (1 << device)) continue;
    if (onlyFrom !== undefined && extent.valid !== 1 << onlyFrom) continue;
    const source = sourceOf(extent);
    const bounds = copies.get(source) ?? [];
    copies.set(source, bounds);
    if (bounds.at(-1) === extent.begin) bounds[bounds.length - 1] = extent.end;
    else bounds.push(extent.begin, extent.end);
  }
  return copies;
}

function queue({ storage }: ByteRange, device: number, copies: Plan): Status {
  for (const [source, bounds] of copies) {
    const status = native.refresh(storage.id, device, source, Float64Array.from(bounds));
    if (status !== DONE) return status;
  }
  return DONE;
}

/** Under a lease on the range. DONE means that the copies are queued. */
export function refresh(range: ByteRange, device: number, blocking: boolean, onlyFrom?: number): Outcome {
  let copies = plan(range, device, onlyFrom);
  if (copies.size === 0) return DONE;
  const status = native.makeMirror(range.storage.id, device); // slow, so outside the lock
  if (status !== DONE) return status;

  // The lock covers planning and queuing, never waiting: a chunk behind a long kernel must not stall the others,
  // and a dead holder's copy must not land on top of a later write.
  const lockWord = range.storage.header + COPY_LOCKS + device;
  if (blocking) lock(lockWord);
  else if (!tryLock(lockWord)) return { lockWord };
  try {
    copies = plan(range, device, onlyFrom); // another thread may have queued them meanwhile
    return queue(range, device, copies);
  } finally {
    unlock(lockWord);
  }
}

/** Makes a native call on `claims`, after copying in what it finds stale on `device`. */
export function whenFresh(claims: readonly Claim[], device: number, blocking: boolean, call: () => Status): Outcome {
  const status = call();
  if (status !== STALE) return status;
  for (const claim of claims) {
    const outcome = claim.mode === OVERWRITE ? DONE : refresh(claim, device, blocking);
    if (outcome !== DONE) return outcome;
  }
  return call();
}
