// Builds the addons that are shipped, all on Linux for x64. A target is named as in `${process.platform}-${process.arch}`.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { compile, THIS_TARGET } from './addon.js';
import { hasPackages } from './conda.js';
import { fail, isInstalled, root } from './shell.js';
import { LINUX_TARGETS } from './targets-linux.js';
import { ZIG_TARGETS } from './targets-zig.js';

const ALL = { ...LINUX_TARGETS, ...ZIG_TARGETS };
export const TARGETS = Object.keys(ALL);

/** Installs the toolchain into .cache/ if need be. Returns why it cannot be had, or nothing. */
export function installToolchain(target) {
  const { toolchain, packages } = ALL[target];
  if (THIS_TARGET !== 'linux-x64') return 'this machine is not linux-x64';
  if (hasPackages(toolchain, packages)) return undefined;
  if (!isInstalled('micromamba')) return 'micromamba is not on the PATH';
  console.error(`uvec: installing ${packages.join(' and ')} from conda-forge`);
  const args = ['create', '--yes', '--quiet', '--prefix', toolchain, '--override-channels', '--channel', 'conda-forge'];
  if (spawnSync('micromamba', [...args, ...packages], { stdio: ['ignore', 2, 2] }).status === 0) return undefined;
  rmSync(toolchain, { recursive: true, force: true });
  return 'micromamba could not install the toolchain';
}

/** Ends the program if `addon` depends on more than it may. */
export function checkPortable(addon, target) {
  const problems = ALL[target].problemsOf(addon);
  if (problems.length > 0) fail(`${addon} is not portable: it ${problems.join(', ')}.`);
  console.error(`uvec: the addon for ${target} needs ${ALL[target].needs}`);
}

/** Returns the addon's path, or ends the program. `more` are further CMake variables. */
export function buildPortable(target, more = {}) {
  const obstacle = installToolchain(target);
  if (obstacle) fail(`the addon for ${target} cannot be built: ${obstacle}.`);
  const { home, variables } = ALL[target];
  const addon = compile(`${home}/build`, { CMAKE_CXX_FLAGS: `"-ffile-prefix-map=${root}=."`, ...variables(), ...more });
  checkPortable(addon, target);
  return addon;
}
