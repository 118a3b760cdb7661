// Running a user's function under a lease.
import { isAsyncFunction } from 'node:util/types';
import { HOST } from '../device/devices.js';
import { checkFunction } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { type Claim, MODE_NAMES, type Mode, NO_RECORD, READ, WRITE } from '../lease/claim.js';
import {
  EPOCH,
  ERA,
  HOST_READABLE,
  HOST_VERSION,
  HOST_WRITABLE,
  loadAcquire,
  SUMMARY,
  words,
} from '../lease/control-block.js';
import { releaseFast, tryFastRead } from '../lease/fast-paths.js';

import type { Storage } from '../lease/storage.js';
import { CHECKING } from '../residency/guard-copies.js';
import { recorder } from '../run/recording.js';
import { bringToHostQuickly, tryReadLease } from '../run/shortcuts.js';
import { UserLease } from '../run/user-lease.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { unaudited } from '../wait/blocking-audit.js';
import { type AsyncWaitOptions, run, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { detachResult } from './leased-result.js';
import type { HostMemo, Region } from './region.js';

type ArrayCallback = (array: HostArray<DType>) => unknown;

function refusePromise(name: string): never {
  return fail('ARGUMENT', `the function returns a promise, which would outlast the lease. Use ${name}Async().`);
}

function isPromiseLike(result: unknown): result is PromiseLike<unknown> {
  return typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
}

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** What a blocking call gives for the result of a callback that had one array. */
function resultOver(array: object, result: unknown, name: string): unknown {
  if (isPromiseLike(result)) refusePromise(name);
  return isObject(result) ? detachResult(result, [array]) : result;
}

/** The same for any form and any arrays. */
function* resultOf(call: () => unknown, arrays: readonly object[], name: string, blocking: boolean): Steps<unknown> {
  let result = blocking ? call() : unaudited(call);
  // A plain result is not awaited: a lease kept for that moment would stand in the way of the next blocking call.
  if (isPromiseLike(result)) result = blocking ? refusePromise(name) : yield result;
  return isObject(result) && arrays.length > 0 ? detachResult(result, arrays) : result;
}

/** Refuses an async function in a blocking call before the lease is taken, when nothing has been changed yet. */
export function checkCallback(fn: unknown, name: string, blocking: boolean): void {
  checkFunction(fn, 'the callback');
  // Plain functions have no toStringTag, which spares them the slower native test.
  if (blocking && (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] && isAsyncFunction(fn))
    refusePromise(name);
}

/**
 * Makes a call under an opened lease, and closes that when the call, or in the async form its promise, has ended. The
 * call lists the host arrays that it hands out in `arrays`.
 */
export function* within(userLease: UserLease, name: string, call: (arrays: object[]) => unknown): Steps<unknown> {
  let ending: 'done' | 'failed' = 'failed';
  try {
    const arrays: object[] = [];
    const result = yield* resultOf(() => call(arrays), arrays, name, userLease.blocking);
    ending = 'done';
    return result;
  } finally {
    userLease.close(ending);
  }
}

/**
 * Gives the array for a granted claim, and remembers a read for the fast path. A read that went ahead of a waiting
 * writer is not cached, or its repeats would starve that writer.
 */
function openedArray(region: Region, userLease: UserLease, claim: Claim): HostArray<DType> {
  const { epoch, storage, mode } = claim;
  const array = region.hostArray(claim);
  const { memo } = region;
  if (!memo || CHECKING || storage !== region.storage || mode !== READ || userLease.overtook) return array;
  const era = words[storage.header + ERA];
  if (words[storage.header + EPOCH] === epoch) {
    memo.epoch = epoch;
    memo.era = era;
  }
  return array;
}

/** A lease through the fast paths, under which the arrays of `memo` show the range. Else NO_RECORD. */
function tryLeaseAgain(region: Region, memo: HostMemo, storage: Storage, mode: typeof READ | typeof WRITE): number {
  const lease = region.cachedLease();
  const summary = storage.header + SUMMARY;
  const ready = mode === READ ? HOST_READABLE : HOST_WRITABLE;
  const isReady = (words[summary] & ready) !== 0;
  if (lease?.end !== memo.end || !(isReady || mode === READ)) return NO_RECORD;
  const record = isReady ? lease.tryLease(mode, true) : tryReadLease(lease, bringToHostQuickly);
  if (record === NO_RECORD) return NO_RECORD;
  if ((isReady && !(loadAcquire(summary) & ready)) || words[storage.header + HOST_VERSION] !== memo.mirror?.version) {
    releaseFast(record, storage);
    return NO_RECORD;
  }
  if (mode === READ && lease.era !== -1) {
    memo.epoch = lease.epoch;
    memo.era = lease.era;
  }
  return record;
}

/**
 * Tries the fast paths first. Their lease is taken and ended in this one frame, so that a stack overflow cannot leave
 * it held.
 */
export function callOnHost(
  region: Region,
  mode: typeof READ | typeof WRITE,
  fn: ArrayCallback,
  options: WaitOptions | undefined,
): unknown {
  checkCallback(fn, 'write', mode === WRITE);
  const { memo, storage } = region;
  let record = NO_RECORD;
  if (memo !== undefined && storage !== undefined && recorder.current === undefined) {
    if (options !== undefined) Wait.from(options, true);
    if (mode === READ) record = tryFastRead(storage, memo);
    if (record === NO_RECORD && (mode === READ || region.writable)) record = tryLeaseAgain(region, memo, storage, mode);
  }
  if (record === NO_RECORD || !memo || !storage) return accessOnHost(region, mode, fn, options);
  try {
    const array = (mode === READ ? memo.forReading : memo.forWriting) ?? memo.arrayFor(mode);
    const result = fn(array);
    return typeof result === 'number' || result === undefined ? result : resultOver(array, result, MODE_NAMES[mode]);
  } finally {
    try {
      releaseFast(record, storage);
    } catch {
      words[record] = 0; // the stack has overflowed, and this needs none
    }
  }
}

export function accessOnHost(region: Region, mode: Mode, fn: ArrayCallback, options: WaitOptions | undefined): unknown {
  const name = MODE_NAMES[mode];
  checkCallback(fn, name, true);
  const wait = Wait.from(options, true);
  const claim = region.hostClaim(mode);
  const userLease = new UserLease([claim], HOST, false, true);
  if (!userLease.tryOpen()) run(userLease.open(wait));
  // As `within`, without the cost of a generator.
  let ending: 'done' | 'failed' = 'failed';
  try {
    const array = openedArray(region, userLease, claim);
    const result = resultOver(array, fn(array), name);
    ending = 'done';
    return result;
  } finally {
    userLease.close(ending);
  }
}

export function* accessOnHostAsync(
  region: Region,
  mode: Mode,
  fn: ArrayCallback,
  options: AsyncWaitOptions | undefined,
): Steps<unknown> {
  checkFunction(fn, 'the callback');
  const wait = Wait.from(options, false);
  const { memo, storage } = region;
  const mayRepeat = mode === READ && recorder.current === undefined;
  const record = mayRepeat && memo && storage ? tryFastRead(storage, memo) : NO_RECORD;
  if (record !== NO_RECORD && memo && storage) {
    try {
      const array = memo.arrayFor(READ);
      return yield* resultOf(() => fn(array), [array], 'read', false);
    } finally {
      releaseFast(record, storage);
    }
  }
  const userLease = yield* new UserLease([region.hostClaim(mode)], HOST, false, false).openOrSnapshot(wait);
  return yield* within(userLease, MODE_NAMES[mode], (arrays) => {
    const array = openedArray(region, userLease, userLease.claims[0]);
    arrays.push(array);
    return fn(array);
  });
}
