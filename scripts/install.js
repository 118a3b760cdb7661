// Builds the addon of an installed package, unless the prebuilt one loads on this machine. The user runs it: pnpm
// refuses a package that has an install script, and npm skips the script.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { BUILT, buildAddon, PREBUILT } from './addon.js';
import { root } from './shell.js';

// In another process, since a damaged file can crash the one that opens it.
function loads(addon) {
  const args = ['--eval', 'process.dlopen({ exports: {} }, process.argv[1])', resolve(addon)];
  return existsSync(addon) && spawnSync(process.execPath, args, { stdio: 'ignore' }).status === 0;
}

process.chdir(root);
if (existsSync(BUILT) && !loads(BUILT)) rmSync('build', { recursive: true });
if (existsSync(BUILT) || !loads(PREBUILT)) buildAddon();
