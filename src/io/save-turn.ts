// The saves of a process to one file replace it in the order of their calls. The addon keeps the queues, so that they
// span threads, and takes a thread's places out of them when it ends.
import { isAbsolute } from 'node:path';
import { fail, isError } from '../errors/error.js';
import { native, newWatchKey } from '../native/calls.js';
import { retryWhileBusy } from '../wait/blockers.js';
import type { Steps, Wait } from '../wait/steps.js';

export class SaveTurn {
  /** It is absolute, so it still names the same file after `chdir`. */
  readonly path: string;
  readonly #key = newWatchKey();

  constructor(path: string) {
    // resolve() would take `link/..` for the folder that holds the link.
    this.path = isAbsolute(path) ? path : `${process.cwd()}/${path}`;
    native.files.takeTurn(this.#key, this.path);
  }

  /** Waits until all earlier saves to the file have ended, in whatever way. */
  *awaitEarlier(wait: Wait): Steps<void> {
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
