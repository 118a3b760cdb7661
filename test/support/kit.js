// The first argument of a function that runs in a worker, a pool or a child process.
import { createRequire } from 'node:module';
import { add, copy, number, poke, saxpy } from './kernels.js';
import { lateCopy, lateFill } from './slow.js';

export * from 'uvec';
export * as emulator from 'uvec/emulator';
export * as ipc from 'uvec/ipc';
export { native } from '../../dist/lib/internals.js';
export { everyOperation } from './every-operation.js';
export { newGated } from './gate.js';
export * from './kernels.js';
export { otherLibrary } from './other-library.js';
export * from './signals.js';
export * from './slow.js';
export { startWorker } from './start-worker.js';

/** Loading a module waits for running kernels, so tests of ordering load them all first. */
export async function compileAll(device) {
  await Promise.all([add, copy, number, poke, saxpy, lateCopy, lateFill].map((k) => k.compile(device)));
}

/** The message of what `fn` throws or rejects with. */
export async function messageOf(fn) {
  try {
    await fn();
    return 'no error';
  } catch (error) {
    return error.message;
  }
}

/** `require` from the package's root, since a stringified function cannot import. */
export const load = createRequire(new URL('../../', import.meta.url));
