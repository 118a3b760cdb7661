// A benchmark gives rows. A row is one piece of work, done in turns by its contenders. Times are in microseconds.
import type { Device } from 'uvec';
import type { Contender, Pace } from './contender.js';
import type { Peer } from './peers/peer.js';

export * from './contender.js';

export interface Setting {
  device: Device;
  /** Small sizes and few threads: enough to try the program, and no good for judging. */
  tiny: boolean;
  /** Only the rows whose titles contain this. */
  title?: string;
  /** Only the rows that have one of these titles. */
  titles?: string[];
  /** Only each row's first contender will run, so no other needs to be set up. */
  alone?: boolean;
  /** Leaves out the warming up of V8 in the rows of ranges and tensors. */
  cold?: boolean;
  /** The side on which ranges are not shuffled. */
  inOrder?: 'source' | 'target';
  /** A build of peers/ranges-peers.cc. Without it, nvcc builds one. */
  rangePeers?: string;
}

/** The harness leaves other rows out. A benchmark asks too where a row is slow to set up. */
export function isSelected(title: string, setting: Setting): boolean {
  return setting.titles?.includes(title) ?? title.includes(setting.title ?? '');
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
  /** The row is judged by this instead, if it misses `target`. */
  otherwise?: Target | undefined;
  /** Each gives one more result from the same figures, with its name added to the id. */
  furtherTargets?: Record<string, Target | undefined>;
  /** Why the target does not apply here. */
  unjudged?: string;
  /** Moved by one run. */
  bytes?: number;
  /** Of a figure that is not a time. */
  unit?: 'bytes' | 'cores';
}

export interface Benchmark {
  id: string;
  /** The host alone, a device, or a device and the peers. */
  needs: 'host' | 'device' | 'peers';
  /**
   * For some rivals: the geometric mean of its speed over theirs that it is to reach, over the rows that have a target.
   * Of `A or B`, the faster in each row counts.
   */
  meanTargets?: Record<string, number>;
  /** Each row is measured before the next is asked for, so a generator can set up and clean up around them. */
  rows(setting: Setting, peers: Peer[]): Iterable<Row> | AsyncIterable<Row>;
}
