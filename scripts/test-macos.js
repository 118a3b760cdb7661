// All that can be known of macOS without a Mac. It builds both addons and checks each symbol that they import. Then it
// runs the suite and a short stress on macOS's platform layer, built for Linux, with the oldest Node that macOS can use.
//
//   --brief   only the addon for arm64, and the tests that lean most on the platform layer
import { execFileSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { BUILT } from './addon.js';
import { condaPrefix } from './conda.js';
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

/** The build has checked them against Node-API's list. This asks a Node that was built for a Mac. */
function checkAgainstNodeForMac(addon) {
  const prefix = condaPrefix('node-for-macos', ['nodejs'], ['--platform=osx-arm64']);
  const libraries = execFileSync('sh', ['-c', 'ls lib/libnode.*dylib lib/libuv.dylib lib/libz.dylib'], { cwd: prefix });
  const files = libraries.toString().match(/\S+/g);
  const exported = new Set(
    llvmTool('nm', '--extern-only', '--defined-only', '-j', ...files.map((file) => join(prefix, file))).split('\n'),
  );
  const { fromNode, fromSystem } = importsOfMacAddon(addon);
  const missing = fromNode.filter((name) => !exported.has(`_${name}`));
  if (missing.length > 0) fail(`Node for macOS does not export ${missing.join(', ')}.`);
  console.log(
    `macOS has all ${fromSystem.length} of the addon's symbols that it must, and Node all ${fromNode.length}.`,
  );
}

const flags = process.argv.slice(2);
const isBrief = flags[0] === '--brief';
process.chdir(root);
for (const target of isBrief ? ['darwin-arm64'] : ['darwin-arm64', 'darwin-x64'])
  checkAgainstNodeForMac(buildPortable(target));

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
