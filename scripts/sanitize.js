// Runs the addon under GCC's sanitizers, on the emulator: the tests that exercise native code, then the stress
// harness with kills and faults. Node itself is the stock binary, so the runtime is preloaded. Any report fails it.
// Arguments choose builds by name. Only the addon's object files are kept between runs, in .cache/.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { compile } from './addon.js';
import { withScratchCopy } from './scratch.js';
import { fail, root } from './shell.js';
import { withoutNodesOwn, withSymbols } from './tsan-reports.js';

const BUILDS = {
  address: {
    flags: '-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS',
    runtime: 'libasan.so',
    options: {
      // The leak check cannot follow pointers through V8's heap. The tests and the harness count what is left.
      ASAN_OPTIONS: 'detect_leaks=0 allocator_may_return_null=1 detect_stack_use_after_return=1',
      UBSAN_OPTIONS: 'print_stacktrace=1',
    },
  },
  thread: {
    flags: '-fsanitize=thread',
    runtime: 'libtsan.so',
    // The reports decide, not the exit code, since some are Node's own.
    options: { TSAN_OPTIONS: 'exitcode=0 symbolize=0 allocator_may_return_null=1' },
  },
};

const TESTS = [
  'branches',
  'bytecode',
  'coherence',
  'contention',
  'contents',
  'each-cpu',
  'each-math',
  'each-nested',
  'each-updates',
  'emulator',
  'endings',
  'faults',
  'graphs',
  'groups',
  'guest',
  'keep-on',
  'lifetime',
  'map',
  'orders',
  'paged-spill',
  'paging-model',
  'products',
  'products-sm86',
  'repeats',
  'residency',
  'scattered',
  'sources-and-targets',
  'streams',
  'thread-death',
];
const STRESS = ['--seconds=5', '--threads=4', '--devices=emu:0,emu:1', '--seed=1', '--kill=2', '--faults=0.01'];
const WORKLOADS = {
  'the tests': [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--testTimeout=120000',
    ...TESTS.map((name) => `/${name}.test.ts`),
  ],
  'the stress harness': ['dist/cli/main.js', 'stress', ...STRESS],
  'lost devices': ['dist/cli/main.js', 'stress', ...STRESS, '--profile=losses'],
};

function findLibrary(name) {
  const path = execFileSync('g++', [`-print-file-name=${name}`], { encoding: 'utf8' }).trim();
  return isAbsolute(path) ? path : fail(`g++ has no ${name}. Install its sanitizer runtimes.`);
}

function buildAddon(name) {
  const flags = `-Og -g1 -fno-omit-frame-pointer ${BUILDS[name].flags}`;
  return compile(join(root, `.cache/sanitize-${name}`), { CMAKE_CXX_COMPILER: 'g++', CMAKE_CXX_FLAGS_RELEASE: flags });
}

/** Returns what went wrong. */
function check(name) {
  const { runtime, options } = BUILDS[name];
  // The runtime must find the C++ library at start-up to intercept exceptions, and some builds of Node do not load it.
  const preload = [runtime, 'libstdc++.so'].map(findLibrary).join(' ');
  const addon = buildAddon(name);
  return withScratchCopy(name, (cwd) => {
    cpSync(addon, join(cwd, 'build/Release/uvec.node'));
    cpSync(join(root, 'dist'), join(cwd, 'dist'), { recursive: true });
    // NumPy, the oracle of some tests, is installed there.
    symlinkSync(join(root, '.cache'), join(cwd, '.cache'));
    // Reports go to files, since a test may expect its child process to fail, or drop what it prints.
    const reports = join(cwd, 'reports');
    mkdirSync(reports);
    const env = { ...process.env, LD_PRELOAD: preload, CUDA_VISIBLE_DEVICES: '' };
    for (const [variable, value] of Object.entries(options)) env[variable] = `${value} log_path="${reports}/report"`;

    const problems = [];
    for (const [workload, args] of Object.entries(WORKLOADS)) {
      console.log(`\n${name} sanitizer: ${workload}`);
      const { status } = spawnSync(process.execPath, args, { cwd, env, stdio: 'inherit', timeout: 600_000 });
      if (status !== 0) problems.push(`${workload} failed under the ${name} sanitizer`);
    }
    const logs = readdirSync(reports)
      .map((file) => withoutNodesOwn(readFileSync(join(reports, file), 'utf8')).trim())
      .filter(Boolean);
    for (const log of logs) console.error(withSymbols(log, addon));
    if (logs.length > 0) problems.push(`the ${name} sanitizer reported on ${logs.length} of the processes`);
    return problems;
  });
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BUILDS);
if (!names.every((name) => Object.hasOwn(BUILDS, name))) fail('usage: npm run sanitize [-- address | thread]');

const problems = names.flatMap(check);
if (problems.length > 0) fail(problems.join('\nuvec: '));
console.log(`\nNo sanitizer reports (${names.join(', ')}).`);
