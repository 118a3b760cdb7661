// What can only be measured in a fresh process.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type Benchmark, COLD } from '../benchmark.js';
import { local, type Trial } from '../trial.js';

/** The script, of children/, prints its figure. */
function inChild(script: string, ...args: string[]): Trial {
  const file = fileURLToPath(new URL(`../children/${script}.js`, import.meta.url));
  return {
    run: async () => JSON.parse((await promisify(execFile)(process.execPath, [file, ...args])).stdout),
  };
}

export const idleOverhead: Benchmark = {
  id: 'idle',
  needs: 'host',
  *rows({ tiny }) {
    yield {
      title: 'the overhead of an idle small vector',
      contenders: [local('uvec', () => inChild('idle', tiny ? '2000' : '200000'))],
      pace: { ...COLD, rounds: 1 },
      target: { kind: 'median', bound: 1024 },
      unit: 'bytes',
    };
  },
};

export const firstImport: Benchmark = {
  id: 'import',
  needs: 'host',
  *rows() {
    yield {
      title: 'import and first host vector',
      contenders: [local('uvec', () => inChild('import'))],
      pace: { ...COLD, rounds: 9 },
      target: { kind: 'median', bound: 30_000 },
    };
  },
};
