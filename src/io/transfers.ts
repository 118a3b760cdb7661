// The fast path between files and vectors: a queue of the addon's jobs, each for one piece of a range.
import type { FileHandle } from 'node:fs/promises';
import { getSystemErrorMap } from 'node:util';
import { isError } from '../errors/error.js';
import { Claim, OVERWRITE, READ, toOperands } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { isBusy, native, newWatchKey } from '../native/calls.js';
import { type ByteRange, extentsOf } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation, runWithoutLease } from '../run/operation.js';
import { awaitBlockers } from '../wait/blockers.js';
import { runAsync, type Steps } from '../wait/steps.js';
import type { Checksum } from './checksum.js';
import type { FileCall } from './file-call.js';

const PIECE_BYTES = 2 ** 23;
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

/** Makes the error that Node's own calls would throw. */
function systemError(errno: number, syscall: string): Error {
  const [code, message] = getSystemErrorMap().get(-errno) ?? ['UNKNOWN', `error ${errno}`];
  return Object.assign(new Error(`${code}: ${message}, ${syscall}`), { errno: -errno, code, syscall });
}

export class Transfers {
  readonly #call: FileCall;
  /** The oldest first. */
  readonly #jobs: Job[] = [];

  constructor(call: FileCall) {
    this.#call = call;
  }

  /** Like `write`, it resolves when the last piece has been queued. */
  async read(file: FileHandle, position: number, destination: Destination, checksum?: Checksum): Promise<void> {
    const { storage, device, swapBytes, onFilled } = destination;
    for (let at = 0, end = storage.byteLength; at < end; at += PIECE_BYTES) {
      const [key, piece] = [await this.#nextKey(), new Claim(storage, at, Math.min(at + PIECE_BYTES, end), OVERWRITE)];
      const start = () =>
        native.files.start(key, device, toOperands([piece]), file.fd, position + at, swapBytes, !!checksum);
      await this.#call.run((wait) => runOperation([piece], device, wait, start));
      this.#jobs.push({ key, syscall: 'read', bytes: piece.bytes, checksum, onEnd: [() => onFilled(piece.bytes)] });
    }
  }

  /**
   * Nobody may write the range until this has resolved. After that, writers wait for the jobs. Without a file the range is
   * only added to the checksum.
   */
  async write(file: FileHandle | undefined, position: number, range: ByteRange, checksum?: Checksum): Promise<void> {
    for (const { begin, end, source } of extentsOf(range)) {
      for (let at = begin; at < end; at += PIECE_BYTES) {
        const key = await this.#nextKey();
        const piece = [new Claim(range.storage, at, Math.min(at + PIECE_BYTES, end), READ)];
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
  }

  /** Drops the jobs without waiting, since each has its own descriptor and keeps its memory from being reused. */
  cancel(): void {
    for (const { key } of this.#jobs.splice(0)) native.files.forget(key);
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
