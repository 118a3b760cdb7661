// Bringing a mirror up to date, so that each stale range is copied once however many threads ask for it.
import { HOST } from '../device/devices.js';
import { type Operand, OVERWRITE, toOperands } from '../lease/claim.js';
import { COPY_LOCKS, HOST_MIRRORED, SUMMARY, words } from '../lease/control-block.js';
import { lock, tryLock, unlock } from '../lease/locks.js';
import { DONE, native, STALE, type Status } from '../native/calls.js';
import { type ByteRange, uniformlyValid } from './extents.js';

/** What a step says: a Status, or in the async form the copy lock that it found taken. */
export type Outcome = Status | { readonly lockWord: number };

/**
 * Why a range is wanted. A copy for `'use'` may go ahead of the thread's other work, which has to wait for it anyway.
 * A number is a device that is to be evicted, and only what it alone holds is copied.
 */
export type Purpose = 'use' | 'prefetch' | number;

/** Under a lease on the range, queues the copies of what is stale on `device` and not on its way. */
export function refresh(range: ByteRange, device: number, blocking: boolean, purpose: Purpose): Outcome {
  const onlyFrom = typeof purpose === 'number' ? purpose : undefined;
  if (range.begin === range.end || uniformlyValid(range.storage) & (1 << device)) return DONE;
  const { id, header } = range.storage;
  const hasMirror = device === HOST && words[header + SUMMARY] & HOST_MIRRORED;
  // It is slow, so it is done outside the lock. An eviction needs room only for what it turns out to copy.
  const status = hasMirror
    ? DONE
    : native.residency.makeMirror(id, device, range.begin, onlyFrom === undefined ? range.end : range.begin);
  if (status !== DONE) return status;

  // The lock covers planning and queuing, never waiting: a chunk behind a long kernel must not stall the others,
  // and a dead holder's copy must not land on top of a later write.
  const lockWord = header + COPY_LOCKS + device;
  if (blocking) lock(lockWord);
  else if (!tryLock(lockWord)) return { lockWord };
  try {
    // What is stale is found only now, under the lock, since another thread may have queued the copy first.
    return native.residency.refresh(
      id,
      range.begin,
      range.end,
      device,
      onlyFrom,
      purpose === 'use' && (blocking || device !== HOST),
    );
  } finally {
    unlock(lockWord, Infinity);
  }
}

/** Whether the summaries show that something is stale and nothing is poisoned. Asking the addon adds 5 % to a small copy. */
function isKnownStale(claims: readonly Operand[], device: number): boolean {
  let stale = false;
  for (let i = 0; i < claims.length; i++) {
    const { storage, mode, begin, end } = claims[i];
    const valid = uniformlyValid(storage);
    if (valid === 0) return false;
    stale ||= !(valid & (1 << device)) && mode !== OVERWRITE && begin < end;
  }
  return stale;
}

/**
 * Makes a native call on `claims`, after copying in what is stale on `device`. With `asksFirst` the call is tried even
 * when they are known to be stale, so that nothing is copied, or spilled to make room, for a call that has to wait
 * anyway.
 */
export function whenFresh(
  claims: readonly Operand[],
  device: number,
  blocking: boolean,
  call: () => Status,
  asksFirst = false,
): Outcome {
  const status = !asksFirst && isKnownStale(claims, device) ? STALE : call();
  if (status !== STALE) return status;
  for (let i = 0; i < claims.length; i++) {
    const outcome = claims[i].mode === OVERWRITE ? DONE : refresh(claims[i], device, blocking, 'use');
    if (outcome !== DONE) return outcome;
  }
  return call();
}

/** DONE if work on the operands would not have to wait. It needs no lease, and waits `pollMs` for what is in the way. */
export const probe = (operands: readonly Operand[], device: number, pollMs?: number): Status =>
  native.operations.probe(device, toOperands(operands), operands.length, pollMs);

/** A step that copies in what is stale, and is DONE when work on the operands would not have to wait. */
export function makeReady(operands: readonly Operand[], device: number): Outcome {
  return whenFresh(operands, device, false, () => probe(operands, device));
}
