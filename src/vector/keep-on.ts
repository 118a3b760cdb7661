// A keepOn copy of a vector on one device. A request queues the copy of what it wrote as its lease ends.

import { type Device, deviceName, deviceNumber } from '../device/devices.js';
import { claimEverything } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native } from '../native/calls.js';
import { contentsOf } from '../residency/extents.js';
import { makeWholeMirror } from '../residency/mirrors.js';
import { type Outcome, refresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { Region } from './region.js';

/** Undefined for null, which stands for no device. */
export function checkKeepOn(name: Device | null): number | undefined {
  return name === null ? undefined : deviceNumber(name, 'keepOn');
}

export function keptOn({ storage }: Region): Device | null {
  const device = storage ? native.residency.keptOn(storage.id) : null;
  return device === null ? null : deviceName(device);
}

function copyAll(storage: Storage, device: number, blocking: boolean): Outcome {
  let outcome: Outcome = native.devices.startDevice(device);
  if (outcome === DONE) outcome = makeWholeMirror(storage, device);
  if (outcome === DONE) outcome = refresh(contentsOf(storage), device, blocking, 'prefetch');
  return outcome === DONE ? native.residency.blockOnWrites(storage.id, device) : outcome;
}

/** It ends when the present contents have arrived. If it fails, the vector is kept where it was before. */
export function keepOn(storage: Storage, device: number | undefined, wait: Wait): Steps<void> {
  return runOperation([claimEverything(storage)], device, wait, () => {
    const outcome = device === undefined ? DONE : copyAll(storage, device, wait.blocking);
    if (outcome === DONE) native.residency.setKeptOn(storage.id, device);
    return outcome;
  });
}

/** A read-only holder may ask for a keepOn copy, but not take away the one that others rely on. */
export function setKeptOn(region: Region, name: Device | null, wait: Wait): Steps<void> {
  const [storage, device] = [region.held(), checkKeepOn(name)];
  const present = native.residency.keptOn(storage.id);
  if (present !== null && present !== device) region.checkWritable();
  return keepOn(storage, device, wait);
}
