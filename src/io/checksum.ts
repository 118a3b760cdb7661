// The CRC-32 of a run of bytes, of which some pass through JavaScript and others through the addon's threads.
import { native } from '../native/calls.js';

export class Checksum {
  value = 0;

  add(bytes: Uint8Array): void {
    this.value = native.files.extendCrc(this.value, bytes);
  }

  /** Adds the next `length` bytes by their own CRC. */
  join(crc: number, length: number): void {
    this.value = native.files.joinCrcs(this.value, crc, length);
  }
}
