// The saves of a process to one file replace it in the order of their calls. The addon keeps the queues, so that they
// span threads, and takes a thread's places out of them when it ends.
import { rename } from 'node:fs/promises';
import { toNamespacedPath } from 'node:path';
import { fail, isError } from '../errors/error.js';
import { native, newWatchKey } from '../native/calls.js';
import { now } from '../native/clock.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { delay, runAsync, type Steps, Wait } from '../wait/steps.js';
import type { FileCall } from './file-call.js';
import { absolute, IS_WINDOWS, systemError } from './files.js';

/** On Windows, a program that has a file open may forbid replacing it. Virus scanners and indexers do so for a moment. */
const [HELD_OPEN, PATIENCE_MS, RETRY_MS] = [['EPERM', 'EACCES', 'EBUSY'], 5000, 20] as const;

const isHeldOpen = ({ code }: NodeJS.ErrnoException): boolean => IS_WINDOWS && HELD_OPEN.some((each) => each === code);

function explain(error: NodeJS.ErrnoException): never {
  if (isHeldOpen(error)) {
    error.message += `. Another program has kept the file open for ${PATIENCE_MS / 1000} s, or you may not delete it. It is unchanged.`;
  } else if (error.code === 'EBUSY') {
    error.message +=
      '. The file is a mount point, as a single file that is bind-mounted into a container is, so it cannot be ' +
      'replaced atomically. It is unchanged. Mount its folder instead.';
  }
  throw error;
}

export class SaveTurn {
  readonly path: string;
  readonly #key = newWatchKey();

  constructor(path: string) {
    this.path = absolute(path);
    native.files.takeTurn(this.#key, toNamespacedPath(this.path));
  }

  /** Renames `temporary` to `destination` once all earlier saves to the file have ended, in whatever way. */
  async replace(temporary: string, destination: string, call: FileCall): Promise<void> {
    await call.run((wait) => this.#awaitEarlier(wait));
    await rename(temporary, destination)
      .catch((error) =>
        isHeldOpen(error) ? runAsync(() => this.#replaceOpen(temporary, destination, call)) : Promise.reject(error),
      )
      .catch((error) => (error === call.wait.signal?.reason ? Promise.reject(error) : explain(error)));
  }

  /** Node's rename never replaces an open file on Windows. The addon's does where those who have it open allow that. */
  *#replaceOpen(temporary: string, destination: string, call: FileCall): Steps<void> {
    const [from, to] = [temporary, destination].map(toNamespacedPath);
    for (const deadline = now() + PATIENCE_MS; ; yield* delay(call.waitForDisk(), RETRY_MS)) {
      // An abort must not end this wait, since the file may have been replaced by then.
      const errno = yield* retryWhileBusy(Wait.ASYNC, () => native.files.rename(this.#key, from, to));
      if (errno === 0) return;
      const error = systemError(errno, 'rename', destination);
      if (!isHeldOpen(error) || now() > deadline) throw error;
    }
  }

  *#awaitEarlier(wait: Wait): Steps<void> {
    try {
      yield* retryWhileBusy(wait, () => native.files.awaitTurn(this.#key));
    } catch (error) {
      if (!isError(error, 'TIMEOUT')) throw error;
      fail(
        'TIMEOUT',
        `an earlier save to the file had not ended after ${wait.timeoutMs} ms. Await it, or allow more time.`,
      );
    }
  }

  end(): void {
    native.files.endTurn(this.#key);
  }
}
