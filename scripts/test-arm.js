// Runs the contract suite and a short stress on the addon for arm64 that is shipped, under qemu-user. It needs Debian
// on x64. qemu runs the code on this machine's processor, so this shows nothing about Arm's ordering of memory.
// Arguments replace the suite's files.
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { prebuiltFor } from './addon.js';
import { buildPortable } from './portable.js';
import { withScratchCopy } from './scratch.js';
import { fail, isInstalled, root, run } from './shell.js';

/** The first release whose Node is new enough. */
const DEBIAN = 'trixie';
const HOME = join(root, `.cache/arm64-${DEBIAN}`);
const SYSTEM = join(HOME, 'root');

// The parts that check results on every device. The others start hundreds of threads and processes, each of which
// takes seconds here, and count on short delays.
const SUITE = `
  compiler/programs copy/ graph/ io/arrow io/npy-numpy io/npz io/safetensors kernel/bytecode kernel/each-language
  kernel/each-math kernel/each-updates kernel/kernels memory/paging-model
  ops/numpy ops/products-sm50 ops/results residency/coherence residency/residency residency/scattered run/model tensor/ types/ vector/access
  vector/contents vector/create vector/growth.test vector/lease vector/readonly vector/sharing vector/values vector/views`
  .trim()
  .split(/\s+/)
  .map((name) => `test/${name}`);
const STRESS = '--seconds=30 --threads=3 --devices=emu:0,emu:1 --seed=1 --kill=0.2 --faults=0.01';

/** Unpacks Debian's Node for arm64 and its libraries. It has lists of its own, and leaves the system's packages alone. */
function fetchNode() {
  if (existsSync(join(HOME, 'complete'))) return;
  for (const folder of ['lists/partial', 'archives/partial', 'root'])
    mkdirSync(join(HOME, folder), { recursive: true });
  writeFileSync(join(HOME, 'sources.list'), `deb [arch=arm64] http://deb.debian.org/debian ${DEBIAN} main\n`);
  writeFileSync(join(HOME, 'status'), '');
  const options = Object.entries({
    'APT::Architecture': 'arm64',
    'APT::Architectures': 'arm64',
    'Debug::NoLocking': 'true',
    'Dir::Cache': HOME,
    'Dir::Etc::SourceList': join(HOME, 'sources.list'),
    'Dir::Etc::SourceParts': '-',
    'Dir::State::Lists': join(HOME, 'lists'),
    'Dir::State::status': join(HOME, 'status'),
  }).map(([name, value]) => `-o${name}=${value}`);
  run('apt-get', [...options, '-qq', 'update']);
  run('apt-get', [...options, '-qq', '--download-only', '--no-install-recommends', 'install', 'nodejs']);
  for (const name of readdirSync(join(HOME, 'archives')).filter((each) => each.endsWith('.deb')))
    run('dpkg', ['--extract', join(HOME, 'archives', name), SYSTEM]);
  run('ln', ['-sfn', 'usr/lib', join(SYSTEM, 'lib')]);
  writeFileSync(join(HOME, 'complete'), '');
}

/** Gives the command for the emulated Node, and an environment in which every Node starts its children with that. */
function prepareNode(folder) {
  const [node, preload] = [join(folder, 'node'), join(folder, 'exec-path.cjs')];
  writeFileSync(node, `#!/bin/sh\nexec qemu-aarch64 -L "${SYSTEM}" "${SYSTEM}/usr/bin/node" "$@"\n`, { mode: 0o755 });
  writeFileSync(preload, `process.execPath = ${JSON.stringify(node)};\n`);
  return [node, { ...process.env, NODE_OPTIONS: `--require "${preload}"` }];
}

if (!isInstalled('qemu-aarch64')) fail('this needs qemu-user: sudo apt-get install qemu-user');
process.chdir(root);
const addon = buildPortable('linux-arm64');
fetchNode();

// The copy has no build/, so its tests can load no other addon. vitest itself stays on x64, and its workers do not.
withScratchCopy('arm', (copy) => {
  cpSync('dist', join(copy, 'dist'), { recursive: true });
  cpSync(addon, join(copy, prebuiltFor('linux-arm64')));
  run('ln', ['-s', join(root, '.cache'), copy]);
  const [node, env] = prepareNode(copy);
  const files = process.argv.length > 2 ? process.argv.slice(2) : SUITE;
  const vitest = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--reporter=dot',
    '--testTimeout=600000',
    '--hookTimeout=600000',
  ];
  run(process.execPath, [...vitest, ...files], { cwd: copy, env });
  run(node, ['dist/cli/main.js', 'stress', ...STRESS.split(' ')], { cwd: copy, env });
});
console.log('The suite and the stress harness pass on arm64, under qemu.');
