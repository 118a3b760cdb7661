// Lets the stress harness and the tests see an async call block its thread, by counting waits instead of timing them.
import { native } from '../native/calls.js';

let onBlocked: (() => void) | undefined;
/** The waits made in JavaScript, less all that were made by users' functions. The addon counts its own. */
let adjustment = 0;

const count = (): number => native.session.blockingWaits() + adjustment;

/** `listener` is called inside each async call that has just blocked. */
export function auditAsyncCalls(listener: (() => void) | undefined): void {
  onBlocked = listener;
}

/** To be called wherever a thread blocks on a lease, on queued work or on memory. */
export function countBlockingWait(): void {
  adjustment++;
}

/** Runs a part of an async call. */
export function audited<R>(part: () => R): R {
  if (!onBlocked) return part();
  const before = count();
  try {
    return part();
  } finally {
    if (count() !== before) onBlocked?.();
  }
}

/** Runs a user's function, which may block as it likes. */
export function unaudited<R>(fn: () => R): R {
  if (!onBlocked) return fn();
  const before = count();
  try {
    return fn();
  } finally {
    adjustment -= count() - before;
  }
}
