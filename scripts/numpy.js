// The tests need real NumPy and safetensors. Where no Python has both, this tries to put one into .cache/.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { isInstalled, root } from './shell.js';

const PACKAGES = ['numpy', 'safetensors'];
const PREFIX = join(root, '.cache/numpy');
// As in test/support/numpy.ts.
const PYTHONS = ['python3', '/usr/bin/python3', join(PREFIX, 'bin/python3')];

const works = (command, ...args) => spawnSync(command, args, { stdio: 'ignore' }).status === 0;

if (!PYTHONS.some((python) => works(python, '-c', `import ${PACKAGES}`))) {
  console.error('uvec: installing NumPy and safetensors for the tests');
  rmSync(PREFIX, { recursive: true, force: true });
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const installed = isInstalled('micromamba')
    ? works('micromamba', 'create', '--yes', '--prefix', PREFIX, ...channel, ...PACKAGES)
    : works('python3', '-m', 'venv', PREFIX) && works(PYTHONS[2], '-m', 'pip', 'install', ...PACKAGES);
  if (!installed) console.error('uvec: that failed, and so will the tests that need them. Install both with pip.');
}
