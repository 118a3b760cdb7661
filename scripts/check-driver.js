// Holds the addon's own declarations of the CUDA driver against cuda.h, where this machine has one.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './shell.js';

const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
const directories = [CUDA_HOME, CUDA_PATH, '/usr/local/cuda', CONDA_PREFIX, '/usr']
  .filter(Boolean)
  .flatMap((prefix) =>
    ['include', 'targets/x86_64-linux/include', 'targets/sbsa-linux/include'].map((path) => join(prefix, path)),
  );
const found = directories.find((directory) => existsSync(join(directory, 'cuda.h')));

if (found) {
  run('c++', ['-std=c++20', '-fsyntax-only', `-I${found}`, 'native/driver/check_declarations.cc']);
  console.log(`The driver declarations match ${join(found, 'cuda.h')}.`);
} else {
  console.log('The driver declarations were NOT checked: set CUDA_HOME to a toolkit. There is no cuda.h in');
  for (const directory of directories) console.log(`  ${directory}`);
}
