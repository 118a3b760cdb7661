// The addons for Linux, which load wherever Node's own binaries run. conda-forge's GCC builds them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compareVersions, inspect } from './elf.js';
import { root } from './shell.js';

export const GLIBC = '2.28';

// libgcc_s stays shared: glibc unwinds with it, and a second unwinder cannot take over from that one.
const LIBRARIES = /^(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux-(x86-64|aarch64))\.so\.\d$/;
const NEWEST = { GLIBC, GCC: '7.0.0' };
export const EXPORTS = ['napi_register_module_v1', 'node_api_module_get_api_version_v1'];

function linuxTarget(arch, machine, platform, gcc) {
  const home = `.cache/portable-${arch}-gcc${gcc}-glibc${GLIBC}`;
  const toolchain = join(root, home, 'toolchain');
  const tool = (name) => join(toolchain, `bin/${machine}-conda-linux-gnu-${name}`);

  function linkerFlags() {
    const [specs, script] = ['specs', 'exports.map'].map((name) => join(root, home, name));
    mkdirSync(join(root, home), { recursive: true });
    // The compiler's built-in rules. conda-forge's add an RPATH into the toolchain.
    writeFileSync(specs, execFileSync(tool('g++'), ['-dumpspecs']));
    // Node has a C++ library of its own, and neither may bind to the other's symbols.
    writeFileSync(script, `{ global: ${EXPORTS.join('; ')}; local: *; };\n`);
    return `"-specs=${specs}" "-Wl,--version-script=${script}" -static-libstdc++ -Wl,--gc-sections,--strip-debug`;
  }

  function problemsOf(addon) {
    const { machine: found, versions, libraries, searchPaths, exported } = inspect(addon, tool('readelf'));
    const isTooNew = ([family, version]) => !NEWEST[family] || compareVersions(version, NEWEST[family]) > 0;
    return [
      ...(found.toLowerCase().replace('-', '_').includes(machine) ? [] : [`is for ${found}`]),
      ...Object.entries(versions)
        .filter(isTooNew)
        .map((needed) => `needs ${needed.join('_')}`),
      ...libraries.filter((name) => !LIBRARIES.test(name)).map((name) => `needs ${name}`),
      ...searchPaths.map((path) => `searches ${path}`),
      ...exported.filter((name) => !EXPORTS.includes(name)).map((name) => `exports ${name}`),
    ];
  }

  return {
    home,
    toolchain,
    packages: [`gxx_impl_${platform}=${gcc}`, `sysroot_${platform}=${GLIBC}`],
    variables: () => ({
      CMAKE_SYSTEM_NAME: 'Linux',
      UVEC_SYSTEM: 'Linux',
      CMAKE_SYSTEM_PROCESSOR: machine,
      CMAKE_CXX_COMPILER: tool('g++'),
      CMAKE_SHARED_LINKER_FLAGS: linkerFlags(),
    }),
    problemsOf,
    needs: `glibc ${GLIBC}, and no libstdc++`,
  };
}

export const LINUX_TARGETS = {
  'linux-x64': linuxTarget('x64', 'x86_64', 'linux-64', '13'),
  'linux-arm64': linuxTarget('arm64', 'aarch64', 'linux-aarch64', '14'),
};
