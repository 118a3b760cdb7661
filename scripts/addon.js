// Compiles the addon with cmake-js. Paths are from the package's root, which must be the current directory.
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { fail, isInstalled, runTool } from './shell.js';
import { filesUnder, update } from './stamps.js';

// As in src/native/addon.ts.
export const BUILT = 'build/Release/uvec.node';
export const prebuiltFor = (arch) => `prebuilds/${process.platform}-${arch}/uvec.node`;
export const PREBUILT = prebuiltFor(process.arch);

const STAMP = 'build/.stamp';

/** The tools that a build needs and that are not on the PATH. */
export function missingTools(compiler = process.env.CXX?.split(' ')[0]) {
  return [['cmake'], compiler ? [compiler] : ['c++', 'g++', 'clang++'], ['make', 'ninja']]
    .filter((choices) => !choices.some(isInstalled))
    .map((choices) => choices.join(' or '));
}

// CMake refuses a build directory that was configured at another path, as after moving the checkout.
function removeIfMoved(directory) {
  const cache = `${directory}/CMakeCache.txt`;
  if (!existsSync(cache)) return;
  if (!readFileSync(cache, 'utf8').includes(`CMAKE_CACHEFILE_DIR:INTERNAL=${resolve(directory)}\n`)) {
    rmSync(directory, { recursive: true });
  }
}

/** Compiles in `directory` with these CMake variables, and returns the addon's path. */
export function compile(directory, variables = {}) {
  const missing = missingTools(variables.CMAKE_CXX_COMPILER);
  if (missing.length > 0) {
    fail(
      `building the addon needs CMake, a C++20 compiler and make. Not on the PATH: ${missing.join('; ')}.\n` +
        '  Debian, Ubuntu: sudo apt-get install cmake g++ make\n' +
        '  Fedora, RHEL:   sudo dnf install cmake gcc-c++ make',
    );
  }
  console.error(`uvec: building the addon in ${directory}/`);
  removeIfMoved(directory);
  const cmakeJs = (...args) =>
    runTool('cmake-js', 'cmake-js', [...args, '--log-level=error', `--out=${resolve(directory)}`]);
  const definitions = Object.entries(variables).map(([name, value]) => `--CD${name}=${value}`);
  // `build` alone would not configure again after a first attempt that failed.
  cmakeJs('configure', ...definitions);
  cmakeJs('build', `--parallel=${availableParallelism()}`);
  return `${directory}/Release/uvec.node`;
}

function updateBuilt(build) {
  update({ stamp: STAMP, inputs: ['CMakeLists.txt', ...filesUnder('native')], outputs: [BUILT] }, build);
}

export function buildAddon() {
  updateBuilt(() => compile('build'));
}

/** Makes `addon`, which must be from today's sources, the one in build/ until they change. */
export function adoptAddon(addon) {
  for (const path of [STAMP, BUILT]) rmSync(path, { force: true });
  updateBuilt(() => cpSync(addon, BUILT));
}
