// Installs the package into empty projects outside the checkout, from a tarball and from a git URL, and uses it there.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { prebuiltFor } from './addon.js';
import { entries } from './entries.js';
import { checkPortable, installToolchain, TARGETS } from './portable.js';
import { copyWorkingTree } from './scratch.js';
import { fail, readJson, root } from './shell.js';

const STRESS = [
  'stress',
  '--seconds=2',
  '--threads=2',
  '--devices=emu:0,emu:1',
  '--seed=1',
  '--kill=2',
  '--faults=0.01',
];

/** Installed into the scratch project only. */
const USERS_TOOLS = ['jest@30', 'esbuild@0.28', 'pnpm@12'];

const NODE_TYPES = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
const KERNEL_RESULT = '10,28,62,112\n';

const scratch = mkdtempSync(join(tmpdir(), 'uvec-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

function folder(name) {
  mkdirSync(join(scratch, name));
  return join(scratch, name);
}

/** Returns a function that runs a program in `cwd`, and resolves to what it printed. */
function shell(cwd, PATH = process.env.PATH) {
  // What `npm run` has set would point a nested npm back at the checkout.
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local_prefix)/.test(name));
  const env = { ...Object.fromEntries(inherited), PATH, FORCE_COLOR: undefined };
  return async (command, ...args) => {
    const { stdout } = await promisify(execFile)(command, args, { cwd, env, timeout: 600_000 }).catch((error) => {
      throw new Error(`in ${cwd}: ${error.message}${error.stdout ?? ''}`);
    });
    return stdout;
  };
}

const tool = (name) => join(root, 'node_modules/.bin', name);
const usersPath = process.env.PATH.split(delimiter).filter((directory) => !directory.includes('node_modules'));

/** A PATH with Node, npm and a shell, and no compiler. */
function barePath() {
  const bin = folder('bin');
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['npm', 'sh']) {
    symlinkSync(usersPath.map((directory) => join(directory, name)).find(existsSync), join(bin, name));
  }
  return bin;
}

function newProject(name, PATH) {
  const path = folder(name);
  writeFileSync(join(path, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  const run = shell(path, PATH);
  return {
    path,
    run,
    install: (...args) => run('npm', 'install', '--prefer-offline', ...args),
    uvec: (...args) => run('node_modules/.bin/uvec', ...args),
  };
}

/** The README's `// main.js` block, with the other files beside it. */
async function runFirstExample({ path, run }) {
  const readme = readFileSync(join(root, 'README.md'), 'utf8');
  const blocks = [...readme.matchAll(/^```js\n(\/\/ ([\w.-]+)\n[\s\S]*?)^```/gm)];
  const first = blocks.findIndex(([, , file]) => file === 'main.js');
  assert(first >= 0, 'README.md has no block that starts with `// main.js`');
  for (const [, code, file] of blocks) writeFileSync(join(path, file), code);

  const output = await run('node', 'main.js');
  let lines = output.split('\n').map((line) => line.trim());
  for (const [, text] of blocks[first][1].matchAll(/\/\/ prints: (.*?) *$/gm)) {
    assert(lines.includes(text), `the README's example did not print ${text}, but:\n${output}`);
    lines = lines.slice(lines.indexOf(text) + 1);
  }
}

async function use(project) {
  await runFirstExample(project);
  assert.equal(JSON.parse(await project.uvec('info', '--json')).addon.prebuilt, true);
  await project.uvec(...STRESS);
}

/** As CommonJS, and under the tools that load modules in their own way. */
async function useWithTools({ path, run }) {
  cpSync(join(root, 'test/package'), path, { recursive: true });
  const specifiers = entries().map(({ specifier }) => specifier);
  await run('node', 'required.cjs', ...specifiers);
  await run(tool('tsx'), 'required.cjs', ...specifiers);
  for (const file of ['typed.mts', 'typed.cts', 'pool.mts']) await run(tool('tsx'), file);
  for (const module of ['node16', 'nodenext']) {
    await run(tool('tsc'), '--noEmit', '--strict', '--module', module, ...NODE_TYPES, 'typed.mts', 'typed.cts');
  }
  await run(tool('vitest'), 'run', '--globals', 'user.spec.js');
  writeFileSync(join(path, 'jest/package.json'), '{}');
  await shell(join(path, 'jest'))('../node_modules/.bin/jest');
}

/** A kernel's `uses` must survive each tool that rewrites its text. user.spec.js has it under vitest. */
async function useKernelWithTools({ path, run }) {
  const main = (folder) => `${folder}/main.js`;
  assert.equal(await run(tool('tsx'), 'uses/main.ts'), KERNEL_RESULT);
  for (const [folder, type] of Object.entries({ 'uses-esm': 'module', 'uses-cjs': 'commonjs' })) {
    cpSync(join(path, 'uses'), join(path, folder), { recursive: true });
    writeFileSync(join(path, folder, 'package.json'), JSON.stringify({ type }));
    await run(tool('tsc'), '--strict', '--module', 'nodenext', ...NODE_TYPES, `${folder}/main.ts`);
    assert.equal(await run('node', main(folder)), KERNEL_RESULT);
  }
  for (const more of [[], ['--keep-names']]) {
    const flags = ['--bundle', '--minify', '--platform=node', '--format=esm', '--external:uvec', ...more];
    await run('node_modules/.bin/esbuild', 'uses/main.ts', ...flags, `--outfile=${main('out')}`);
    assert.equal(await run('node', main('out')), KERNEL_RESULT);
  }
}

/** A bundle works with uvec outside it, and otherwise says so. */
async function useWithEsbuild({ run }) {
  for (const app of ['app.js', 'pool-app.js']) {
    for (const [format, file] of Object.entries({ cjs: 'out/app.cjs', esm: 'out/app.mjs' })) {
      const bundle = [app, '--bundle', '--platform=node', `--format=${format}`, `--outfile=${file}`];
      await run('node_modules/.bin/esbuild', ...bundle, '--external:uvec');
      assert.equal(await run('node', file), '7 UVecPool\n');
      await run('node_modules/.bin/esbuild', ...bundle);
      await assert.rejects(run('node', file), /ERR_UVEC_DRIVER: .*--external:uvec/);
    }
  }
}

async function useWithPnpm(pnpm, tarball) {
  const project = newProject('with-pnpm', usersPath.join(delimiter));
  await project.run(pnpm, 'add', '--store-dir', folder('pnpm-store'), tarball);
  await use(project);
}

async function checkTarball() {
  const run = shell(root);
  const [{ filename }] = Object.values(JSON.parse(await run('npm', 'pack', '--json', '--pack-destination', scratch)));
  const tarball = join(scratch, filename);
  await run(tool('publint'), '--strict', tarball);
  await run(tool('attw'), tarball, '--exclude-entrypoints', 'python/uvec_client.py');

  const project = newProject('from-tarball', barePath());
  const installed = join(project.path, 'node_modules/uvec');
  await project.install('--ignore-scripts', tarball);
  for (const target of process.env.UVEC_PREBUILDS?.split(',') ?? TARGETS)
    if (!installToolchain(target)) checkPortable(join(installed, prebuiltFor(target)), target);
  await project.run('node', join(installed, 'scripts/install.js')); // it has no compiler, so it must do nothing
  await use(project);
  await project.uvec('bench', '--device=emu:0', '--tiny');
  await project.run('node', join(installed, 'dist/bench/peers/bare-gpu.js')); // what a GPU adds to that, with koffi

  const { peerDependencies = {}, devDependencies } = readJson(join(root, 'package.json'));
  const peers = Object.keys(peerDependencies).map((name) => `${name}@${devDependencies[name]}`);
  await project.install('--ignore-scripts', ...peers);
  await project.install(...USERS_TOOLS);
  await useWithTools(project);
  await useKernelWithTools(project);
  await useWithEsbuild(project);
  await useWithPnpm(join(project.path, 'node_modules/.bin/pnpm'), tarball);
  console.log(`${filename} works with no compiler and no install script.`);
}

async function checkGitUrl() {
  const repository = folder('repository');
  copyWorkingTree(repository);
  const git = (...args) => shell(repository)('git', '-c', 'user.name=test', '-c', 'user.email=test@invalid', ...args);
  await git('init');
  await git('add', '--all');
  await git('commit', '--no-verify', '--no-gpg-sign', '--message=The working tree');

  const project = newProject('from-git', usersPath.join(delimiter));
  await project.install(`git+file://${repository}`);
  await use(project);
  console.log('The git URL builds and works.');
}

for (const { specifier, conditions, commonJs } of entries()) {
  const wanted = JSON.stringify(commonJs);
  if (JSON.stringify(Object.entries(conditions)[0]) !== `["require",${wanted}]`) {
    fail(`in package.json, the conditions of ${specifier} must start with "require": ${wanted}`);
  }
}

const outcomes = await Promise.allSettled([checkTarball(), checkGitUrl()]);
const problems = outcomes.filter(({ status }) => status === 'rejected').map(({ reason }) => reason.message);
if (problems.length > 0) fail(problems.join('\nuvec: '));
