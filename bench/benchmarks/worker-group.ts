// Worker threads that start a task together.
import { Piscina } from 'piscina';
import type { Setting } from '../benchmark.js';
import type { Gate } from '../start-gate.js';
import type { TimedRun } from '../timed-run.js';

export const WORKERS = 8;

export class WorkerGroup {
  readonly size: number;
  readonly #pool: Piscina;

  constructor({ tiny }: Setting, size = WORKERS) {
    this.size = tiny ? Math.min(size, 2) : size;
    this.#pool = new Piscina({ minThreads: this.size, maxThreads: this.size });
  }

  /** Runs a file of workers/ on one thread for each task. */
  run<Task extends { gate: Gate }, Result>(file: string, tasks: Omit<Task, 'gate'>[]): Promise<Result[]> {
    const filename = new URL(`../../workers/${file}.js`, import.meta.url).href;
    const gate: Gate = { arrivals: new SharedArrayBuffer(4), workers: tasks.length };
    return Promise.all(tasks.map((task) => this.#pool.run({ ...task, gate }, { filename })));
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}

/** The inverse of the total rate, from the first start to the last end. */
export function timePerCall(runs: TimedRun[]): number {
  const span = Math.max(...runs.map(({ ended }) => ended)) - Math.min(...runs.map(({ started }) => started));
  return span / runs.reduce((total, { calls }) => total + calls, 0);
}
