// Runs the test suite on other versions of Node, all with the one addon that is already built.
// Each is installed from conda-forge into .cache/ when it is first asked for.
// The heavy tests of the limits run on the first version only. With --brief, so does all that leans little on Node.
import { execFileSync, spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { condaPrefix } from './conda.js';
import { fail, root } from './shell.js';

const BRIEF = `
  cli/commands compiler/parse errors/ examples/docs io/sources-and-targets io/npy-save ipc/loans kernel/each.test lease/thread-death
  lease/waiting memory/leaks memory/paging.test piscina/ process/ run/model trace/ types/ vector/`
  .trim()
  .split(/\s+/)
  .map((name) => `test/${name}`);

function findNode(version) {
  if (`${process.versions.node}.`.startsWith(`${version}.`)) return process.execPath;
  return join(condaPrefix(`node-${version}`, [`nodejs=${version}`]), 'bin/node');
}

function passesOn(node, selection) {
  console.log(`\nNode ${execFileSync(node, ['--version'], { encoding: 'utf8' }).trim()}`);
  const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
  return (
    spawnSync(node, ['node_modules/vitest/vitest.mjs', 'run', ...selection], { cwd: root, env, stdio: 'inherit' })
      .status === 0
  );
}

const versions = process.argv.slice(2).filter((argument) => argument !== '--brief');
const onLaterVersions = ['--project=!limits', ...(process.argv.includes('--brief') ? BRIEF : [])];
if (versions.length === 0 || !versions.every((version) => /^\d+(\.\d+){0,2}$/.test(version))) {
  fail('usage: npm run test:nodes -- [--brief] 20 22 24 26');
}

// It stops at the first, so that the failures are the end of the log.
const failed = versions.find((version, i) => !passesOn(findNode(version), i === 0 ? [] : onLaterVersions));
if (failed) fail(`the suite fails on Node ${failed}.`);
console.log(`The suite passes on Node ${versions.join(', ')}.`);
