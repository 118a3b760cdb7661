// The private vector in which a device checks and plans a batch of ranges: the verdict, then the plans and their list.
// Allocating and clearing one takes a GPU as long as copying 20 MB, so each thread keeps a clean one for each GPU.

import { FIRST_CUDA } from '../device/devices.js';
import { Claim, OVERWRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { beforeTrim } from '../memory/limits.js';
import { type Busy, isBusy } from '../native/calls.js';
import { tryAllocate } from '../residency/new-storage.js';

// As in native/kernels/ranges.h. Only a real GPU lists ranges.
export const VERDICT_BYTES = 16;
const HEADER_BYTES = 128;
const LIST_BYTES = 2 ** 20;

const spares = new Map<number, Workspace>();

beforeTrim.add((device) => {
  spares.get(device)?.storage.dispose();
  spares.delete(device);
});

export class Workspace {
  readonly device: number;
  readonly storage: Storage;
  readonly verdict: Claim;
  readonly plans: Claim;
  /** How many batches it has served. */
  uses = 0;

  private constructor(device: number, storage: Storage) {
    this.device = device;
    this.storage = storage;
    this.verdict = new Claim(storage, 0, VERDICT_BYTES, OVERWRITE);
    this.plans = new Claim(storage, HEADER_BYTES / 2, storage.byteLength, OVERWRITE);
  }

  static take(device: number): Workspace | Busy {
    const spare = spares.get(device);
    if (spare && spares.delete(device)) return spare;
    const bytes = HEADER_BYTES + (device >= FIRST_CUDA ? LIST_BYTES : 0);
    const storage = tryAllocate({ device, byteLength: bytes, capacity: bytes, uncounted: true });
    return isBusy(storage) ? storage : new Workspace(device, storage);
  }

  /** `clean` says that a batch has run in it and was not refused. */
  giveBack(clean: boolean): void {
    this.uses++;
    if (clean && this.device >= FIRST_CUDA && !spares.has(this.device)) spares.set(this.device, this);
    else this.storage.dispose();
  }
}
