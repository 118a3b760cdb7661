import { memoryStats } from 'uvec';
import { type RunOptions, UVecPool } from 'uvec/piscina';
import { afterAll, expect } from 'vitest';
import { allDevices } from './devices.js';
import { sourceOf } from './start-worker.js';

export const POOL_TASKS = new URL('./pool-tasks.js', import.meta.url).href;
export const PATIENCE = { timeout: 20_000, interval: 5 };

/** A pool for the whole file. `call(fn, args)` runs `fn(kit, args)` in it as a task. */
export function startPool(threads: number) {
  const pool = new UVecPool({ filename: POOL_TASKS, minThreads: threads, maxThreads: threads, execArgv: [] });
  afterAll(() => pool.destroy());
  const call = (fn, args?, options?: RunOptions) =>
    pool.run({ source: sourceOf(fn), args }, { ...options, name: 'call' });
  return { pool, call };
}

export function usedBytes(): number {
  return allDevices.reduce((sum, device) => sum + memoryStats(device).usedBytes, 0);
}

/** A worker that is ending, and queued work, let go a little later. No garbage collection is forced. */
export async function allFreed(): Promise<void> {
  await expect.poll(usedBytes, PATIENCE).toBe(0);
}
