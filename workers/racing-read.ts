// The task of bench/benchmarks/racing-read.ts: wait for all the other workers, then read.
import { type ReadonlyHandle, UVec } from 'uvec';
import { type Gate, now, waitForAll } from '../bench/start-gate.js';

export interface RaceTask {
  vector: ReadonlyHandle<'uint32'>;
  gate: Gate;
}

export interface RaceResult {
  arrived: number;
  entered: number;
  /** The first and last elements. Scanning the rest would slow the workers that are still being timed. */
  ends: [number, number];
}

export default function race(task: RaceTask): RaceResult {
  const vector = UVec.attach(task.vector);
  const arrived = now();
  waitForAll(task.gate);
  const result = vector.read(
    (elements): RaceResult => ({ arrived, entered: now(), ends: [elements[0], elements[elements.length - 1]] }),
  );
  vector.dispose();
  return result;
}
