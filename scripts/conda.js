// Programs and libraries from conda-forge, each set in its own folder under .cache/.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fail, isInstalled, root, run } from './shell.js';

/** Installs the packages unless that has been done, and gives their prefix. */
export function condaPrefix(name, packages) {
  const prefix = join(root, '.cache', name);
  const records = join(prefix, 'conda-meta');
  const installed = existsSync(records) ? readdirSync(records) : [];
  if (packages.every((each) => installed.some((record) => record.startsWith(each.replace('=', '-'))))) return prefix;
  const what = ['--prefix', prefix, '--override-channels', '--channel', 'conda-forge', ...packages];
  if (!isInstalled('micromamba')) {
    fail(`this needs ${packages.join(', ')}. Put micromamba on the PATH, or run\n  conda create ${what.join(' ')}`);
  }
  console.error(`uvec: installing ${packages.join(', ')} from conda-forge`);
  run('micromamba', ['create', '--yes', '--quiet', ...what]);
  return prefix;
}
