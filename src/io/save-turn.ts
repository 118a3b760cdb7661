// The saves of a process to one file replace it in the order of their calls. The addon keeps the queues, so that they
// span threads, and takes a thread's places out of them when it ends.

import { fail, isError } from '../errors/error.js';
import { native, newWatchKey } from '../native/calls.js';
import { retryWhileBusy } from '../wait/blockers.js';
import type { Steps, Wait } from '../wait/steps.js';
import { absolute } from './files.js';

export class SaveTurn {
  readonly path: string;
  readonly #key = newWatchKey();

  constructor(path: string) {
    this.path = absolute(path);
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
