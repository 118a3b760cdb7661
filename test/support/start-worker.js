// This file does not import the library, so that a script can leave the first import to a worker.
import { Worker } from 'node:worker_threads';

/** A function's text. It runs elsewhere, so it may use only its parameters and the globals. */
export function sourceOf(fn) {
  const source = String(fn);
  if (/__vi(te_ssr)?_\w*import/.test(source)) {
    throw new Error(`this function uses an import of its test file; take it from the kit instead:\n${source}`);
  }
  return source;
}

/** Runs `fn(kit, args)` in a new thread. `result` settles once the thread has exited. */
export function startWorker(fn, args) {
  const workerData = { source: sourceOf(fn), args };
  const worker = new Worker(new URL('./worker.js', import.meta.url), { workerData, execArgv: [] });
  const result = new Promise((resolve, reject) => {
    let value;
    worker.once('message', (message) => {
      value = message;
    });
    worker.once('error', reject);
    worker.once('exit', (code) => (code === 0 ? resolve(value) : reject(new Error(`a worker exited with ${code}`))));
  });
  return { worker, result };
}
