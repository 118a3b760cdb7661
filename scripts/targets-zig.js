// The addons for macOS and Windows. Zig's Clang builds them on Linux, and brings the systems' headers and libc++.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { root } from './shell.js';
import { EXPORTS } from './targets-linux.js';

/** The oldest that Node 24 runs on. Apple's headers then refuse any function that came later. */
const MACOS = '13.5';

const toolchain = join(root, '.cache/zig-0.15/toolchain');
const packages = ['zig=0.15', 'llvm-tools=20'];
export const llvmTool = (name, ...args) =>
  execFileSync(join(toolchain, `bin/llvm-${name}`), args, { encoding: 'utf8', maxBuffer: 2 ** 26 });
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** CMake wants each tool as one program. */
function wrap(home, name, command) {
  const path = join(root, home, name);
  mkdirSync(join(root, home), { recursive: true });
  const caches = ['GLOBAL', 'LOCAL'].map((kind) => `ZIG_${kind}_CACHE_DIR="${toolchain}/../cache"`).join(' ');
  writeFileSync(path, `#!/bin/sh\n${caches} exec "${toolchain}/bin/zig" ${command} "$@"\n`, { mode: 0o755 });
  return path;
}

/** Version 8 of Node-API, and the functions of libuv and zlib that Node exports on every system. */
function exportsOfNode() {
  const { js_native_api_symbols, node_api_symbols } = createRequire(import.meta.url)('node-api-headers').symbols.v8;
  const others = readFileSync(join(root, 'native/platform/windows/node_exports.def'), 'utf8').match(/^\w+$/gm);
  return [...js_native_api_symbols, ...node_api_symbols, ...others];
}

/** The symbols that a macOS addon takes from the system's library, and those that it expects the process to have. */
export function importsOfMacAddon(addon) {
  const listed = llvmTool('nm', '--undefined-only', '--format=darwin', addon);
  return {
    fromSystem: all(listed, /external (\S+) \(from libSystem\)/g),
    fromNode: all(listed, /external _(\S+)(?! ?\(from libSystem\))(?: \(.*\))?$/gm),
  };
}

/** The linker's own symbols, and `new`, `delete` and the names of plain function types, for which macOS picks one definition for the whole process. */
const ALWAYS_EXPORTED = /^(__dso_handle|_mh_dylib_header|_Z(dl|da|nw|na|T[IS]P?F)\w+)$/;

function problemsOnMac(addon, processor) {
  const headers = llvmTool('objdump', '--macho', '--private-headers', addon);
  const { fromSystem, fromNode } = importsOfMacAddon(addon);
  const ofSystem = new Set(readFileSync(join(toolchain, 'lib/zig/libc/darwin/libSystem.tbd'), 'utf8').match(/[\w$]+/g));
  const [ofNode, libraries] = [exportsOfNode(), all(headers, /LC_LOAD_\w*DYLIB\n.*\n +name (\S+)/g)];
  const exported = all(llvmTool('objdump', '--macho', '--exports-trie', addon), /^0x\w+ +_(\S+)/gm);
  return [
    ...(headers.includes(processor === 'aarch64' ? 'ARM64' : 'X86_64') ? [] : ['is for another processor']),
    ...(headers.includes(`minos ${MACOS}`) ? [] : [`is not for macOS ${MACOS}`]),
    ...(processor !== 'aarch64' || headers.includes('LC_CODE_SIGNATURE') ? [] : ['has no signature']),
    ...libraries.filter((name) => name !== '/usr/lib/libSystem.B.dylib').map((name) => `needs ${name}`),
    ...fromSystem.filter((name) => !ofSystem.has(name)).map((name) => `needs ${name}, which macOS lacks`),
    ...fromNode.filter((name) => !ofNode.includes(name)).map((name) => `needs ${name}, which Node lacks`),
    ...exported
      .filter((name) => !EXPORTS.includes(name) && !ALWAYS_EXPORTED.test(name))
      .map((name) => `exports ${name}`),
    ...EXPORTS.filter((name) => !exported.includes(name)).map((name) => `does not export ${name}`),
  ];
}

function problemsOnWindows(addon) {
  const libraries = all(llvmTool('readobj', '--coff-imports', addon), /^ {2}Name: (\S+)/gm);
  const exported = all(llvmTool('readobj', '--coff-exports', addon), /^ {2}Name: (\S+)/gm);
  const isAlwaysThere = (name) => /^(node\.exe|(kernel|advapi)32\.dll|api-ms-win-(core|crt)-.*)$/i.test(name);
  return [
    ...libraries.filter((name) => !isAlwaysThere(name)).map((name) => `needs ${name}`),
    ...EXPORTS.filter((name) => !exported.includes(name)).map((name) => `does not export ${name}`),
  ];
}

function zigTarget(name, system, processor, triple, rest) {
  const home = `.cache/zig-0.15/${name}`;
  const variables = () => ({
    CMAKE_SYSTEM_NAME: system,
    CMAKE_SYSTEM_PROCESSOR: processor,
    CMAKE_CXX_COMPILER: wrap(home, 'c++', `c++ -target ${processor}-${triple} -g0`),
    CMAKE_DLLTOOL: wrap(home, 'dlltool', 'dlltool'),
    CMAKE_SHARED_LINKER_FLAGS: '-s',
  });
  return [name, { home, toolchain, packages, variables, ...rest }];
}

const macTarget = (name, processor) =>
  zigTarget(name, 'Darwin', processor, `macos.${MACOS}`, {
    problemsOf: (addon) => problemsOnMac(addon, processor),
    needs: `macOS ${MACOS}, and only symbols that it and Node export`,
  });

export const ZIG_TARGETS = Object.fromEntries([
  macTarget('darwin-arm64', 'aarch64'),
  macTarget('darwin-x64', 'x86_64'),
  zigTarget('win32-x64', 'Windows', 'x86_64', 'windows-gnu', {
    problemsOf: problemsOnWindows,
    needs: 'node.exe, and only libraries that come with Windows 10',
  }),
]);
