// Contenders that run in this thread.
import type { Contender, Pace, Sampler } from './contender.js';
import { median } from './statistics.js';

export interface Trial {
  /**
   * Does the work once, on data marked with `value`, and gives the time of the part that counts.
   * It prepares before that part, and afterwards checks the result and throws if it is wrong.
   */
  run(value: number): number | Promise<number>;
  close?(): void | Promise<void>;
}

// A new value for every run, so that data left over from an earlier one cannot pass a check.
let lastValue = 0;

/** The microseconds since a reading of `performance.now()`. */
export function since(started: number): number {
  return (performance.now() - started) * 1000;
}

export function local(name: string, open: () => Trial | Promise<Trial>): Contender {
  return { name, open: async (pace) => warmUp(await open(), pace) };
}

export async function warmUp(trial: Trial, { warmUps, skipped, kept }: Pace): Promise<Sampler> {
  try {
    await repeat(trial, warmUps);
  } catch (error) {
    await trial.close?.();
    throw error;
  }
  return {
    sample: async () => median((await repeat(trial, skipped + kept)).slice(skipped)),
    close: () => trial.close?.(),
  };
}

async function repeat(trial: Trial, runs: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < runs) times.push(await trial.run(++lastValue));
  return times;
}
