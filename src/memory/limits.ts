// Bounding and returning the memory that the process's vectors take.
import type { Device } from '../device/devices.js';
import { checkBoolean, checkInteger } from '../errors/checks.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { existingDevice } from './stats.js';

/** The largest size of one vector or arena. */
export const MAX_BYTES: number = 2 ** 46;

/** How the layers above let go of what they keep on a device for this thread. */
export const beforeTrim = new Set<(device: number) => void>();

export interface MemoryLimitOptions {
  /** Evict the least recently used mirrors that have no lease to make room. False by default. */
  spill?: boolean;
  /** Collect this thread's garbage before an allocation is refused. True by default. */
  collect?: boolean;
}

const OPTIONS = optionNames('spill', 'collect');

/** Bounds `usedBytes` on a device from now on. `Infinity` lifts the limit. */
export function setMemoryLimit(device: Device, bytes: number, options?: MemoryLimitOptions): void {
  const { spill = false, collect = true } = checkOptions(options, OPTIONS);
  const limit = bytes === Infinity ? Number.MAX_SAFE_INTEGER : checkInteger(bytes, 'the limit', 0);
  native.memory.setLimit(existingDevice(device), limit, checkBoolean(spill, 'spill'), checkBoolean(collect, 'collect'));
}

/** Gives cached memory back to the system. */
export function trim(device: Device): void {
  const number = existingDevice(device);
  for (const release of beforeTrim) release(number);
  native.memory.trim(number);
}
