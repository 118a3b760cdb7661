import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';

// The second is where Debian's package goes, even if another Python comes first on the PATH.
// The third is what scripts/numpy.js installs.
const PYTHONS = ['python3', '/usr/bin/python3', resolve('.cache/numpy/bin/python3')];
const NO_NUMPY = 42;

const PRELUDE = `
import json, sys
try:
    import numpy as np, safetensors.numpy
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
      ['-c', `${PRELUDE}${script}\njson.dump(result, sys.stdout)`],
      { cwd: folder, input: JSON.stringify(args), encoding: 'utf8' },
    );
    if (status === 0) return JSON.parse(stdout);
    if (status !== NO_NUMPY && (error as NodeJS.ErrnoException)?.code !== 'ENOENT') throw error ?? new Error(stderr);
  }
  throw new Error('these tests need NumPy and safetensors: run `node scripts/numpy.js`.');
}
