// Running a user's function under a lease.
import { isAsyncFunction } from 'node:util/types';
import { EPOCH, ERA, HOST_VERSION, words } from '../coherence/board.js';
import { type Claim, MODE_NAMES, type Mode, NO_RECORD, READ, WRITE } from '../coherence/claim.js';
import { Opening } from '../coherence/opening.js';
import { dropRecord } from '../coherence/records.js';
import { CHECKING } from '../coherence/seals.js';
import { readAgain, writeAgain } from '../coherence/shortcuts.js';
import { unaudited } from '../device/blocking-audit.js';
import { HOST } from '../device/devices.js';
import { type AsyncWaitOptions, run, type Steps, Wait, type WaitOptions } from '../device/steps.js';
import { checkFunction } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { DType, HostArray } from '../types/dtypes.js';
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
function* settled(result: unknown): Steps<unknown> {
  return isPromiseLike(result) ? yield result : result;
}

/** Refuses what can be told beforehand, so that nothing has been changed. */
export function checkCallback(fn: unknown, name: string, blocking: boolean): void {
  checkFunction(fn, 'the callback');
  // The first test is cheap, and only the second is sure.
  if (blocking && (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] && isAsyncFunction(fn))
    refusePromise(name);
}

/** Makes a call under an opened lease, and closes that when the call, or in the async form its promise, has ended. */
export function* within<R>(opening: Opening, name: string, call: () => R): Steps<Awaited<R>> {
  let ending: 'done' | 'failed' = 'failed';
  try {
    const result = opening.blocking ? checkResult(call(), name) : yield* settled(unaudited(call));
    if (CHECKING) warnOfLeasedResult(result, opening, name);
    ending = 'done';
    return result as Awaited<R>;
  } finally {
    opening.close(ending);
  }
}

/** The array for an opened claim. It leaves a pass behind, but a read does not if a writer was waiting. */
function openedArray(region: Region, opening: Opening, claim: Claim): HostArray<DType> {
  const { epoch, begin, end, storage, mode } = claim;
  const array = region.hostArray(claim);
  const { memo } = region;
  if (!memo || CHECKING || storage !== region.storage) return array;
  if (mode === READ && !opening.overtook) {
    const era = words[storage.header + ERA];
    if (words[storage.header + EPOCH] === epoch) memo.pass = { epoch, era, begin, end };
  } else if (mode === WRITE && begin < end) {
    // An append may have come since the grant, and the pass of a whole vector must not outlast that.
    const byteLength = region.whole ? end : storage.byteLength;
    memo.writePass = { claim, byteLength, hostVersion: words[storage.header + HOST_VERSION] };
  }
  return array;
}

/** The lease is taken and ended in one frame, so that a full stack cannot come between. */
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
    if (mode === READ && memo.pass !== undefined) record = readAgain(storage, memo.pass);
    if (mode === WRITE && memo.writePass !== undefined) record = writeAgain(memo.writePass);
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
  const opening = new Opening([claim], HOST, false, true);
  if (!opening.tryOpen()) run(opening.open(wait));
  // As `within`, without the cost of a generator.
  let ending: 'done' | 'failed' = 'failed';
  try {
    const result = checkResult(fn(openedArray(region, opening, claim)), name);
    if (CHECKING) warnOfLeasedResult(result, opening, name);
    ending = 'done';
    return result;
  } finally {
    opening.close(ending);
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
  const record = mode === READ && memo?.pass && storage ? readAgain(storage, memo.pass) : NO_RECORD;
  if (record !== NO_RECORD && memo && storage) {
    try {
      return yield* settled(unaudited(() => fn(memo.array)));
    } finally {
      dropRecord(record, storage);
    }
  }
  const opening = yield* new Opening([region.hostClaim(mode)], HOST, false, false).openOrSnapshot(wait);
  return yield* within(opening, MODE_NAMES[mode], () => fn(openedArray(region, opening, opening.claims[0])));
}
