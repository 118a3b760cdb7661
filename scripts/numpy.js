// The tests of uvec/npy need real NumPy. Where no Python has it, this tries to put one into .cache/.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { isInstalled, root } from './shell.js';

const PREFIX = join(root, '.cache/numpy');
// As in test/support/numpy.ts.
const PYTHONS = ['python3', '/usr/bin/python3', join(PREFIX, 'bin/python3')];

const works = (command, ...args) => spawnSync(command, args, { stdio: 'ignore' }).status === 0;

if (!PYTHONS.some((python) => works(python, '-c', 'import numpy'))) {
  console.error('uvec: installing NumPy for the tests');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const installed = isInstalled('micromamba')
    ? works('micromamba', 'create', '--yes', '--prefix', PREFIX, ...channel, 'numpy')
    : works('python3', '-m', 'venv', PREFIX) && works(PYTHONS[2], '-m', 'pip', 'install', 'numpy');
  if (!installed) console.error('uvec: that failed, and so will the tests of uvec/npy. Install python3-numpy.');
}
