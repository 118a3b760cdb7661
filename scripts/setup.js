// Brings a checkout up to date: dependencies, the addon in build/, JavaScript in dist/. Each step is skipped
// when its inputs have not changed. It runs before anything is installed, so it imports only Node's own modules.
//
//   --addon-only        for installing the package, which comes with its dependencies and dist/
//   --typescript-only   for packing and type checks
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fail, isInstalled, root, run } from './shell.js';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function filesUnder(directory) {
  if (!existsSync(directory)) return [];
  return readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .sort();
}

/** Runs a dependency's command, wherever the package manager has put it. */
function runTool(dependency, command, args) {
  const manifest = createRequire(import.meta.url).resolve(`${dependency}/package.json`);
  const { bin } = readJson(manifest);
  run(process.execPath, [join(dirname(manifest), bin[command] ?? bin), ...args]);
}

/** Calls `build` unless all `outputs` exist and `stamp` shows that they were made from these very `inputs`. */
function update({ stamp, inputs, outputs }, build) {
  const hash = createHash('sha256');
  for (const path of inputs) hash.update(`${path}\0`).update(readFileSync(path));
  const digest = hash.digest('hex');
  if ([stamp, ...outputs].every(existsSync) && readFileSync(stamp, 'utf8') === digest) return;
  rmSync(stamp, { force: true });
  build();
  writeFileSync(stamp, digest);
}

function installDependencies() {
  const record = 'node_modules/.package-lock.json';
  const installed = existsSync(record) ? readJson(record).packages : {};
  const isCurrent = ([path, { version, optional }]) =>
    path === '' || (installed[path] ? installed[path].version === version : optional);
  if (Object.entries(readJson('package-lock.json').packages).every(isCurrent)) return;
  console.error('uvec: installing dependencies');
  // No dependency needs its install script, and this package's own would start this file again.
  run('npm', ['ci', '--include=dev', '--ignore-scripts']);
}

function requireBuildTools() {
  const compilers = process.env.CXX ? [process.env.CXX.split(' ')[0]] : ['c++', 'g++', 'clang++'];
  const missing = [['cmake'], compilers, ['make', 'ninja']].filter((choices) => !choices.some(isInstalled));
  if (missing.length === 0) return;
  fail(
    'building the addon needs CMake, a C++20 compiler and make. ' +
      `Not on the PATH: ${missing.map((choices) => choices.join(' or ')).join('; ')}.\n` +
      '  Debian, Ubuntu: sudo apt-get install cmake g++ make\n' +
      '  Fedora, RHEL:   sudo dnf install cmake gcc-c++ make',
  );
}

// CMake refuses a build directory that was configured at another path, as after moving the checkout.
function removeMovedBuild() {
  const cache = 'build/CMakeCache.txt';
  if (!existsSync(cache)) return;
  if (!readFileSync(cache, 'utf8').includes(`CMAKE_CACHEFILE_DIR:INTERNAL=${resolve('build')}\n`)) {
    rmSync('build', { recursive: true });
  }
}

function buildAddon() {
  const inputs = ['CMakeLists.txt', ...filesUnder('native')];
  update({ stamp: 'build/.stamp', inputs, outputs: ['build/Release/uvec.node'] }, () => {
    requireBuildTools();
    console.error('uvec: building the addon');
    removeMovedBuild();
    // `build` alone would not configure again after a first attempt that failed.
    runTool('cmake-js', 'cmake-js', ['configure', '--log-level=error']);
    runTool('cmake-js', 'cmake-js', ['build', '--log-level=error', `--parallel=${availableParallelism()}`]);
  });
}

function buildTypeScript() {
  const sources = readJson('tsconfig.json')
    .include.flatMap(filesUnder)
    .filter((path) => path.endsWith('.ts'));
  const outputs = sources
    .filter((path) => !path.endsWith('.d.ts'))
    .map((path) => join('dist', path.replace(/\.ts$/, '.js')));
  const inputs = ['tsconfig.json', 'rolldown.config.js', 'package-lock.json', ...sources];
  update({ stamp: 'dist/.stamp', inputs, outputs: [...outputs, 'dist/lib/index.js'] }, () => {
    console.error('uvec: compiling TypeScript');
    for (const path of filesUnder('dist')) {
      if (!outputs.includes(path.replace(/\.(d\.ts|js)(\.map)?$/, '.js'))) rmSync(path);
    }
    runTool('typescript', 'tsc', []);
    runTool('rolldown', 'rolldown', ['--config']);
  });
}

const STEPS = new Map([
  ['', [installDependencies, buildAddon, buildTypeScript]],
  ['--addon-only', [buildAddon]],
  ['--typescript-only', [installDependencies, buildTypeScript]],
]);

const steps = STEPS.get(process.argv.slice(2).join(' ')) ?? fail('usage: setup.js [--addon-only | --typescript-only]');
process.chdir(root);
for (const step of steps) step();
