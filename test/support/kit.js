// The first argument of a function that runs in a worker, a pool or a child process.
import { add, copy, number, poke, saxpy } from './kernels.js';
import { lateCopy, lateFill } from './slow.js';

export * from 'uvec';
export * as emulator from 'uvec/emulator';
export * from './kernels.js';
export * from './signals.js';
export * from './slow.js';
export { startWorker } from './start-worker.js';

/** Loading a module waits for running kernels, so tests of ordering load them all first. */
export async function compileAll(device) {
  await Promise.all([add, copy, number, poke, saxpy, lateCopy, lateFill].map((k) => k.compile(device)));
}
