// Compiles the addon with CMake. Paths are from the package's root, which must be the current directory.
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { fail, folderOf, isInstalled, run } from './shell.js';
import { filesUnder, update } from './stamps.js';

export const THIS_TARGET = `${process.platform}-${process.arch}`;
// As in src/native/addon.ts.
export const BUILT = 'build/Release/uvec.node';
export const prebuiltFor = (target) => `prebuilds/${target}/uvec.node`;
export const PREBUILT = prebuiltFor(THIS_TARGET);

const STAMP = 'build/.stamp';

/** For each system, the programs of which a build needs one each, and how to get them. */
const SYSTEMS = {
  linux: {
    compilers: ['c++', 'g++', 'clang++'],
    makers: ['make', 'ninja'],
    remedy:
      '  Debian, Ubuntu: sudo apt-get install cmake g++ make\n  Fedora, RHEL:   sudo dnf install cmake gcc-c++ make',
  },
  darwin: {
    compilers: ['c++', 'clang++'],
    makers: ['make', 'ninja'],
    remedy: '  xcode-select --install  (Xcode 16 or later)\n  brew install cmake',
  },
  win32: {
    compilers: ['x86_64-w64-mingw32-clang++'],
    makers: ['ninja'],
    remedy:
      '  winget install Kitware.CMake Ninja-build.Ninja MartinStorsjo.LLVM-MinGW.UCRT\n' +
      "Visual Studio's compiler will not do. A package from npm or a tarball needs none of this.",
  },
};
const system = SYSTEMS[process.platform] ?? fail(`it runs on Linux, macOS and Windows, not on ${process.platform}.`);

/** The tools that a build needs and that are not on the PATH. */
export function missingTools(compiler = process.env.CXX?.split(' ')[0]) {
  return [['cmake'], compiler ? [compiler] : system.compilers, system.makers]
    .filter((choices) => !choices.some(isInstalled))
    .map((choices) => choices.join(' or '));
}

const forCMake = (path) => resolve(path).replaceAll('\\', '/');

// CMake refuses a build directory that was configured at another path, as after moving the checkout.
function removeIfMoved(directory) {
  const cache = `${directory}/CMakeCache.txt`;
  if (!existsSync(cache)) return;
  const madeAt = /^CMAKE_CACHEFILE_DIR:INTERNAL=(.*)/m.exec(readFileSync(cache, 'utf8'))?.[1];
  if (madeAt?.toLowerCase() !== forCMake(directory).toLowerCase()) rmSync(directory, { recursive: true });
}

/** Compiles in `directory` with these CMake variables, and returns the addon's path. */
export function compile(directory, variables = {}) {
  const missing = missingTools(variables.CMAKE_CXX_COMPILER);
  if (missing.length > 0) {
    fail(
      `building the addon needs CMake and a C++20 compiler. Not on the PATH: ${missing.join('; ')}.\n${system.remedy}`,
    );
  }
  console.error(`uvec: building the addon in ${directory}/`);
  removeIfMoved(directory);
  const definitions = Object.entries({
    CMAKE_BUILD_TYPE: 'Release',
    NODE_API_HEADERS: forCMake(folderOf('node-api-headers')),
    NODE_ADDON_API: forCMake(folderOf('node-addon-api')),
    ...variables,
  }).map(([name, value]) => `-D${name}=${value}`);
  // CMake reads these two only when it first configures a directory.
  const env = {
    CXX: system.compilers.find(isInstalled),
    ...(isInstalled('ninja') && { CMAKE_GENERATOR: 'Ninja' }),
    ...process.env,
  };
  run('cmake', ['-S', '.', '-B', directory, '--log-level=WARNING', ...definitions], { env });
  run('cmake', ['--build', directory, '--parallel', `${availableParallelism()}`]);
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
