// Contenders for copies within one device, which are timed from the call to completion.
import { type Device, synchronize } from 'uvec';
import type { Contender, Pace, Setting } from '../benchmark.js';
import type { Program } from '../peers/program.js';
import { local, since } from '../trial.js';

const SETTLING_MICROSECONDS = 10_000;

export const FLAT = 'flat copy';
export const PLAIN_LOOP = 'plain loop';

export function paceOn(device: Device): Pace {
  return { warmUps: 1, skipped: 0, kept: 1, rounds: device === 'cpu' ? 5 : 21 };
}

/**
 * Untimed runs come first in each turn, as for the peers. After another's turn the GPU has to change process, and a
 * core that was idle is slow for some milliseconds. `check` runs after the last turn.
 */
export function settled(name: string, { device, tiny }: Setting, work: () => unknown, check?: () => void): Contender {
  const once = (): number | Promise<number> => {
    const started = performance.now();
    const end = (): number => {
      synchronize(device);
      return since(started);
    };
    const result = work();
    return result instanceof Promise ? result.then(end) : end();
  };
  const run = async (): Promise<number> => {
    for (let spent = 0; !tiny && spent < SETTLING_MICROSECONDS; ) spent += await once();
    return once();
  };
  return local(name, () => ({ run, close: check }));
}

/** A peer that does the same in its own process, and answers `line` with its milliseconds. */
export function remote(name: string, program: Program, line: string): Contender {
  return local(name, () => ({ run: async () => 1000 * Number(await program.ask(line)) }));
}

/** Repeats small calls until V8 has compiled them, as it has in any program that makes many. */
export function warmUpCalls({ device, tiny, cold }: Setting, calls: () => void, rounds = 10_000): void {
  for (let round = 0; round < (tiny || cold ? 0 : rounds); round++) {
    calls();
    synchronize(device);
  }
}
