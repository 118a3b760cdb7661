// Builds an addon that loads on every linux-x64 machine that Node's own binaries run on, with conda-forge's compiler.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from './addon.js';
import { compareVersions, inspect } from './elf.js';
import { fail, isInstalled, root } from './shell.js';

const GCC = '13';
export const GLIBC = '2.28';

const HOME = `.cache/portable-gcc${GCC}-glibc${GLIBC}`;
const PREFIX = join(root, HOME, 'toolchain');
const tool = (name) => join(PREFIX, `bin/x86_64-conda-linux-gnu-${name}`);

// libgcc_s stays shared: glibc unwinds with it, and a second unwinder cannot take over from that one.
const LIBRARIES = /^(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux-x86-64)\.so\.\d$/;
const NEWEST = { GLIBC, GCC: '7.0.0' };
const EXPORTS = ['napi_register_module_v1', 'node_api_module_get_api_version_v1'];

/** Installs the toolchain into .cache/ if need be. Returns why it cannot be had, or nothing. */
export function installToolchain() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'this machine is not linux-x64';
  if (existsSync(tool('g++'))) return undefined;
  if (!isInstalled('micromamba')) return 'micromamba is not on the PATH';
  console.error(`uvec: installing GCC ${GCC} and glibc ${GLIBC} from conda-forge`);
  const where = ['--prefix', PREFIX, '--override-channels', '--channel', 'conda-forge'];
  const packages = [`gxx_impl_linux-64=${GCC}`, `sysroot_linux-64=${GLIBC}`];
  const args = ['create', '--yes', '--quiet', ...where, ...packages];
  if (spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] }).status === 0) return undefined;
  rmSync(PREFIX, { recursive: true, force: true });
  return 'micromamba could not install the toolchain';
}

function linkerFlags() {
  const [specs, script] = ['specs', 'exports.map'].map((name) => join(root, HOME, name));
  mkdirSync(join(root, HOME), { recursive: true });
  // The compiler's built-in rules. conda-forge's add an RPATH into the toolchain.
  writeFileSync(specs, execFileSync(tool('g++'), ['-dumpspecs']));
  // Node has a C++ library of its own, and neither may bind to the other's symbols.
  writeFileSync(script, `{ global: ${EXPORTS.join('; ')}; local: *; };\n`);
  return `"-specs=${specs}" "-Wl,--version-script=${script}" -static-libstdc++ -Wl,--gc-sections,--strip-debug`;
}

/** Ends the program if `addon` depends on more than it may. */
export function checkPortable(addon) {
  const { versions, libraries, searchPaths, exported } = inspect(addon, tool('readelf'));
  const isTooNew = ([family, version]) => !NEWEST[family] || compareVersions(version, NEWEST[family]) > 0;
  const problems = [
    ...Object.entries(versions)
      .filter(isTooNew)
      .map((needed) => `needs ${needed.join('_')}`),
    ...libraries.filter((name) => !LIBRARIES.test(name)).map((name) => `needs ${name}`),
    ...searchPaths.map((path) => `searches ${path}`),
    ...exported.filter((name) => !EXPORTS.includes(name)).map((name) => `exports ${name}`),
  ];
  if (problems.length > 0) fail(`${addon} is not portable: it ${problems.join(', ')}.`);
  console.error(`uvec: the prebuilt addon needs glibc ${versions.GLIBC} or later, and no libstdc++`);
}

/** Returns the addon's path. */
export function buildPortable() {
  const addon = compile(`${HOME}/build`, {
    CMAKE_CXX_COMPILER: tool('g++'),
    CMAKE_CXX_FLAGS: `"-ffile-prefix-map=${root}=."`,
    CMAKE_MODULE_LINKER_FLAGS: linkerFlags(),
  });
  checkPortable(addon);
  return addon;
}
