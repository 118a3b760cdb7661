// The transfers of one call that are under way: the addon's jobs between a file and a piece of a range, and copies of bytes.

import type { FileHandle } from 'node:fs/promises';
import { HOST } from '../device/devices.js';
import { fail, isError } from '../errors/error.js';
import { Claim, OVERWRITE, READ, toOperands } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { isBusy, native, newWatchKey } from '../native/calls.js';
import { type ByteRange, extentsOf } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { awaitQueuedWrites, copyFromArray, SLICE_BYTES } from '../run/arrays.js';
import { runOperation, runWithoutLease } from '../run/operation.js';
import { roundUp } from '../types/counting.js';
import { awaitBlockers } from '../wait/blockers.js';
import { runAsync, type Steps } from '../wait/steps.js';
import type { Checksum } from './checksum.js';
import type { FileCall } from './file-call.js';
import { systemError } from './files.js';

/** A range is shared among eight jobs, within these sizes. They are multiples of every element's size. */
const [LEAST_PIECE_BYTES, MOST_PIECE_BYTES] = [2 ** 20, 2 ** 23];
const pieceBytesFor = (bytes: number): number => Math.min(roundUp(bytes / 8, LEAST_PIECE_BYTES), MOST_PIECE_BYTES);
/** These bound the staging memory of the copies that are on their way to a GPU. */
const [MOST_UPLOADS, MOST_UPLOAD_BYTES] = [64, 8 * SLICE_BYTES];
/** Twice the addon's threads for files, so that these have work while the event loop is busy. */
const MOST_JOBS = 24;

interface Job {
  readonly key: number;
  readonly syscall: 'read' | 'write';
  readonly bytes: number;
  readonly checksum: Checksum | undefined;
  readonly onEnd: (() => void)[];
}

/** A new vector, all of which is to be filled. */
export interface Destination {
  readonly storage: Storage;
  readonly device: number;
  /** The size of big-endian elements, and otherwise 1. */
  readonly swapBytes: number;
  /** It is called in the order of the file. */
  onFilled(bytes: number): void;
}

const crcAndErrno = new Float64Array(2);

export class Transfers {
  readonly #call: FileCall;
  /** The oldest first. */
  readonly #jobs: Job[] = [];
  readonly #uploads: { range: ByteRange; device: number }[] = [];
  #uploadBytes = 0;

  constructor(call: FileCall) {
    this.#call = call;
  }

  /** Like `write`, it resolves when the last piece has been queued. */
  async read(descriptor: number, position: number, destination: Destination, checksum?: Checksum): Promise<void> {
    const { storage, device, swapBytes, onFilled } = destination;
    const pieceBytes = pieceBytesFor(storage.byteLength);
    for (let at = 0, end = storage.byteLength; at < end; at += pieceBytes) {
      const [key, piece] = [await this.#nextKey(), new Claim(storage, at, Math.min(at + pieceBytes, end), OVERWRITE)];
      const start = () =>
        native.files.start(key, device, toOperands([piece]), descriptor, position + at, swapBytes, !!checksum);
      await this.#call.run((wait) => runOperation([piece], device, wait, start));
      this.#jobs.push({ key, syscall: 'read', bytes: piece.bytes, checksum, onEnd: [() => onFilled(piece.bytes)] });
    }
  }

  /** Fills the destination from `at` with at most a slice, which is not needed any more when this resolves. */
  async copy(bytes: Buffer, length: number, destination: Destination, at: number): Promise<void> {
    const { storage, device } = destination;
    const range = new Claim(storage, at, at + length, OVERWRITE);
    // Fewer bytes would leave the rest of the range as the memory was.
    const checkWhole = (): void => {
      if (bytes.length < length)
        fail('LENGTH', 'its buffer was transferred or shrunk during the load. Await the load before you do that.');
    };
    await this.#call.run((wait) => copyFromArray(range, bytes, device, wait, checkWhole));
    await this.noteCopy(destination, at, length);
  }

  /** For a copy that has been queued. It may wait for earlier ones. */
  noteCopy({ storage, device, onFilled }: Destination, at: number, length: number): Promise<void> | undefined {
    onFilled(length);
    if (device === HOST) return undefined;
    this.#uploads.push({ range: { storage, begin: at, end: at + length }, device });
    this.#uploadBytes += length;
    return this.#limitUploads();
  }

  /**
   * Nobody may write the range until this has resolved. After that, writers wait for the jobs. Without a file the range is
   * only added to the checksum.
   */
  async write(file: FileHandle | undefined, position: number, range: ByteRange, checksum?: Checksum): Promise<void> {
    for (const { begin, end, source } of extentsOf(range)) {
      for (let at = begin; at < end; at += MOST_PIECE_BYTES) {
        const key = await this.#nextKey();
        const piece = [new Claim(range.storage, at, Math.min(at + MOST_PIECE_BYTES, end), READ)];
        const start = () =>
          native.files.start(key, source, toOperands(piece), file?.fd, position + at - range.begin, 1, !!checksum);
        await this.#call.run((wait) => runWithoutLease(wait, () => whenFresh(piece, source, false, start)));
        this.#jobs.push({ key, syscall: 'write', bytes: piece[0].bytes, checksum, onEnd: [] });
      }
    }
  }

  /** Calls `check` when all that has been queued has ended. What it throws comes from a later call. */
  afterwards(check: () => void): void {
    const last = this.#jobs.at(-1);
    if (last) last.onEnd.push(check);
    else check();
  }

  async finish(): Promise<void> {
    while (this.#jobs.length > 0) await this.#finishOldest();
    while (this.#uploads.length > 0) await this.#finishUpload();
  }

  /** Drops the jobs without waiting, since each has its own descriptor and keeps its memory from being reused. */
  cancel(): void {
    for (const { key } of this.#jobs.splice(0)) native.files.forget(key);
  }

  async #limitUploads(): Promise<void> {
    while (this.#uploads.length > MOST_UPLOADS || this.#uploadBytes > MOST_UPLOAD_BYTES) await this.#finishUpload();
  }

  #finishUpload(): Promise<void> {
    const [{ range, device }] = this.#uploads.splice(0, 1);
    this.#uploadBytes -= range.end - range.begin;
    return runAsync(() => awaitQueuedWrites(range, device, this.#call.waitForOwnCopy()));
  }

  async #nextKey(): Promise<number> {
    if (this.#jobs.length >= MOST_JOBS) await this.#finishOldest();
    return newWatchKey();
  }

  /** The timeout is for the GPU's copies, and not for the disk. */
  *#awaitEnd(key: number): Steps<number[]> {
    for (;;) {
      const wait = this.#call.waitForOwnCopy();
      const status = native.files.finish(key, wait.remainingForWorkMs(), crcAndErrno);
      if (!isBusy(status)) return [...crcAndErrno];
      try {
        yield* awaitBlockers(status, wait);
      } catch (error) {
        if (!isError(error, 'TIMEOUT')) throw error;
      }
    }
  }

  async #finishOldest(): Promise<void> {
    const [{ key, syscall, bytes, checksum, onEnd }] = this.#jobs;
    const [crc, errno] = await runAsync(() => this.#awaitEnd(key));
    this.#jobs.shift();
    native.files.forget(key);
    if (errno !== 0) throw systemError(errno, syscall);
    checksum?.join(crc, bytes);
    for (const call of onEnd) call();
  }
}
