// CuPy and PyTorch as contenders for computing: the other end of python/compute.py.
import { fileURLToPath } from 'node:url';
import type { Contender, Setting } from '../benchmark.js';
import { local } from '../trial.js';
import { CUPY, type Peer, PYTORCH } from './peer.js';
import { startProgram } from './program.js';

const SCRIPT = fileURLToPath(new URL('../../../bench/peers/python/compute.py', import.meta.url));

export interface ComputePeers {
  /** Sets that work up, in place of the last, in those that can do it. */
  doing(work: string): Promise<Contender[]>;
  close(): void;
}

export function computePeers(peers: readonly Peer[], { device }: Setting): ComputePeers {
  const running = peers
    .filter(({ name }) => name === CUPY || name === PYTORCH)
    .map(({ name }) => ({ name, program: startProgram('python3', ['-B', SCRIPT, name, device.split(':')[1]], name) }));
  return {
    async doing(work) {
      const answers = await Promise.all(running.map(({ program }) => program.ask(work)));
      return running
        .filter((_, index) => answers[index] === 'ready')
        .map(({ name, program }) => local(name, () => ({ run: async () => Number(await program.ask('')) })));
    },
    close() {
      for (const { program } of running) program.close();
    },
  };
}
