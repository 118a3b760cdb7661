// The package's install script. It builds the addon, unless the prebuilt one loads on this machine.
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

function needsBuild() {
  const isCheckout = existsSync('tsconfig.json');
  // npm sets this in the clone from which it packs a git dependency. It runs this script again where it unpacks that.
  if (isCheckout) return !process.env._PACOTE_NO_PREPARE_;
  return existsSync(BUILT) || !loads(PREBUILT);
}

process.chdir(root);
if (existsSync(BUILT) && !loads(BUILT)) rmSync('build', { recursive: true });
if (needsBuild()) buildAddon();
