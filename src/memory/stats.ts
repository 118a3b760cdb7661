// How much memory the process's vectors take.
import { checkExists, type Device, deviceNumber, FIRST_CUDA } from '../device/devices.js';
import { native } from '../native/calls.js';
import { run, Wait } from '../wait/steps.js';

const figures = new Float64Array(5);

export interface MemoryStats {
  /** Held by mirrors. */
  usedBytes: number;
  /** Taken from the system or the driver, caches included. */
  reservedBytes: number;
  /** The most that `usedBytes` has been. */
  peakBytes: number;
  /** Host memory that is registered with a driver. 0 on a GPU. */
  pinnedBytes: number;
  mirrors: number;
}

/** Like `deviceNumber`, but refuses a GPU that is not there. It starts none, and accepts a lost one. It may block. */
export function existingDevice(name: Device): number {
  const device = deviceNumber(name);
  if (device >= FIRST_CUDA) run(checkExists(device, Wait.BLOCKING));
  return device;
}

/** Returns the figures of all threads together. */
export function memoryStats(device: Device): MemoryStats {
  native.memory.memoryStats(existingDevice(device), figures);
  const [usedBytes, reservedBytes, peakBytes, pinnedBytes, mirrors] = figures;
  return { usedBytes, reservedBytes, peakBytes, pinnedBytes, mirrors };
}
