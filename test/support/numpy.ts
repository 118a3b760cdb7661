import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';

// The second is where Debian's package goes, even if another Python comes first on the PATH.
// The others are what scripts/numpy.js and scripts/test-windows.js install.
const PYTHONS = [
  'python3',
  '/usr/bin/python3',
  ...['bin/python3', 'python.exe'].map((name) => resolve('.cache/numpy', name)),
];
const NO_NUMPY = 42;

const prelude = (usesSafetensors: boolean) => `
import json, sys
try:
    import numpy as np${usesSafetensors ? ', safetensors.numpy' : ''}
except ImportError:
    sys.exit(${NO_NUMPY})
args = json.load(sys.stdin)
`;

/** The first Python that has NumPy. */
export function pythonWithNumPy(): string {
  return PYTHONS.find((python) => spawnSync(python, ['-c', 'import numpy']).status === 0) ?? 'python3';
}

/** Runs Python in `folder` with `np`, `safetensors` and `args` defined, and gives what it leaves in `result`. */
export function withNumPy(folder: string, script: string, args: unknown = null) {
  for (const python of PYTHONS) {
    const { status, error, stdout, stderr } = spawnSync(
      python,
      ['-X', 'utf8', '-c', `${prelude(script.includes('safetensors'))}${script}\njson.dump(result, sys.stdout)`],
      { cwd: folder, input: JSON.stringify(args), encoding: 'utf8' },
    );
    if (status === 0) return JSON.parse(stdout);
    if (status !== NO_NUMPY && (error as NodeJS.ErrnoException)?.code !== 'ENOENT') throw error ?? new Error(stderr);
  }
  throw new Error('these tests need NumPy and safetensors: run `node scripts/numpy.js`.');
}
