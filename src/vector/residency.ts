// Asking where a vector is valid, and moving it there or away ahead of need.

import { checkExists, type Device, deviceName, deviceNumber, HOST } from '../device/devices.js';
import { fail, isError } from '../errors/error.js';
import { claimEverything, READ, toOperands, WRITE } from '../lease/claim.js';
import { DONE, isBusy, native, STALE, type Status } from '../native/calls.js';
import { evictMirror } from '../residency/eviction.js';
import { devicesIn, validMask } from '../residency/extents.js';
import type { Outcome } from '../residency/refresh.js';
import { refresh } from '../residency/refresh.js';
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

export function transfers(region: Region): Transfers {
  native.residency.transfers(region.live().id, tallies);
  return { toHost: { count: tallies[0], bytes: tallies[1] }, toDevice: { count: tallies[2], bytes: tallies[3] } };
}

function* bringTo(region: Region, name: Device, wait: Wait): Steps<void> {
  const device = deviceNumber(name);
  if (device !== HOST) wait.stream?.checkDevice(name);
  const claims = [region.claim(READ)];
  const probe = (): Status => native.operations.probe(device, toOperands(claims), 1);
  yield* runOperation(claims, device, wait, () => {
    const status = native.devices.startDevice(device);
    if (status !== DONE) return status;
    // Queued is enough here: the lease must not wait for the copies.
    if (probe() !== STALE) return DONE;
    const outcome = refresh(claims[0], device, false, 'prefetch');
    return outcome === DONE && probe() === STALE ? STALE : outcome;
  });
  try {
    const status = probe();
    if (!isBusy(status)) return;
    yield* awaitBlockers(status, wait);
    native.devices.startDevice(device); // these throw if a GPU was lost on the way
    probe();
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

/** A mirror is one piece of memory, so this takes the whole vector, even through a view. */
export function* evict(region: Region, name: Device, wait: Wait): Steps<void> {
  const device = deviceNumber(name);
  yield* checkExists(device, wait);
  const storage = region.held();
  const checkNotKept = (): void => {
    if (native.residency.keptOn(storage.id) === device)
      fail('ARGUMENT', `the vector is kept on ${name}. Call keepOn(null) first.`);
  };
  const refusal = "the host holds the only valid copy of some of the vector. Prefetch it to a GPU before evict('cpu').";
  checkNotKept();
  yield* runOperation([claimEverything(storage)], device, wait, (): Outcome => {
    checkNotKept();
    return evictMirror(storage, device, wait.blocking) ?? fail('ARGUMENT', refusal);
  });
}

export function clearPoison(region: Region, wait: Wait): Steps<void> {
  const claim = region.claim(WRITE);
  return runOperation([claim], undefined, wait, () => {
    native.residency.setPoisoned(claim.storage.id, claim.begin, claim.end, false);
    return DONE;
  });
}
