// Private host copies of some ranges, all as they were at one moment.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { Claim, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, type Status } from '../native/calls.js';
import { Duplicate } from './duplicate.js';

export class ReadSnapshot {
  /** For reading the copies, once they have all been queued. */
  claims: Claim[] | undefined;
  readonly #sources: readonly Claim[];
  readonly #copies: Duplicate[];
  #hasRoom = true;

  constructor(sources: readonly Claim[]) {
    this.#sources = sources;
    this.#copies = sources.map(() => new Duplicate(true));
  }

  /** A step under a lease on the sources. Undefined if the host has no room for the copies. */
  capture(): Status | undefined {
    if (!this.#hasRoom) return undefined;
    try {
      for (const [index, source] of this.#sources.entries()) {
        const spec = { device: HOST, byteLength: source.bytes, capacity: source.bytes };
        const status = this.#copies[index].step(source, source.epoch, spec, (extent) => [[HOST, extent.source]]);
        if (status !== DONE) return status;
      }
    } catch (error) {
      if (!isError(error, 'OUT_OF_MEMORY')) throw error;
      this.#hasRoom = false;
      this.dispose();
      return undefined;
    }
    this.claims = this.#copies.map(
      ({ storage }, index) => new Claim(storage as Storage, 0, this.#sources[index].bytes, READ),
    );
    return DONE;
  }

  dispose(): void {
    for (const copy of this.#copies) copy.dispose();
  }
}
