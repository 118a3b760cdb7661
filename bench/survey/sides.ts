// The programs that run the survey's cases: uvec in any build, and its peers. All answer the same requests.
//
//   start                         gives { version }, or { absent } with the reason
//   prepare { task }              sets a case up, and gives whether the side can do it. All sides do this at once
//   warmUp { microseconds }       as sample, but also picks the fastest of the side's ways to do the work
//   sample { microseconds }       repeats the work for about so long, and gives the median time of a call
//   finish                        does the work once more, and gives the digest of the result
//   release                       frees the case, and fails if the device is lost
import { join } from 'node:path';
import { type Build, CHECKOUT } from '../beside/builds.js';
import { CUPY, PYTORCH } from '../peers/peer.js';
import type { Command } from '../peers/server.js';
import { type Case, needsNewProcess } from './case.js';

export interface Side extends Command {
  /** Whether it is worth asking. It may still lack the work or the type. */
  takes(task: Case): boolean;
  /** Its threads spin for milliseconds after their work, which would take cores from the next turn. */
  spins?: boolean;
  /** It compiles kernels on first use, and keeps them on disk. */
  compiles?: boolean;
}

const PROGRAM = 'dist/bench/children/survey.js';
const isOnGpu = ({ device }: Case): boolean => device.startsWith('cuda');
const isInPool = ({ work }: Case): boolean => work.startsWith('pool');

export function uvecSide({ name, root }: Build): Side {
  return { name, command: process.execPath, args: [join(root, PROGRAM), 'uvec'], takes: () => true };
}

function python(name: string, takes: Side['takes'], more: Partial<Side> = {}): Side {
  const args = ['-B', join(CHECKOUT, 'bench/peers/python/survey.py'), name];
  return { name, command: 'python3', args, spins: true, takes: (task) => !isInPool(task) && takes(task), ...more };
}

/** The peers run the emulator's cases on the CPU, which still checks the results. */
export const PEERS: Side[] = [
  python(PYTORCH, () => true),
  python(CUPY, isOnGpu, { compiles: true }),
  python('NumPy', (task) => !isOnGpu(task)),
  python('Numba', (task) => !isOnGpu(task) && !needsNewProcess(task), {
    compiles: true,
    variables: { NUMBA_CACHE_DIR: join(CHECKOUT, '.cache/numba') },
  }),
  { name: 'piscina', command: process.execPath, args: [join(CHECKOUT, PROGRAM), 'piscina'], takes: isInPool },
];
