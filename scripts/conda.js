// Programs and libraries from conda-forge, each set in its own folder under .cache/.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fail, isInstalled, root, run } from './shell.js';

export function hasPackages(prefix, packages) {
  const records = join(prefix, 'conda-meta');
  const installed = existsSync(records) ? readdirSync(records) : [];
  return packages.every((each) => installed.some((record) => record.startsWith(each.replace('=', '-'))));
}

/** Installs the packages unless that has been done, and gives their prefix. `flags` go to micromamba. */
export function condaPrefix(name, packages, flags = []) {
  const prefix = join(root, '.cache', name);
  if (hasPackages(prefix, packages)) return prefix;
  const what = ['--prefix', prefix, '--override-channels', '--channel', 'conda-forge', ...flags, ...packages];
  if (!isInstalled('micromamba')) {
    fail(`this needs ${packages.join(', ')}. Put micromamba on the PATH, or run\n  conda create ${what.join(' ')}`);
  }
  console.error(`uvec: installing ${packages.join(', ')} from conda-forge`);
  rmSync(prefix, { recursive: true, force: true }); // micromamba refuses what an attempt that failed has left
  run('micromamba', ['create', '--yes', '--quiet', ...what]);
  return prefix;
}
