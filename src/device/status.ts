// Starting a device ahead of its use, and learning that it has been lost.
import { checkFunction } from '../errors/checks.js';
import { UVecError } from '../errors/error.js';
import { native, newWatchKey, watchers } from '../native/calls.js';
import { type AsyncWaitOptions, runAsync, Wait } from '../wait/steps.js';
import { type Device, deviceName, deviceNumber, startDevice } from './devices.js';

// By the numbers that the addon gives.
const STATUSES = ['idle', 'ready', 'lost'] as const;

export type DeviceStatus = (typeof STATUSES)[number];

export interface DeviceLoss {
  device: Device;
  /** An `ERR_UVEC_DEVICE_LOST` that names the driver's error. */
  error: UVecError;
}

/** Starts a device off the event loop, so that no later call pays for that. */
export function init(device: Device, wait?: AsyncWaitOptions): Promise<void> {
  return runAsync(function* () {
    yield* startDevice(deviceNumber(device), Wait.from(wait, false));
  });
}

export function statusOf(device: number): DeviceStatus {
  return STATUSES[native.devices.deviceStatus(device)];
}

/** It starts nothing and never waits. A GPU that has not been started is `'idle'`, even if it does not exist. */
export function deviceStatus(device: Device): DeviceStatus {
  return statusOf(deviceNumber(device));
}

/**
 * Calls `listener` from this thread's event loop, once for each GPU that is lost from now on. It does not keep the
 * process alive. Returns a function that removes the listener.
 */
export function onDeviceLost(listener: (loss: DeviceLoss) => void): () => void {
  checkFunction(listener, 'the listener');
  const key = newWatchKey();
  watchers.set(key, () => {
    const loss = native.devices.nextLoss(key);
    if (loss) listener({ device: deviceName(loss.device), error: new UVecError('ERR_UVEC_DEVICE_LOST', loss.message) });
  });
  native.devices.listenForLosses(key);
  return () => {
    watchers.delete(key);
    native.devices.stopListeningForLosses(key);
  };
}
