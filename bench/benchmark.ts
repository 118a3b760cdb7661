// A benchmark gives rows. A row is one piece of work, done in turns by its contenders. Times are in microseconds.
import type { Device } from 'uvec';
import type { Peer } from './peers/peer.js';

export interface Setting {
  device: Device;
  /** Small sizes and few threads: enough to try the program, and no good for judging. */
  tiny: boolean;
}

/** Each contender starts with `warmUps` runs. A sample is then the median of `kept` runs that follow `skipped` ones. */
export interface Pace {
  warmUps: number;
  skipped: number;
  kept: number;
  rounds: number;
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

/** What a row's first contender must reach. Of those that it is `against`, the fastest counts. */
export type Target =
  | { kind: 'speed' | 'time' | 'growth' | 'excess'; bound: number; against: string[] }
  | { kind: 'median' | 'worst'; bound: number };

export interface Row {
  /** Added to the benchmark's id, if that has several rows. */
  part?: string;
  title: string;
  /** The first is the subject, and the others are what it is compared with. */
  contenders: Contender[];
  pace: Pace;
  target?: Target;
  /** Why the target does not apply here. */
  unjudged?: string;
  /** Moved by one run. */
  bytes?: number;
  /** Of a figure that is not a time. */
  unit?: 'bytes';
}

export interface Benchmark {
  id: string;
  /** The host alone, a device, or a device and the peers. */
  needs: 'host' | 'device' | 'peers';
  /** Each row is measured before the next is asked for, so a generator can set up and clean up around them. */
  rows(setting: Setting, peers: Peer[]): Iterable<Row> | AsyncIterable<Row>;
}
