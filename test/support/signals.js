// A signal is a counter in shared memory. It crosses threads among a worker's arguments.

const PATIENCE_MS = 25_000;

export function signal() {
  return new Int32Array(new SharedArrayBuffer(4));
}

export function raise(counter) {
  Atomics.add(counter, 0, 1);
  Atomics.notify(counter, 0);
}

export function isRaised(counter, times = 1) {
  return Atomics.load(counter, 0) >= times;
}

/** Blocks this thread until the signal has been raised `times` times. */
export function waitFor(counter, times = 1) {
  for (let seen = Atomics.load(counter, 0); seen < times; seen = Atomics.load(counter, 0)) {
    if (Atomics.wait(counter, 0, seen, PATIENCE_MS) === 'timed-out') {
      throw new Error(`a signal was raised ${seen} of ${times} times`);
    }
  }
}

/** Blocks until `parties` threads have arrived. */
export function meet(counter, parties) {
  raise(counter);
  waitFor(counter, parties);
}

/** Stands in for work done under a lease. It never orders threads: signals do that. */
export function work(ms) {
  Atomics.wait(signal(), 0, 0, ms);
}
