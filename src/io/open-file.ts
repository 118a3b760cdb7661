// A file that is open for reading. Each read is a trip to another thread, so it reads ahead.
import { constants, read } from 'node:fs';
import { access } from 'node:fs/promises';
import { toNamespacedPath } from 'node:path';
import { promisify } from 'node:util';
import { fail } from '../errors/error.js';
import { native, newWatchKey } from '../native/calls.js';
import { FOLDER, SPECIAL_FILE } from '../native/generated/layout.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { runAsync } from '../wait/steps.js';
import type { FileCall } from './file-call.js';
import { absolute, errnoOf, refuseSpecialFile, systemError } from './files.js';

/** A file of up to this size is read whole when it is opened. */
const WHOLE_BYTES = 2 ** 18;
/** How much is read after a jump, and how much where reads follow each other. */
const [LEAST_READ_BYTES, READ_AHEAD_BYTES] = [2 ** 14, 2 ** 19];

const readAt = promisify(read);
const opened = new Float64Array(6);

function refuseToOpen(errno: number, path: string): never {
  const error = systemError(errno, 'open', path);
  if (/^https?:\/\//.test(path)) error.message += '. uvec fetches nothing: pass the body of a response from fetch().';
  throw error;
}

function refuseFolder(path: string): never {
  const message = `EISDIR: '${path}' is a folder. Name a file in it, such as a sharded model's .index.json.`;
  throw Object.assign(systemError(errnoOf('EISDIR'), 'read', path), { message });
}

export class OpenFile {
  /** It is -1 if the file is held whole. */
  readonly descriptor: number;
  readonly size: number;
  /** It differs once the file has been replaced or written. */
  readonly version: string;
  readonly close: () => unknown;
  /** The bytes that were read last. They never change, so parts of them may be kept. */
  #held: Buffer;
  #heldAt = 0;

  constructor(descriptor: number, size: number, close: () => unknown, head: Buffer = Buffer.alloc(0), version = '') {
    this.descriptor = descriptor;
    this.size = size;
    this.version = version;
    this.close = close;
    this.#held = head;
  }

  static async open(path: string, call: FileCall): Promise<OpenFile> {
    // The addon knows neither Node's permission model nor its rule for names.
    if (process.permission || path.includes('\0')) await access(path, constants.R_OK);
    const key = newWatchKey();
    const close = (): void => native.files.close(key);
    native.files.open(key, toNamespacedPath(absolute(path)), WHOLE_BYTES, LEAST_READ_BYTES);
    try {
      const finish = (): ReturnType<typeof native.files.opened> => native.files.opened(key, opened);
      const [head, [errno, kind, descriptor, size, id, changedAt]] = await runAsync(function* () {
        return [yield* retryWhileBusy(call.waitForDisk(), finish), [...opened]] as const;
      });
      if (errno !== 0) refuseToOpen(errno, path);
      if (kind === FOLDER) refuseFolder(path);
      if (kind === SPECIAL_FILE) refuseSpecialFile();
      return new OpenFile(descriptor - 1, size, close, head, `${id} ${size} ${changedAt}`);
    } catch (error) {
      close();
      throw error;
    }
  }

  holds(position: number, length: number): boolean {
    return position >= this.#heldAt && position + length <= this.#heldAt + this.#held.length;
  }

  /** The range must lie within the file's size. Nobody may change the result. */
  read(position: number, length: number): Buffer | Promise<Buffer> {
    if (length > 0 && !this.holds(position, length)) return this.#fetch(position, length);
    return this.#held.subarray(position - this.#heldAt, position - this.#heldAt + length);
  }

  async #fetch(position: number, length: number): Promise<Buffer> {
    const follows = position >= this.#heldAt && position <= this.#heldAt + this.#held.length + LEAST_READ_BYTES;
    const ahead = Math.min(follows ? READ_AHEAD_BYTES : LEAST_READ_BYTES, this.size - position);
    const bytes = Buffer.allocUnsafeSlow(Math.max(length, ahead));
    let got = 0;
    while (got < length) {
      const { bytesRead } = await readAt(this.descriptor, bytes, got, bytes.length - got, position + got);
      if (bytesRead === 0)
        fail('LENGTH', `the file was truncated while it was read: it has no byte ${position + got}.`);
      got += bytesRead;
    }
    [this.#held, this.#heldAt] = [bytes.subarray(0, got), position];
    return bytes.subarray(0, length);
  }
}
