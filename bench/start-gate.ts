// A common start for the benchmarks' workers, and their common clock.
const TIMEOUT_MS = 10_000;

export interface Gate {
  /** One word, starting at zero. */
  arrivals: SharedArrayBuffer;
  workers: number;
}

/** In microseconds, and the same for all threads. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1000;
}

export function waitForAll({ arrivals, workers }: Gate): void {
  const word = new Int32Array(arrivals);
  let arrived = Atomics.add(word, 0, 1) + 1;
  if (arrived === workers) Atomics.notify(word, 0);
  while (arrived < workers) {
    if (Atomics.wait(word, 0, arrived, TIMEOUT_MS) === 'timed-out') {
      throw new Error(`only ${Atomics.load(word, 0)} of ${workers} workers reached the gate`);
    }
    arrived = Atomics.load(word, 0);
  }
}
