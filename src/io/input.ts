// Bytes that are read from front to back: a part of a file, or chunks as they arrive.
import { types } from 'node:util';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { SLICE_BYTES } from '../run/arrays.js';
import type { Checksum } from './checksum.js';
import type { FileCall } from './file-call.js';
import type { OpenFile } from './open-file.js';
import type { Destination, Transfers } from './transfers.js';

/** Any view or buffer, without a copy. */
export function asBytes(value: unknown): Buffer | undefined {
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  return types.isAnyArrayBuffer(value) ? Buffer.from(value) : undefined;
}

export abstract class Input {
  position = 0;
  /** Infinity until the end of chunks of unknown size has been seen. */
  size: number;
  /** If it is set, all that is read is added to it by the time the transfers have ended. */
  checksum: Checksum | undefined;

  constructor(size: number) {
    this.size = size;
  }

  /** The next bytes, or fewer at the end. It does not move on. Nobody may change them. */
  abstract peek(length: number): Buffer | Promise<Buffer>;
  /** Advances the position. Nothing is added to the checksum. */
  abstract skip(length: number): Promise<void> | undefined;
  /** The vector is whole once the transfers have ended. */
  abstract fill(destination: Destination, transfers: Transfers): Promise<void>;

  /** Reads the next bytes if that needs no wait, and nobody else can change them. They are not empty. */
  readHeld(_length: number): Buffer | undefined {
    return undefined;
  }

  /** Refuses it if it is known to lack the next `length` bytes. */
  checkHas(length: number, what: string): void {
    const needed = this.position + length;
    if (needed > this.size)
      fail('LENGTH', `it is truncated: it has ${this.size} bytes, but needs ${needed} for ${what}.`);
  }

  async read(length: number, what: string): Promise<Buffer> {
    this.checkHas(length, what);
    const bytes = await this.peek(length);
    this.checkHas(length, what);
    this.checksum?.add(bytes);
    await this.skip(length);
    return bytes;
  }

  async checkEnded(): Promise<void> {
    if ((await this.peek(1)).length > 0)
      fail('LENGTH', `it goes on after the ${this.position} bytes that its header claims.`);
  }
}

const SWAPS: Record<number, 'swap16' | 'swap32' | 'swap64'> = { 2: 'swap16', 4: 'swap32', 8: 'swap64' };
/** Fewer bytes are copied sooner than they could be handed to another thread. */
const LEAST_JOB_BYTES = 2 ** 15;

export class FileInput extends Input {
  readonly #file: OpenFile;
  readonly #begin: number;

  constructor(file: OpenFile, begin: number, size: number) {
    super(size);
    this.#file = file;
    this.#begin = begin;
  }

  peek(length: number): Buffer | Promise<Buffer> {
    return this.#file.read(this.#begin + this.position, Math.min(length, this.size - this.position));
  }

  override readHeld(length: number): Buffer | undefined {
    const isHeld = length > 0 && length <= SLICE_BYTES && this.#file.holds(this.#begin + this.position, length);
    if (!isHeld || this.position + length > this.size) return undefined;
    const bytes = this.peek(length) as Buffer;
    this.checksum?.add(bytes);
    this.skip(length);
    return bytes;
  }

  skip(length: number): undefined {
    this.position += length;
  }

  async fill(destination: Destination, transfers: Transfers): Promise<void> {
    const [{ storage, swapBytes }, position] = [destination, this.#begin + this.position];
    const { byteLength } = storage;
    if (byteLength >= LEAST_JOB_BYTES && (byteLength > SLICE_BYTES || !this.#file.holds(position, byteLength))) {
      await transfers.read(this.#file.descriptor, position, destination, this.checksum);
      this.skip(byteLength);
    } else if (byteLength > 0) {
      const bytes = await this.read(byteLength, 'its elements');
      await transfers.copy(swapBytes > 1 ? Buffer.from(bytes)[SWAPS[swapBytes]]() : bytes, byteLength, destination, 0);
    }
  }
}

const MOST_COPIED_BYTES = 2 ** 12;
const NO_BYTES: Buffer = Buffer.alloc(0);
/** Shorter chunks are joined, since each copy to a GPU has a fixed cost. */
const LEAST_COPY_BYTES = 2 ** 18;

export class ChunkInput extends Input {
  readonly #chunks: AsyncIterator<unknown> | Iterator<unknown>;
  readonly #call: FileCall;
  /** What has arrived and has not been consumed: a copy that `peek` has made, and then the rest of the last chunk. */
  #peeked = NO_BYTES;
  #rest = NO_BYTES;

  constructor(chunks: AsyncIterator<unknown> | Iterator<unknown>, size: number, call: FileCall) {
    super(size);
    this.#chunks = chunks;
    this.#call = call;
  }

  async peek(length: number): Promise<Buffer> {
    if (this.#peeked.length < length) {
      const joined = Buffer.allocUnsafe(length);
      let got = this.#peeked.copy(joined);
      while (got < length && (await this.#receive())) {
        const copied = this.#rest.copy(joined, got);
        this.#rest = this.#rest.subarray(copied);
        got += copied;
      }
      this.#peeked = joined.subarray(0, got);
      if (got < length) this.size = this.position + got;
    }
    return this.#peeked.subarray(0, length);
  }

  async skip(length: number): Promise<void> {
    for (let left = length; left > 0; ) left -= (await this.#take(left)).length;
  }

  /** The user's own bytes may change or go, so this copies them. That pays only for a few. */
  override readHeld(length: number): Buffer | undefined {
    if (length === 0 || length > MOST_COPIED_BYTES || this.#peeked.length > 0 || this.#rest.length < length)
      return undefined;
    const bytes = Buffer.from(this.#rest.subarray(0, length));
    this.#rest = this.#rest.subarray(length);
    this.position += length;
    this.checksum?.add(bytes);
    return bytes;
  }

  /** The next bytes that have arrived, or none at the end. The source may reuse their memory after the next call. */
  async next(most: number): Promise<Buffer> {
    let bytes = this.#peeked.subarray(0, most);
    this.#peeked = this.#peeked.subarray(most);
    if (bytes.length === 0 && (await this.#receive()))
      [bytes, this.#rest] = [this.#rest.subarray(0, most), this.#rest.subarray(most)];
    this.position += bytes.length;
    return bytes;
  }

  async fill(destination: Destination, transfers: Transfers): Promise<void> {
    const { storage, swapBytes } = destination;
    let joined: Buffer | undefined;
    for (let at = 0, length = 0; at < storage.byteLength; at += length) {
      length = Math.min(SLICE_BYTES, storage.byteLength - at);
      let slice = await this.#take(length);
      if (slice.length >= LEAST_COPY_BYTES && swapBytes === 1) length = slice.length;
      if (slice.length < length || swapBytes > 1) {
        joined ??= Buffer.allocUnsafe(length);
        for (let got = slice.copy(joined); got < length; ) got += (await this.#take(length - got)).copy(joined, got);
        slice = joined.subarray(0, length);
      }
      this.checksum?.add(slice);
      if (swapBytes > 1) slice[SWAPS[swapBytes]]();
      await transfers.copy(slice, length, destination, at);
    }
  }

  async #take(most: number): Promise<Buffer> {
    const bytes = await this.next(most);
    if (bytes.length > 0) return bytes;
    return fail('LENGTH', `it is truncated: it ends after ${this.position} bytes, before all that its header claims.`);
  }

  /** Receives chunks until `#rest` has bytes. Returns false at the end of the input. */
  async #receive(): Promise<boolean> {
    while (this.#rest.length === 0) {
      await this.#call.letLoopTurn();
      const { done, value } = await this.#call.abortable(Promise.resolve(this.#chunks.next()));
      if (done) return false;
      this.#rest =
        asBytes(value) ??
        fail('ARGUMENT', `its chunks must be bytes, not ${show(value)}. Give the stream no encoding.`);
    }
    return true;
  }
}
