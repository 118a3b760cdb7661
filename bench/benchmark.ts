// A benchmark is a piece of work, done by uvec and by each peer. New ones are listed in main.ts.
import type { Device } from 'uvec';

export interface Setting {
  device: Device;
  /** The number of `uint32` elements to move. */
  length: number;
}

export interface Contender {
  /**
   * Does the work once, on elements that all hold `value`, and returns the milliseconds of the timed part.
   * It prepares before that part, and afterwards checks the result and throws if it is wrong.
   */
  sample(value: number): number | Promise<number>;
  close(): void | Promise<void>;
}

/** Another way to move the same bytes. */
export interface Peer {
  name: string;
  download(setting: Setting): Contender;
  upload(setting: Setting): Contender;
}

/** Relative to the first peer: a share of its speed to reach, or a multiple of its time to stay within. */
export interface Target {
  of: 'speed' | 'time';
  ratio: number;
}

export interface Benchmark {
  name: string;
  target: Target;
  uvec(setting: Setting): Contender;
  peer(peer: Peer, setting: Setting): Contender;
}
