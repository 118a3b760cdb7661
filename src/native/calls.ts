// Joins the addon. `native` is this thread's way to call it, and surface.ts declares the calls.
import { threadId } from 'node:worker_threads';
import { type ErrorKind, UVecError } from '../errors/error.js';
import { guardCalls, load, loadAddon, PACKAGE_ROOT } from './addon.js';
import type { Native } from './surface.js';

export * from './surface.js';

interface Addon {
  join(threadId: number, makeError: typeof nativeError, onEnded: (key: number) => void, kernels: string): Native;
}

export interface Shortage {
  /** The device that was full, plus FULL_ARENA for an arena. */
  readonly device: number;
  /** About how much has to be freed there. */
  readonly bytes: number;
}

/** For each out-of-memory error that freeing memory could avoid. */
export const shortages = new WeakMap<object, Shortage>();

/** For each error that moving a vector to new memory would avoid, that vector's id. */
export const vectorsToMove = new WeakMap<object, number>();

function nativeError(
  kind: ErrorKind,
  detail: string,
  fullDevice: number,
  missingBytes: number,
  vectorToMove: number,
): UVecError {
  const error = new UVecError(`ERR_UVEC_${kind}`, detail);
  Error.captureStackTrace(error, nativeError);
  if (fullDevice >= 0) shortages.set(error, { device: fullDevice, bytes: missingBytes });
  if (vectorToMove > 0) vectorsToMove.set(error, vectorToMove);
  return error;
}

/** What to call when that has ended for which `watchBlockers` or `wrap` was given a key. */
export const watchers = new Map<number, () => void>();

let lastKey = 0;

export function newWatchKey(): number {
  return ++lastKey;
}

export const native: Native = guardCalls(
  loadAddon<Addon>().join(threadId, nativeError, (key) => watchers.get(key)?.(), `${PACKAGE_ROOT}native/kernels/`),
);

// Node gives 0, undefined or a huge number where the process has no such limit.
native.memory.setCgroupBytes(Math.min(process.constrainedMemory() || Infinity, Number.MAX_SAFE_INTEGER));
// Unlike the number of processors, this counts a container's CPU quota.
native.session.setCores((load('node:os') as typeof import('node:os')).availableParallelism());
