// A few bytes that a built-in kernel reads or updates, in a private vector that statistics and limits leave out.
import { Claim, type Mode } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { tryAllocate } from '../residency/new-storage.js';
import type { Wait } from '../wait/steps.js';

export class SmallBuffer {
  readonly #contents: Uint8Array;
  #storage: Storage | undefined;
  #uploadedTo: number | undefined;

  constructor(contents: Uint8Array) {
    this.#contents = contents;
  }

  /** A part of a step. Once it is DONE, the contents are on the device, or queued for it. */
  upload(device: number, wait: Wait): Status {
    if (this.#uploadedTo === device) return DONE;
    const bytes = this.#contents.length;
    const storage = this.#storage ?? tryAllocate({ device, byteLength: bytes, capacity: bytes, uncounted: true });
    if (isBusy(storage)) return storage;
    this.#storage = storage;
    const status = native.operations.copyIn(storage.id, 0, device, this.#contents, 0, bytes, wait.copyLimitMs());
    if (status === DONE) this.#uploadedTo = device;
    return status;
  }

  /** After `upload`. */
  claim(mode: Mode, bytes = this.#contents.length): Claim {
    return new Claim(this.#storage as Storage, 0, bytes, mode);
  }

  dispose(): void {
    this.#storage?.dispose();
  }
}
