// What one operation tries before it lets an error through. A step that throws has changed nothing.

import { now } from '../device/clock.js';
import { DEVICE_COUNT } from '../device/devices.js';
import { crowdedDevices, DONE, native, STALE } from '../device/native.js';
import { isError } from '../errors/error.js';
import type { Outcome } from './acquire.js';
import { spill } from './eviction.js';

/** How long other threads' leases may keep every mirror from being spilled. */
const PATIENCE_MS = 250;

export class Recovery {
  #replanned = false;
  #collected = false;
  #busySince: number | undefined;

  /** What to wait for before the step is called again. Throws `error` if that is of no use. */
  from(error: unknown, blocking: boolean): Outcome {
    if (isError(error, 'DEVICE_LOST') && !this.#replanned) {
      this.#replanned = true; // a GPU that has just been found lost is left out of the next plan
      return STALE;
    }
    const device = crowdedDevices.get(error as object);
    if (device === undefined) throw error;

    const spilled = device < DEVICE_COUNT ? spill(device, blocking) : 'none';
    if (typeof spilled !== 'string') {
      this.#busySince = undefined;
      return spilled === DONE ? STALE : spilled;
    }
    if (spilled === 'busy') {
      this.#busySince ??= now();
      if (now() - this.#busySince < PATIENCE_MS) return native.blockBriefly();
    }
    if (this.#collected) throw error;
    this.#collected = true;
    native.freeAbandoned();
    return STALE;
  }
}
