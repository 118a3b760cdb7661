import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runScript } from '../support/child.js';
import { testOnLinux } from '../support/system.js';

test.each(['uvec', 'uvec/emulator'])('importing %s prints nothing and lets the process exit', async (entry) => {
  expect(await runScript(`import '${entry}';`)).toEqual({ status: 0, stdout: '', stderr: '' });
});

testOnLinux('importing starts no thread, timer or driver', async () => {
  const { stdout, stderr } = await runScript(`
    import { readdirSync, readFileSync } from 'node:fs';
    import { readFile } from 'node:fs/promises';
    import { setImmediate } from 'node:timers/promises';
    async function observe() {
      await setImmediate();
      return {
        threads: readdirSync('/proc/self/task').length,
        resources: process.getActiveResourcesInfo().filter((name) => !/Req|Immediate/.test(name)),
        cuda: /libcuda|libnvrtc/.test(readFileSync('/proc/self/maps', 'utf8')),
      };
    }
    await readFile('package.json'); // starts libuv's threads, as any import would
    await import('node:util'); // from Node 22, this alone opens a standard stream
    const before = await observe();
    await import('uvec');
    await import('uvec/emulator');
    const after = await observe();
    console.log(JSON.stringify({ before, after }));
  `);
  expect(stderr).toBe('');
  const { before, after } = JSON.parse(stdout);
  expect(after).toEqual(before);
});

test('a script that leaves vectors undisposed exits by itself, in silence', async () => {
  const outcome = await runScript(`
    import { UVec } from 'uvec';
    const v = UVec.full('int32', 100, 1, { device: 'emu:0' });
    globalThis.kept = [v, v.share(), await v.readAsync((xs) => xs[0])];
  `);
  expect(outcome).toEqual({ status: 0, stdout: '', stderr: '' });
});

test('only their own entries load the code for files, operations and loans', () => {
  const textOf = (name: string) => readFileSync(new URL(`../../dist/lib/${name}.js`, import.meta.url), 'utf8');
  const holders = (text: string) =>
    ['index', 'core', 'npy', 'arrow', 'ops', 'ipc'].filter((name) => textOf(name).includes(text));
  expect(['fortran_order', 'apache-arrow', 'sort_pass', 'beginPublication'].map(holders)).toEqual([
    ['npy'],
    ['arrow'],
    ['ops'],
    ['ipc'],
  ]);
});

const IMPORT_ANEW = `
  import { readFileSync } from 'node:fs';
  import { createRequire } from 'node:module';
  import { resolve } from 'node:path';
  import { setImmediate } from 'node:timers/promises';
  const file = resolve('dist/commonjs/core.cjs');
  const evaluate = new Function('exports', 'require', '__filename', readFileSync(file, 'utf8'));
  const anew = (exports = {}) => (evaluate(exports, createRequire(file), file), exports.UVec);`;

test('an import is not collected while a call of it waits', async () => {
  const { stdout, stderr } = await runScript(`${IMPORT_ANEW}
    import { configure, reset } from 'uvec/emulator';
    configure('emu:0', { kernelDelayMs: 60_000 });
    (async () => {
      for (let i = 0; i < 5; i++) await setImmediate(gc());
      reset('emu:0');
    })();
    console.log(await anew().full('int32', 1, 7, { device: 'emu:0' }).getAsync(0));
  `);
  expect(stdout, stderr).toBe('7\n');
});

test('an import that is collected gives its place up, as under a test runner that imports for every file', async () => {
  const { stdout, stderr } = await runScript(`${IMPORT_ANEW}
    const kept = anew().full('int32', 1 << 20, 7, { device: 'emu:0' });
    let sum = 0;
    for (let round = 1; round <= 600; round++) {
      sum += await anew().full('int32', 1, 1, { device: 'emu:0' }).getAsync(0);
      if (round % 100 === 0) for (let i = 0; i < 3; i++) await setImmediate(gc());
    }
    console.log(sum, await kept.readAsync((xs) => xs[0]));
  `);
  expect(stdout, stderr).toBe('600 7\n');
});
