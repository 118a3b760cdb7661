// Builds addons that load on every Linux machine that Node's own binaries run on, with conda-forge's compilers for x64.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from './addon.js';
import { compareVersions, inspect } from './elf.js';
import { fail, isInstalled, root } from './shell.js';

export const GLIBC = '2.28';

/** By Node's name for the processor. */
const TARGETS = {
  x64: { machine: 'x86_64', platform: 'linux-64', gcc: '13' },
  arm64: { machine: 'aarch64', platform: 'linux-aarch64', gcc: '14' },
};
export const ARCHITECTURES = Object.keys(TARGETS);

const homeOf = (arch) => `.cache/portable-${arch}-gcc${TARGETS[arch].gcc}-glibc${GLIBC}`;
const prefixOf = (arch) => join(root, homeOf(arch), 'toolchain');
const tool = (arch, name) => join(prefixOf(arch), `bin/${TARGETS[arch].machine}-conda-linux-gnu-${name}`);

// libgcc_s stays shared: glibc unwinds with it, and a second unwinder cannot take over from that one.
const LIBRARIES = /^(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux-(x86-64|aarch64))\.so\.\d$/;
const NEWEST = { GLIBC, GCC: '7.0.0' };
const EXPORTS = ['napi_register_module_v1', 'node_api_module_get_api_version_v1'];

/** Installs the toolchain into .cache/ if need be. Returns why it cannot be had, or nothing. */
export function installToolchain(arch) {
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'this machine is not linux-x64';
  if (existsSync(tool(arch, 'g++'))) return undefined;
  if (!isInstalled('micromamba')) return 'micromamba is not on the PATH';
  const { platform, gcc } = TARGETS[arch];
  console.error(`uvec: installing GCC ${gcc} and glibc ${GLIBC} for ${arch} from conda-forge`);
  const where = ['--prefix', prefixOf(arch), '--override-channels', '--channel', 'conda-forge'];
  const packages = [`gxx_impl_${platform}=${gcc}`, `sysroot_${platform}=${GLIBC}`];
  const args = ['create', '--yes', '--quiet', ...where, ...packages];
  if (spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] }).status === 0) return undefined;
  rmSync(prefixOf(arch), { recursive: true, force: true });
  return 'micromamba could not install the toolchain';
}

function linkerFlags(arch) {
  const [specs, script] = ['specs', 'exports.map'].map((name) => join(root, homeOf(arch), name));
  mkdirSync(join(root, homeOf(arch)), { recursive: true });
  // The compiler's built-in rules. conda-forge's add an RPATH into the toolchain.
  writeFileSync(specs, execFileSync(tool(arch, 'g++'), ['-dumpspecs']));
  // Node has a C++ library of its own, and neither may bind to the other's symbols.
  writeFileSync(script, `{ global: ${EXPORTS.join('; ')}; local: *; };\n`);
  return `"-specs=${specs}" "-Wl,--version-script=${script}" -static-libstdc++ -Wl,--gc-sections,--strip-debug`;
}

/** Ends the program if `addon` depends on more than it may. */
export function checkPortable(addon, arch) {
  const { machine, versions, libraries, searchPaths, exported } = inspect(addon, tool(arch, 'readelf'));
  const isTooNew = ([family, version]) => !NEWEST[family] || compareVersions(version, NEWEST[family]) > 0;
  const problems = [
    ...(machine.toLowerCase().replace('-', '_').includes(TARGETS[arch].machine) ? [] : [`is for ${machine}`]),
    ...Object.entries(versions)
      .filter(isTooNew)
      .map((needed) => `needs ${needed.join('_')}`),
    ...libraries.filter((name) => !LIBRARIES.test(name)).map((name) => `needs ${name}`),
    ...searchPaths.map((path) => `searches ${path}`),
    ...exported.filter((name) => !EXPORTS.includes(name)).map((name) => `exports ${name}`),
  ];
  if (problems.length > 0) fail(`${addon} is not portable: it ${problems.join(', ')}.`);
  console.error(`uvec: the prebuilt addon for ${arch} needs glibc ${versions.GLIBC} or later, and no libstdc++`);
}

/** Returns the addon's path. */
export function buildPortable(arch) {
  const addon = compile(`${homeOf(arch)}/build`, {
    CMAKE_SYSTEM_NAME: 'Linux',
    CMAKE_SYSTEM_PROCESSOR: TARGETS[arch].machine,
    CMAKE_CXX_COMPILER: tool(arch, 'g++'),
    CMAKE_CXX_FLAGS: `"-ffile-prefix-map=${root}=."`,
    CMAKE_MODULE_LINKER_FLAGS: linkerFlags(arch),
  });
  checkPortable(addon, arch);
  return addon;
}
