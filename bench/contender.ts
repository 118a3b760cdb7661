// A contender is one way to do a row's work, and its pace says how it is sampled. Times are in microseconds.

/** Each contender starts with `warmUps` runs. A sample is then the median of `kept` runs that follow `skipped` ones. */
export interface Pace {
  warmUps: number;
  skipped: number;
  kept: number;
  rounds: number;
  /** Once sampling has taken this long, it ends after the next even round, when each of two has gone first as often. */
  budgetMs?: number;
}

/** For work of some microseconds, which needs optimized code and a GPU that has settled on this process. */
export const SHORT: Pace = { warmUps: 10_000, skipped: 20, kept: 200, rounds: 7 };
/** For runs that are a batch of some hundreds of calls each. */
export const BATCHED: Pace = { warmUps: 100, skipped: 2, kept: 5, rounds: 11 };
/** For work of milliseconds. The skipped run pays for the change of process on the GPU. */
export const LONG: Pace = { warmUps: 1, skipped: 1, kept: 1, rounds: 7 };
/** For work whose first run is the point. */
export const COLD: Pace = { warmUps: 0, skipped: 0, kept: 1, rounds: 7 };

export interface Sampler {
  sample(): number | Promise<number>;
  close(): void | Promise<void>;
}

export interface Contender {
  name: string;
  /** Takes what it needs, and warms up. */
  open(pace: Pace): Promise<Sampler>;
}
