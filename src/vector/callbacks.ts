// Running a user's function under a lease.
import { isAsyncFunction } from 'node:util/types';
import { HOST } from '../device/devices.js';
import { checkFunction } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { type Claim, MODE_NAMES, type Mode, NO_RECORD, READ, WRITE } from '../lease/claim.js';
import { EPOCH, ERA, HOST_VERSION, words } from '../lease/control-block.js';
import { tryFastRead, tryFastWrite } from '../lease/fast-paths.js';
import { dropRecord } from '../lease/records.js';
import { CHECKING } from '../residency/guard-copies.js';
import { UserLease } from '../run/user-lease.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { unaudited } from '../wait/blocking-audit.js';
import { type AsyncWaitOptions, run, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { warnOfLeasedResult } from './leased-result.js';
import type { Region } from './region.js';

type ArrayCallback = (array: HostArray<DType>) => unknown;

function refusePromise(name: string): never {
  return fail('ARGUMENT', `the function returns a promise, which would outlast the lease. Use ${name}Async().`);
}

function isPromiseLike(result: unknown): result is PromiseLike<unknown> {
  return typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
}

function checkResult<R>(result: R, name: string): R {
  if (isPromiseLike(result)) refusePromise(name);
  return result;
}

/** A plain result is not awaited: a lease kept for that moment would stand in the way of the next blocking call. */
function* awaitIfPromise(result: unknown): Steps<unknown> {
  return isPromiseLike(result) ? yield result : result;
}

/** Refuses an async function in a blocking call before the lease is taken, when nothing has been changed yet. */
export function checkCallback(fn: unknown, name: string, blocking: boolean): void {
  checkFunction(fn, 'the callback');
  // Plain functions have no toStringTag, which spares them the slower native test.
  if (blocking && (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] && isAsyncFunction(fn))
    refusePromise(name);
}

/** Makes a call under an opened lease, and closes that when the call, or in the async form its promise, has ended. */
export function* within<R>(userLease: UserLease, name: string, call: () => R): Steps<Awaited<R>> {
  let ending: 'done' | 'failed' = 'failed';
  try {
    const result = userLease.blocking ? checkResult(call(), name) : yield* awaitIfPromise(unaudited(call));
    if (CHECKING) warnOfLeasedResult(result, userLease, name);
    ending = 'done';
    return result as Awaited<R>;
  } finally {
    userLease.close(ending);
  }
}

/**
 * Gives the array for a granted claim, and caches the lease for the fast paths. A read that went ahead of a waiting
 * writer is not cached, or its repeats would starve that writer.
 */
function openedArray(region: Region, userLease: UserLease, claim: Claim): HostArray<DType> {
  const { epoch, begin, end, storage, mode } = claim;
  const array = region.hostArray(claim);
  const { memo } = region;
  if (!memo || CHECKING || storage !== region.storage) return array;
  if (mode === READ && !userLease.overtook) {
    const era = words[storage.header + ERA];
    if (words[storage.header + EPOCH] === epoch) memo.lastRead = { epoch, era, begin, end };
  } else if (mode === WRITE && begin < end) {
    // An append may have come since the grant, and the cached write of a whole vector must not outlast that.
    const byteLength = region.whole ? end : storage.byteLength;
    memo.lastWrite = { claim, byteLength, hostVersion: words[storage.header + HOST_VERSION] };
  }
  return array;
}

/**
 * Tries the fast paths first. Their lease is taken and ended in this one frame, so that a stack overflow cannot leave
 * it held.
 */
function callAgain(
  region: Region,
  mode: typeof READ | typeof WRITE,
  fn: ArrayCallback,
  options: WaitOptions | undefined,
): unknown {
  const { memo, storage } = region;
  let record = NO_RECORD;
  if (memo !== undefined && storage !== undefined) {
    if (options !== undefined) Wait.from(options, true);
    if (mode === READ && memo.lastRead !== undefined) record = tryFastRead(storage, memo.lastRead);
    if (mode === WRITE && memo.lastWrite !== undefined) record = tryFastWrite(memo.lastWrite);
  }
  if (record === NO_RECORD || !memo || !storage) return accessOnHost(region, mode, fn, options);
  try {
    return checkResult(fn(memo.array), MODE_NAMES[mode]);
  } finally {
    try {
      dropRecord(record, storage);
    } catch {
      words[record] = 0; // the stack has overflowed, and this needs none
    }
  }
}

export function readOnHost(region: Region, fn: ArrayCallback, options: WaitOptions | undefined): unknown {
  checkFunction(fn, 'the callback');
  return callAgain(region, READ, fn, options);
}

export function writeOnHost(region: Region, fn: ArrayCallback, options: WaitOptions | undefined): unknown {
  checkCallback(fn, 'write', true);
  return callAgain(region, WRITE, fn, options);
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
    const result = checkResult(fn(openedArray(region, userLease, claim)), name);
    if (CHECKING) warnOfLeasedResult(result, userLease, name);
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
  const record = mode === READ && memo?.lastRead && storage ? tryFastRead(storage, memo.lastRead) : NO_RECORD;
  if (record !== NO_RECORD && memo && storage) {
    try {
      return yield* awaitIfPromise(unaudited(() => fn(memo.array)));
    } finally {
      dropRecord(record, storage);
    }
  }
  const userLease = yield* new UserLease([region.hostClaim(mode)], HOST, false, false).openOrSnapshot(wait);
  return yield* within(userLease, MODE_NAMES[mode], () => fn(openedArray(region, userLease, userLease.claims[0])));
}
