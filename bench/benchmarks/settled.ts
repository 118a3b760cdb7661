// Timing copies in turns with peers that may run in other processes.
import { type Device, synchronize } from 'uvec';

/** Runs the work, and gives its milliseconds. */
export type Sample = () => number | Promise<number>;

const SETTLING_MS = 10;

/**
 * From the call to completion. Untimed runs come first, as for every contender: after another's turn the GPU has to
 * change process, and a core that was idle is slow for some milliseconds.
 */
export function timed(device: Device, work: () => void): Sample {
  const once = (): number => {
    const start = performance.now();
    work();
    synchronize(device);
    return performance.now() - start;
  };
  return () => {
    for (let spent = 0; spent < SETTLING_MS; ) spent += once();
    return once();
  };
}

export async function medians(samples: Sample[], warmUps: number, rounds: number): Promise<number[]> {
  const times = samples.map((): number[] => []);
  for (let round = -warmUps; round < rounds; round++) {
    for (const [i, sample] of samples.entries()) {
      const ms = await sample();
      if (round >= 0) times[i].push(ms);
    }
  }
  return times.map((list) => list.sort((a, b) => a - b)[rounds >> 1]);
}
