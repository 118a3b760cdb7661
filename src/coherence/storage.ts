// A thread's reference to a vector. All views made from one object share it.
import { native, results } from '../device/native.js';
import { fail } from '../errors/error.js';
import { BYTE_LENGTH, doubles, HOST_VERSION, headerAt, MAX_VECTORS, SLOT_SHIFT, STATE, words } from './board.js';
import { ring } from './sleep.js';

export interface HostMirror {
  readonly version: number;
  readonly buffer: SharedArrayBuffer;
  readonly byteOffset: number;
}

export class Storage {
  readonly id: number;
  /** Keeps the vector alive, here and in every handle. */
  readonly anchor: SharedArrayBuffer;
  readonly header: number;
  /** Its records' key, without flags. */
  readonly key: number;
  /** The header's STATE until the vector is disposed. The slot may serve another after that. */
  readonly state: number;
  #host: HostMirror | undefined;

  constructor(id: number, anchor: SharedArrayBuffer) {
    const slot = id % MAX_VECTORS;
    this.id = id;
    this.anchor = anchor;
    this.header = headerAt(slot);
    this.key = slot << SLOT_SHIFT;
    this.state = ((id - slot) / MAX_VECTORS) << 1;
  }

  get disposed(): boolean {
    return Atomics.load(words, this.header + STATE) !== this.state;
  }

  /** Meaningless once it is disposed, so check that afterwards. */
  get byteLength(): number {
    return doubles[(this.header + BYTE_LENGTH) >> 1];
  }

  checkAlive(): void {
    if (this.disposed) fail('DISPOSED', 'the vector has been disposed by its owner.');
  }

  /** Under a lease on a range that is valid on the host. */
  hostMirror(): HostMirror {
    const version = words[this.header + HOST_VERSION];
    if (this.#host?.version !== version) {
      this.#host = { version, buffer: native.hostBuffer(this.id, results), byteOffset: results[0] };
    }
    return this.#host;
  }

  /** For all threads. The memory goes when the last running lease and queued work have ended. */
  dispose(): void {
    native.dispose(this.id);
    this.#host = undefined;
    ring(this.header);
  }
}
