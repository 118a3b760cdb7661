// Checks model/protocol.pml with spin: exhaustively as it is, and then with one protection removed at a time, which
// must break the property that the protection is there for.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fail, isInstalled, root } from './shell.js';

const SEARCHES = [
  'THREADS=2 CELLS=1',
  'THREADS=3 CELLS=1 GPUS=0',
  'THREADS=2 CELLS=2 GPUS=0',
  'THREADS=3 CELLS=1 LEASES=3',
  'THREADS=2 CELLS=2 LEASES=3',
];

const VARIANTS = {
  WITHOUT_HEADER_LOCK: 'overlap',
  WITHOUT_EPOCH_CHECK: 'overlap',
  WITHOUT_EPOCH_BUMP: 'staleRead',
  WITHOUT_INTEREST: 'overlap',
  WITHOUT_REVOKING: 'staleRead',
  WITHOUT_REVOKING_OWN: 'staleRead',
  WITHOUT_COPY_LOCK: 'secondCopy',
  WITHOUT_RECHECK: 'secondCopy',
  WITHOUT_INVALIDATION: 'staleRead',
  WITHOUT_DOWNLOAD_WAIT: 'staleRead',
  WITHOUT_UPLOAD_WAIT: 'tornRead',
  WITHOUT_MARKING_FIRST: 'staleRead',
  WITHOUT_POISONING: 'tornRead',
  WITHOUT_POISONING_FIRST: 'tornRead',
  WITHOUT_TAKE_OVER: 'deadlock',
  WITHOUT_CLEARING: 'deadlock',
};

const exec = promisify(execFile);

/** Resolves to the number of states, and the property that was violated, if any. */
async function search(macros, optimization) {
  const cwd = mkdtempSync(join(tmpdir(), 'uvec-model-'));
  try {
    await exec('spin', [...macros.split(' ').map((macro) => `-D${macro}`), '-a', join(root, 'model/protocol.pml')], {
      cwd,
    });
    await exec('gcc', [optimization, '-w', '-DSAFETY', '-DNOFAIR', '-o', 'pan', 'pan.c'], { cwd });
    const { stdout } = await exec('./pan', ['-m500000', '-w22', '-n'], { cwd });
    const error = stdout.match(/^pan:1: (.*)/m)?.[1];
    if (error?.startsWith('invalid end state')) return { violated: 'deadlock' };
    if (error) return { violated: error.match(/\b(overlap|secondCopy|staleRead|tornRead)\b/)?.[0] ?? error };
    // pan exits with 0 and counts no error when it has run out of depth or memory.
    if (!/errors: 0$/m.test(stdout) || /too small|not completed|out of memory/i.test(stdout)) {
      throw new Error(`the search is incomplete:\n${stdout}`);
    }
    return { states: Number(stdout.match(/(\S+) states, stored/)[1]) };
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

async function check([macros, expected]) {
  // A counterexample comes sooner than the optimizer would finish.
  const { states, violated } = await search(macros, expected ? '-O0' : '-O1').catch((error) => ({
    violated: `${error.message}${error.stdout ?? ''}`,
  }));
  const found = violated ? `fails: ${violated}` : `holds in all ${states.toLocaleString('en')} states`;
  const verdict = violated === expected ? 'ok' : 'WRONG';
  console.log(`${verdict.padEnd(7)}${macros.padEnd(30)}${found}`);
  return violated === expected;
}

if (process.argv.length > 2) fail('usage: npm run model');
if (!['spin', 'gcc'].every(isInstalled)) fail('checking the model needs spin and gcc: sudo apt-get install spin gcc');

const queue = [...SEARCHES.map((macros) => [macros]), ...Object.entries(VARIANTS)];
let wrong = 0;
async function work() {
  while (queue.length > 0) if (!(await check(queue.shift()))) wrong++;
}
await Promise.all(Array.from({ length: Math.min(availableParallelism(), 8) }, work));
if (wrong > 0) fail(`${wrong} of the searches did not end as they must.`);
