// Runs the addon for Windows that is shipped under Wine: `uvec info`, the suite, and a short stress with kills.
// It needs Debian on x64 and micromamba, and installs the rest. Arguments go to vitest.
import { spawnSync } from 'node:child_process';
import { closeSync, cpSync, mkdirSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUILT } from './addon.js';
import { condaPrefix } from './conda.js';
import { buildPortable } from './portable.js';
import { withScratchCopy } from './scratch.js';
import { fail, isInstalled, root, run } from './shell.js';
import { update } from './stamps.js';
import { ZIG_TARGETS } from './targets-zig.js';

const HOME = join(root, '.cache/windows');
const STRESS = '--seconds=20 --threads=4 --devices=emu:0,emu:1 --seed=1 --kill=1 --faults=0.01';
/** Node 24 does not start under Debian 12's Wine 8. */
const NODE = process.env.UVEC_WINDOWS_NODE ?? '22';

// Node and Python get Microsoft's own C library, which lies beside them. Wine's lacks some of its functions.
const env = {
  ...process.env,
  WINEDLLOVERRIDES: 'ucrtbase=n,b',
  WINEPREFIX: join(HOME, 'wine'),
  WINEDEBUG: '-all',
  MKL_THREADING_LAYER: 'SEQUENTIAL', // NumPy's threads would need a library that lies off the PATH

  NO_COLOR: '1',
};
const FOR_WINDOWS = ['--platform=win-64'];

/** vitest's bundler takes its random numbers from a library that Wine has only from version 9. */
const RANDOM_NUMBERS = `extern "C" unsigned char SystemFunction036(void*, unsigned long);
extern "C" __declspec(dllexport) int ProcessPrng(void* to, unsigned long long bytes) { return SystemFunction036(to, bytes); }`;

function prepareWine() {
  if (!isInstalled('wine')) {
    const apt = (...args) => (process.getuid() === 0 ? run('apt-get', args) : run('sudo', ['apt-get', ...args]));
    apt('update');
    apt('install', '--yes', '--no-install-recommends', 'wine', 'wine64');
  }
  const [source, library] = [
    join(HOME, 'random.cc'),
    join(env.WINEPREFIX, 'drive_c/windows/system32/bcryptprimitives.dll'),
  ];
  mkdirSync(HOME, { recursive: true });
  writeFileSync(source, RANDOM_NUMBERS);
  update({ stamp: join(HOME, 'wine.stamp'), inputs: [source], outputs: [library] }, () => {
    run('wine', ['winecfg', '-v', 'win10'], { env });
    run(ZIG_TARGETS['win32-x64'].variables().CMAKE_CXX_COMPILER, ['-O2', '-shared', source, '-o', library]);
  });
}

/** The dependencies, with their binaries for Windows. */
function installModules() {
  const [folder, inputs] = [join(HOME, 'modules'), ['package.json', 'package-lock.json']];
  update({ stamp: join(HOME, 'modules.stamp'), inputs, outputs: [folder] }, () => {
    for (const file of inputs) cpSync(file, join(folder, file));
    run('npm', ['ci', '--os=win32', '--cpu=x64', '--include=dev', '--ignore-scripts', `--prefix=${folder}`]);
  });
  return join(folder, 'node_modules');
}

/** Node under Wine cannot use a Unix pipe or terminal, so its output goes through a file. */
function passesUnderWine(cwd, ...command) {
  const log = join(HOME, 'output.log');
  const output = openSync(log, 'w');
  const { status } = spawnSync('wine', command, { cwd, env, stdio: ['ignore', output, output] });
  closeSync(output);
  process.stdout.write(readFileSync(log));
  return status === 0;
}

process.chdir(root);
const addon = buildPortable('win32-x64');
prepareWine();
const [node, python] = [
  join(condaPrefix(`windows/node-${NODE}`, [`nodejs=${NODE}`, 'ucrt'], FOR_WINDOWS), 'node.exe'),
  condaPrefix('windows/numpy', ['numpy'], FOR_WINDOWS),
];
const modules = installModules();

// The folder's name has a space and a letter outside the system's code page, as a user's home may.
const passed = withScratchCopy('windows Ж', (copy) => {
  cpSync('dist', join(copy, 'dist'), { recursive: true });
  cpSync(addon, join(copy, BUILT));
  rmSync(join(copy, 'node_modules'));
  run('cp', ['--archive', modules, copy]); // through a link, Node and vitest would each find their own copy of a package
  mkdirSync(join(copy, '.cache'));
  symlinkSync(python, join(copy, '.cache/numpy'));
  return [
    ['dist/cli/main.js', 'info'],
    ['node_modules/vitest/vitest.mjs', 'run', '--testTimeout=120000', ...process.argv.slice(2)],
    ['dist/cli/main.js', 'stress', ...STRESS.split(' ')],
  ].every((args) => passesUnderWine(copy, node, ...args));
});
if (!passed) fail('the addon for Windows fails under Wine.');
console.log('The suite and the stress harness pass on the addon for Windows, under Wine.');
