// All that can be known of macOS without a Mac. It builds both addons and checks each symbol that they import. Then it
// runs the suite and a short stress on macOS's platform layer, built for Linux, with the oldest Node that macOS can use.
//
//   --brief   only the addon for arm64, and the tests that lean most on the platform layer
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { BUILT } from './addon.js';
import { condaPrefix, hasPackages } from './conda.js';
import { buildPortable } from './portable.js';
import { withScratchCopy } from './scratch.js';
import { fail, root, run } from './shell.js';
import { importsOfMacAddon, llvmTool } from './targets-zig.js';

const BRIEF = `
  cli/commands io/npy-save io/save-order lease/thread-death lease/waiting memory/paging-model process/exit process/platform
  vector/paged-growth vector/sharing`
  .match(/\S+/g)
  .map((name) => `test/${name}`);
const STRESS = '--threads=4 --devices=emu:0,emu:1 --seed=1 --kill=2 --faults=0.01 --piece-bytes=32';

/** The library of a Node that was built for a Mac. Its one package is fetched without those that it depends on. */
function libraryOfNodeForMac() {
  const prefix = join(root, '.cache/node-for-macos');
  if (!hasPackages(prefix, ['nodejs'])) {
    const where = ['--platform=osx-arm64', '--override-channels', '--channel', 'conda-forge'];
    const [{ url }] = JSON.parse(execFileSync('micromamba', ['search', '--json', ...where, 'nodejs=20'])).result.pkgs;
    rmSync(prefix, { recursive: true, force: true });
    run('micromamba', ['create', '--yes', '--quiet', '--prefix', prefix, ...where, url]);
  }
  return join(prefix, 'lib/libnode.115.dylib');
}

/**
 * The build has checked the imports against lists. This asks Node itself: the one for a Mac for Node-API, and, since
 * that one has libuv and zlib apart, the one that runs this script for those.
 */
function checkImports(addon) {
  const exported = (...args) => llvmTool('nm', '--extern-only', '--defined-only', '-j', ...args).split('\n');
  const [onMac, here] = [exported(libraryOfNodeForMac()), exported('--dynamic', process.execPath)];
  const { fromNode, fromSystem } = importsOfMacAddon(addon);
  const missing = fromNode.filter(
    (name) => !(name.startsWith('napi_') ? onMac.includes(`_${name}`) : here.includes(name)),
  );
  if (missing.length > 0) fail(`Node does not export ${missing.join(', ')}.`);
  console.log(
    `The addon imports ${fromSystem.length} symbols that macOS exports, and ${fromNode.length} that Node does.`,
  );
}

const flags = process.argv.slice(2);
const isBrief = flags[0] === '--brief';
process.chdir(root);
for (const target of isBrief ? ['darwin-arm64'] : ['darwin-arm64', 'darwin-x64']) checkImports(buildPortable(target));

const node = join(condaPrefix('node-24.16', ['nodejs=24.16']), 'bin/node');
const env = { ...process.env, UVEC_TEST_SYSTEM: 'darwin', PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
withScratchCopy('macos', (copy) => {
  cpSync('dist', join(copy, 'dist'), { recursive: true });
  // It shares all other object files with the addon for Linux.
  cpSync(buildPortable('linux-x64', { UVEC_SYSTEM: 'Darwin' }), join(copy, BUILT));
  symlinkSync(join(root, '.cache'), join(copy, '.cache'));
  const there = (...args) => run(node, args, { cwd: copy, env });
  there('dist/cli/main.js', 'info');
  there('node_modules/vitest/vitest.mjs', 'run', ...(isBrief ? BRIEF : flags));
  there('dist/cli/main.js', 'stress', `--seconds=${isBrief ? 4 : 20}`, ...STRESS.split(' '));
});
console.log("The suite and the stress harness pass on macOS's platform layer, on Linux.");
