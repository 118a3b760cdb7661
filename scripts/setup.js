// Brings a checkout up to date: dependencies, the addon in build/, JavaScript in dist/. Each step is skipped
// when its inputs have not changed. It runs before anything is installed, so it imports no dependency.
//
//   --typescript-only   for type checks and packing
//   --prepare           as npm's `prepare` script
import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { BUILT, buildAddon, PREBUILT } from './addon.js';
import { writeCommonJsEntries } from './entries.js';
import { fail, readJson, root, run, runTool } from './shell.js';
import { filesUnder, update } from './stamps.js';

const SETTINGS = ['tsconfig.json', 'rolldown.config.js', 'package.json', 'package-lock.json', 'scripts/entries.js'];

function installDependencies() {
  const record = 'node_modules/.package-lock.json';
  const installed = existsSync(record) ? readJson(record).packages : {};
  const isCurrent = ([path, { version, optional }]) =>
    path === '' || (installed[path] ? installed[path].version === version : optional);
  if (Object.entries(readJson('package-lock.json').packages).every(isCurrent)) return;
  console.error('uvec: installing dependencies');
  // No dependency needs its install script, and this package's own would start the build again.
  run('npm ci --include=dev --ignore-scripts', [], { shell: true }); // on Windows, npm is a batch file
}

function buildTypeScript() {
  const sources = readJson('tsconfig.json')
    .include.flatMap(filesUnder)
    .filter((path) => path.endsWith('.ts'));
  const outputs = sources
    .filter((path) => !path.endsWith('.d.ts'))
    .map((path) => join('dist', path.replace(/\.ts$/, '.js')));
  const inputs = [...SETTINGS, ...sources];
  update({ stamp: 'dist/.stamp', inputs, outputs: [...outputs, 'dist/lib/index.js'] }, () => {
    console.error('uvec: compiling TypeScript');
    for (const path of filesUnder('dist')) {
      if (!outputs.includes(path.replace(/\.(d\.ts|js)(\.map)?$/, '.js'))) rmSync(path);
    }
    runTool('typescript', 'tsc', []);
    runTool('rolldown', 'rolldown', ['--config']);
    writeCommonJsEntries();
  });
}

function prepareAddon() {
  // npm sets this in the clone from which it packs a git dependency. It runs no `prepack` script there.
  const isGitDependency = Boolean(process.env._PACOTE_NO_PREPARE_);
  if (isGitDependency || ['install', 'ci'].includes(process.env.npm_command)) buildAddon();
  if (isGitDependency) cpSync(BUILT, PREBUILT);
}

const STEPS = new Map([
  ['', [installDependencies, buildAddon, buildTypeScript]],
  ['--typescript-only', [installDependencies, buildTypeScript]],
  ['--prepare', [installDependencies, prepareAddon, buildTypeScript]],
]);

const steps = STEPS.get(process.argv.slice(2).join(' ')) ?? fail('usage: setup.js [--typescript-only | --prepare]');
process.chdir(root);
for (const step of steps) step();
