// Asking where a vector is valid, and moving it there or away ahead of need.

import { checkExists, type Device, deviceName, deviceNumber, HOST } from '../device/devices.js';
import { fail, isError } from '../errors/error.js';
import { Claim, claimEverything, READ, WRITE } from '../lease/claim.js';
import { DONE, isBusy, native, STALE } from '../native/calls.js';
import { type Eviction, evictMirror, evictPieces } from '../residency/eviction.js';
import { busiestGpu, devicesIn, validMask } from '../residency/extents.js';
import { type Outcome, probe, refresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { awaitBlockers } from '../wait/blockers.js';
import { type AsyncWaitOptions, runAsync, type Steps, Wait } from '../wait/steps.js';
import type { Region } from './region.js';

const tallies = new Float64Array(4);

export interface Tally {
  count: number;
  bytes: number;
}

export interface Transfers {
  toHost: Tally;
  toDevice: Tally;
}

export function validOn(region: Region): Device[] {
  return devicesIn(validMask(region.range())).map(deviceName);
}

export function deviceOf(region: Region): Device {
  return deviceName(busiestGpu([region.range()]) ?? HOST);
}

export function transfers(region: Region): Transfers {
  native.residency.transfers(region.live().id, tallies);
  return { toHost: { count: tallies[0], bytes: tallies[1] }, toDevice: { count: tallies[2], bytes: tallies[3] } };
}

function* bringTo(region: Region, name: Device, wait: Wait): Steps<void> {
  const device = deviceNumber(name);
  if (device !== HOST) wait.stream?.checkDevice(name);
  const claims = [region.claim(READ)];
  yield* runOperation(claims, device, wait, () => {
    const status = native.devices.startDevice(device);
    if (status !== DONE) return status;
    // Queued is enough here: the lease must not wait for the copies.
    if (probe(claims, device) !== STALE) return DONE;
    const outcome = refresh(claims[0], device, false, 'prefetch');
    return outcome === DONE && probe(claims, device) === STALE ? STALE : outcome;
  });
  try {
    const status = probe(claims, device);
    if (!isBusy(status)) return;
    yield* awaitBlockers(status, wait);
    native.devices.startDevice(device); // these throw if a GPU was lost on the way
    probe(claims, device);
  } catch (error) {
    // The lease is over, so other threads may have done anything to the vector since.
    if (!isError(error, 'RANGE') && !isError(error, 'DISPOSED') && !isError(error, 'POISONED')) throw error;
  }
}

export function prefetch(region: Region, device: Device, wait: AsyncWaitOptions | undefined): Promise<void> {
  const promise = runAsync(() => bringTo(region, device, Wait.from(wait, false)));
  promise.catch(() => {}); // it may be left unawaited, and the access that needs the data meets the same error
  return promise;
}

function* evictUnder(claim: Claim, name: Device, wait: Wait, step: (device: number) => Eviction): Steps<void> {
  const device = deviceNumber(name);
  yield* checkExists(device, wait);
  const checkNotKept = (): void => {
    if (native.residency.keptOn(claim.storage.id) === device)
      fail('ARGUMENT', `the vector is kept on ${name}. Call keepOn(null) first.`);
  };
  const refusal =
    'the host holds the only valid copy of some of the vector. Prefetch that to a GPU before evicting it.';
  checkNotKept();
  yield* runOperation([claim], device, wait, (): Outcome => {
    checkNotKept();
    return step(device) ?? fail('ARGUMENT', refusal);
  });
}

/** It takes the whole vector, even through a view. */
export function evict(region: Region, name: Device, wait: Wait): Steps<void> {
  const storage = region.held();
  return evictUnder(claimEverything(storage), name, wait, (device) => evictMirror(storage, device, wait.blocking));
}

/** A mirror that is not paged counts as one piece. */
export function evictRange(region: Region, name: Device, wait: Wait): Steps<void> {
  const { storage, begin, end } = region.range();
  // The last piece reaches past the length, where an append may write.
  const reachesEnd = end === storage.byteLength;
  return evictUnder(new Claim(storage, begin, reachesEnd ? Infinity : end, WRITE), name, wait, (device) => {
    const last = region.range().end;
    const isLast = reachesEnd && last === storage.byteLength;
    if (begin === 0 && isLast) return evictMirror(storage, device, wait.blocking);
    const piece = native.residency.pieceBytes(storage.id, device);
    const pieces = {
      storage,
      begin: Math.ceil(begin / piece) * piece,
      end: Math[isLast ? 'ceil' : 'floor'](last / piece) * piece,
    };
    return piece > 0 && pieces.begin < pieces.end ? evictPieces(pieces, device, wait.blocking) : DONE;
  });
}

export function clearPoison(region: Region, wait: Wait): Steps<void> {
  const claim = region.claim(WRITE);
  return runOperation([claim], undefined, wait, () =>
    native.residency.clearPoison(claim.storage.id, claim.begin, claim.end),
  );
}
