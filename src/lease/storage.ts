// A thread's reference to a vector: where its header is, and what keeps it alive. The views of one object share it.
//
// An anchor is a one-byte SharedArrayBuffer that every object and handle of a vector holds. When V8 has collected the
// last reference in any thread, the addon frees the vector.

import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import {
  BYTE_LENGTH,
  doubles,
  HOST_VERSION,
  headerAt,
  MAX_VECTORS,
  SLOT_SHIFT,
  STATE,
  WAIT_WORD,
  words,
} from './control-block.js';
import { notifyWaiters } from './wait-words.js';

const hostOffset = new Float64Array(1);

export interface HostMirror {
  readonly version: number;
  readonly buffer: SharedArrayBuffer;
  readonly byteOffset: number;
}

/** A Storage with this anchor does not keep its vector alive. */
export const NO_ANCHOR = new SharedArrayBuffer(0);

// Making an anchor costs as much as the rest of a vector. One that no handle has carried is used again.
export const spareAnchors: { anchor: SharedArrayBuffer; number: number }[] = [];
const MOST_SPARES = 64;
const SHARED = -1;

export class Storage {
  readonly header: number;
  /** Its records' key, without flags. */
  readonly key: number;
  /** The header's STATE until the vector is disposed. The slot may serve another after that. */
  readonly state: number;
  #host: HostMirror | undefined;
  #anchor: SharedArrayBuffer;
  #anchorNumber: number;

  constructor(id: number, anchor: SharedArrayBuffer, anchorNumber = SHARED) {
    const slot = (id % MAX_VECTORS) | 0;
    this.#anchor = anchor;
    this.#anchorNumber = anchorNumber;
    this.header = headerAt(slot);
    this.key = slot << SLOT_SHIFT;
    this.state = ((id - slot) / MAX_VECTORS) << 1;
  }

  get id(): number {
    return (this.state >>> 1) * MAX_VECTORS + (this.key >> SLOT_SHIFT);
  }

  /** What keeps the vector alive, here and in every handle. */
  shareAnchor(): SharedArrayBuffer {
    this.#anchorNumber = SHARED;
    return this.#anchor;
  }

  get disposed(): boolean {
    return Atomics.load(words, this.header + STATE) !== this.state;
  }

  /** The length is meaningless once the vector is disposed, so check that afterwards. */
  get byteLength(): number {
    return doubles[(this.header + BYTE_LENGTH) >> 1];
  }

  checkAlive(): void {
    if (words[this.header + STATE] !== this.state) fail('DISPOSED', 'the vector has been disposed by its owner.');
  }

  /** The caller must hold a lease on a range that is valid on the host. */
  hostMirror(): HostMirror {
    const version = words[this.header + HOST_VERSION];
    if (this.#host?.version !== version) {
      this.#host = { version, buffer: native.residency.hostBuffer(this.id, hostOffset), byteOffset: hostOffset[0] };
    }
    return this.#host;
  }

  /** Disposes the vector for all threads. The memory goes when the last running lease and queued work have ended. */
  dispose(): void {
    native.storage.dispose(this.id);
    this.#host = undefined;
    notifyWaiters(this.header + WAIT_WORD);
    if (this.#anchorNumber === SHARED || spareAnchors.length === MOST_SPARES) return;
    spareAnchors.push({ anchor: this.#anchor, number: this.#anchorNumber });
    this.#anchor = NO_ANCHOR;
    this.#anchorNumber = SHARED;
  }
}
