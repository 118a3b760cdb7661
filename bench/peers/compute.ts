// CuPy, PyTorch and NumPy as contenders for computing: the other end of python/compute.py.
import { fileURLToPath } from 'node:url';
import type { Contender, Setting } from '../benchmark.js';
import { local } from '../trial.js';
import { CUPY, type Peer, PYTORCH } from './peer.js';
import { isOnPath, type Program, startProgram } from './program.js';

const SCRIPT = fileURLToPath(new URL('../../../bench/peers/python/compute.py', import.meta.url));

export const NUMPY = 'NumPy';
export const COMPILED = 'torch.compile';

export interface ComputePeers {
  /** Sets that work up, in place of the last, in those that can do it. */
  doing(work: string): Promise<Contender[]>;
  close(): void;
}

function started(names: readonly string[], device: string): ComputePeers {
  // Unless PyTorch's threads are bound to cores, several may wake on one, and then spin for each other.
  const variables = device === 'cpu' ? { OMP_PROC_BIND: 'true' } : {};
  const running = names.map((name) => ({
    name,
    program: startProgram('python3', ['-B', SCRIPT, name, device], name, variables),
  }));
  // On the CPU, a library's idle threads spin for a while, and would take cores from the next contender.
  const ask = (program: Program, line: string): Promise<string> =>
    program.ask(line).finally(() => device === 'cpu' && program.pause());
  return {
    async doing(work) {
      const answers = await Promise.all(running.map(({ program }) => ask(program, work)));
      return running
        .filter((_, index) => answers[index] === 'ready')
        .map(({ name, program }) => local(name, () => ({ run: async () => Number(await ask(program, '')) })));
    },
    close() {
      for (const { program } of running) program.close();
    },
  };
}

/** With `compiles`, `torch.compile` is one more. */
export function computePeers(peers: readonly Peer[], { device }: Setting, compiles = false): ComputePeers {
  const names = peers.map(({ name }) => name).filter((name) => name === CUPY || name === PYTORCH);
  return started(compiles && names.includes(PYTORCH) ? [...names, COMPILED] : names, device);
}

/** NumPy and PyTorch on the CPU, as far as they are installed. */
export const hostPeers = ({ alone, tiny }: Setting): ComputePeers =>
  started(!alone && !tiny && isOnPath('python3') ? [NUMPY, PYTORCH] : [], 'cpu');
