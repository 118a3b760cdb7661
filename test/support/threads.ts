import type { Worker } from 'node:worker_threads';
import { Piscina } from 'piscina';
import type { Device, DType, UVec } from 'uvec';
import { onTestFinished } from 'vitest';
import { raise, signal } from './signals.js';
import { sourceOf, startWorker } from './start-worker.js';

/** Runs in another thread or process: it sees its two parameters and the globals, not the test's variables. */
export type Task<Args, Result> = (kit: typeof import('./kit.js'), args: Args) => Result;

export interface Thread<Result> {
  worker: Worker;
  /** Settles once the thread has exited. */
  result: Promise<Result>;
  /** Resolves once the signal has been raised `times` times; rejects if the thread fails first. */
  until(counter: Int32Array, times?: number): Promise<void>;
}

/** Starts a real worker, which is terminated if it outlives the test. */
export function spawn<Args, Result>(fn: Task<Args, Result>, args?: Args): Thread<Awaited<Result>> {
  const { worker, result } = startWorker(fn, args);
  let failed = false;
  result.catch(() => {
    failed = true;
  });
  onTestFinished(async () => {
    await worker.terminate();
  });
  return {
    worker,
    result,
    async until(counter, times = 1) {
      for (let seen = Atomics.load(counter, 0); seen < times; seen = Atomics.load(counter, 0)) {
        if (failed) await result;
        await Atomics.waitAsync(counter, 0, seen, 50).value;
      }
    },
  };
}

export function inWorker<Args, Result>(fn: Task<Args, Result>, args?: Args): Promise<Awaited<Result>> {
  return spawn(fn, args).result;
}

/** Runs `fn` in `count` workers side by side; each finds its own `index` among the arguments. */
export function inWorkers<Args, Result>(count: number, fn: Task<Args & { index: number }, Result>, args: Args) {
  return Promise.all(Array.from({ length: count }, (_, index) => inWorker(fn, { ...args, index })));
}

/** A piscina pool with default settings, so its idle workers are frozen. It lasts as long as the test. */
export function startPool(threads: number) {
  const filename = new URL('./task.js', import.meta.url).href;
  const pool = new Piscina({ filename, minThreads: threads, maxThreads: threads });
  onTestFinished(() => pool.destroy());
  return <Args, Result>(fn: Task<Args, Result>, args?: Args): Promise<Awaited<Result>> =>
    pool.run({ source: sourceOf(fn), args });
}

/** Has another thread lease `v`, and resolves once it holds the lease. */
export async function holdInWorker<T extends DType>(
  v: UVec<T>,
  mode: 'read' | 'write' | 'overwrite',
  device: Device = 'cpu',
) {
  const signals = { held: signal(), done: signal() };
  const thread = spawn(
    ({ UVec, raise, waitFor }, { handle, mode, device, held, done }) => {
      const lease = UVec.attach(handle).lease(mode, { device });
      raise(held);
      waitFor(done);
      lease.release();
    },
    { handle: v.share(), mode, device, ...signals },
  );
  await thread.until(signals.held);
  return {
    worker: thread.worker,
    release(): Promise<void> {
      raise(signals.done);
      return thread.result;
    },
  };
}
