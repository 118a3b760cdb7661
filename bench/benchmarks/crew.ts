// Worker threads that start a task together.
import { Piscina } from 'piscina';
import type { Gate } from '../../workers/gate.js';
import type { Stint } from '../../workers/stint.js';
import type { Setting } from '../benchmark.js';

export const WORKERS = 8;

export class Crew {
  readonly size: number;
  readonly #pool: Piscina;

  constructor({ tiny }: Setting) {
    this.size = tiny ? 2 : WORKERS;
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
export function timePerCall(stints: Stint[]): number {
  const span = Math.max(...stints.map(({ ended }) => ended)) - Math.min(...stints.map(({ started }) => started));
  return span / stints.reduce((total, { calls }) => total + calls, 0);
}
