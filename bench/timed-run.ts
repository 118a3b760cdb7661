// A worker's share of a benchmark of total rates.
import { type Gate, now, waitForAll } from './start-gate.js';

export interface TimedRunTask {
  gate: Gate;
  ms: number;
}

export interface TimedRun {
  started: number;
  ended: number;
  calls: number;
}

/** Repeats `batch`, which gives the number of its calls, from the opening of the gate. `finish` is timed too. */
export function work({ gate, ms }: TimedRunTask, batch: () => number, finish?: () => void): TimedRun {
  waitForAll(gate);
  const started = now();
  let calls = 0;
  do calls += batch();
  while (now() - started < ms * 1000);
  finish?.();
  return { started, ended: now(), calls };
}
