// Bringing a mirror up to date, so that each stale range is copied once however many threads ask for it.
import { DONE, native, STALE, type Status } from '../device/native.js';
import type { Outcome } from './acquire.js';
import { COPY_LOCKS } from './board.js';
import { type Claim, OVERWRITE } from './claim.js';
import { type ByteRange, forEachExtent, sourceOf, uniformlyValid } from './extents.js';
import { lock, tryLock, unlock } from './locks.js';

/** For each source device, the begins and ends of what to copy from it. */
type Plan = (number[] | undefined)[];

/** What is stale on `device` and not on its way. With `onlyFrom`, the part of it that only that device holds. */
function plan(range: ByteRange, device: number, onlyFrom: number | undefined): Plan {
  const copies: Plan = [];
  forEachExtent(range, (begin, end, valid, written) => {
    if (valid === 0 || valid & (1 << device) || (onlyFrom !== undefined && valid !== 1 << onlyFrom)) return;
    const source = sourceOf({ valid, written });
    const bounds = copies[source];
    if (!bounds) copies[source] = [begin, end];
    else if (bounds[bounds.length - 1] === begin) bounds[bounds.length - 1] = end;
    else bounds.push(begin, end);
  });
  return copies;
}

const onePair = new Float64Array(2);

/** The array is good until the next call. A new one would cost a small copy a tenth of its time. */
function toNumbers(bounds: number[]): Float64Array {
  if (bounds.length > 2) return new Float64Array(bounds);
  onePair[0] = bounds[0];
  onePair[1] = bounds[1];
  return onePair;
}

function queue({ storage }: ByteRange, device: number, copies: Plan): Status {
  for (let source = 0; source < copies.length; source++) {
    const bounds = copies[source];
    const status = bounds ? native.refresh(storage.id, device, source, toNumbers(bounds)) : DONE;
    if (status !== DONE) return status;
  }
  return DONE;
}

/** Under a lease on the range. DONE means that the copies are queued. */
export function refresh(range: ByteRange, device: number, blocking: boolean, onlyFrom?: number): Outcome {
  if (range.begin === range.end || uniformlyValid(range.storage) & (1 << device)) return DONE;
  const status = native.makeMirror(range.storage.id, device); // slow, so outside the lock
  if (status !== DONE) return status;

  // The lock covers planning and queuing, never waiting: a chunk behind a long kernel must not stall the others,
  // and a dead holder's copy must not land on top of a later write.
  const lockWord = range.storage.header + COPY_LOCKS + device;
  if (blocking) lock(lockWord);
  else if (!tryLock(lockWord)) return { lockWord };
  try {
    return queue(range, device, plan(range, device, onlyFrom)); // only now, as another thread may have been first
  } finally {
    unlock(lockWord);
  }
}

/** Makes a native call on `claims`, after copying in what it finds stale on `device`. */
export function whenFresh(claims: readonly Claim[], device: number, blocking: boolean, call: () => Status): Outcome {
  const status = call();
  if (status !== STALE) return status;
  for (let i = 0; i < claims.length; i++) {
    const outcome = claims[i].mode === OVERWRITE ? DONE : refresh(claims[i], device, blocking);
    if (outcome !== DONE) return outcome;
  }
  return call();
}
