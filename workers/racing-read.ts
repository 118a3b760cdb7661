// The task of bench/benchmarks/racing-read.ts: wait for all the other workers, then read.
import { type ReadonlyHandle, UVec } from 'uvec';

const BARRIER_TIMEOUT_MS = 60_000;

export interface RaceTask {
  vector: ReadonlyHandle<'uint32'>;
  /** One word, starting at zero: how many workers have arrived. */
  barrier: SharedArrayBuffer;
  workers: number;
}

/** The times are from `process.hrtime`, which is one clock for all threads. */
export interface RaceResult {
  arrivedNs: bigint;
  enteredNs: bigint;
  /** The first and last elements. Scanning the rest would slow the workers that are still being timed. */
  ends: [number, number];
}

export default function race(task: RaceTask): RaceResult {
  const vector = UVec.attach(task.vector);
  const barrier = new Int32Array(task.barrier);
  const arrivedNs = process.hrtime.bigint();
  waitForAll(barrier, task.workers);
  const result = vector.read(
    (elements): RaceResult => ({
      arrivedNs,
      enteredNs: process.hrtime.bigint(),
      ends: [elements[0], elements[elements.length - 1]],
    }),
  );
  vector.dispose();
  return result;
}

function waitForAll(barrier: Int32Array, workers: number): void {
  let arrived = Atomics.add(barrier, 0, 1) + 1;
  if (arrived === workers) Atomics.notify(barrier, 0);
  while (arrived < workers) {
    if (Atomics.wait(barrier, 0, arrived, BARRIER_TIMEOUT_MS) === 'timed-out') {
      throw new Error(`only ${Atomics.load(barrier, 0)} of ${workers} workers reached the barrier`);
    }
    arrived = Atomics.load(barrier, 0);
  }
}
