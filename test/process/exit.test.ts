// Ending the process, and sharing it with another copy of the package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { linkSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { copy, LIBRARY } from '../support/copy.js';
import { accelerators, gpus } from '../support/devices.js';
import { isWindows } from '../support/system.js';

// The slow fill outlasts the test's timeout, so an exit that waited for it would fail.
const busy = (device: string, ending: string) => `
  import * as kit from './test/support/kit.js';
  const { UVec, compileAll, signal, slowFill, startWorker, waitFor } = kit;
  const [device, running] = ['${device}', signal()];
  await compileAll(device);
  const v = UVec.zeros('int32', 1 << 22, { device });
  for (const chunk of v.split(3)) {
    startWorker(async ({ UVec, addOn, raise }, { handle, device, running }) => {
      for (const v = UVec.attach(handle); ; raise(running)) {
        addOn(device, v, 1);
        await v.writeAsync((xs) => xs[0]++);
        UVec.from(v.toTypedArray(), { device }).dispose();
      }
    }, { handle: chunk.share(), device, running });
  }
  waitFor(running, 6);
  const late = UVec.zeros('int32', 4, { device });
  slowFill(device, late, 1, 60_000);
  late.readAsync(() => {});
  ${ending}`;

describe.each(accelerators)('with copies, kernels and workers running on %s', (device) => {
  test.each([
    ['process.exit()', 'process.exit(7)', [7, null]],
    ['Ctrl-C', "process.kill(process.pid, 'SIGINT')", isWindows ? [1, null] : [null, 'SIGINT']],
    ['SIGTERM', "process.kill(process.pid, 'SIGTERM')", isWindows ? [1, null] : [null, 'SIGTERM']],
  ])('%s ends the process', async (_, ending, status) => {
    const child = spawn(process.execPath, ['--input-type=module', '--eval', busy(device, ending)], {
      stdio: 'inherit',
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    expect(await once(child, 'exit')).toEqual(status);
  });

  test.each([0, 20, 100, 300])('process.exit() %i ms into start-up and compiling is clean', async (delayMs) => {
    const script = `import { compileAll, UVec } from './test/support/kit.js';
      compileAll('${device}');
      UVec.zeros('uint8', 1 << 28).prefetch('${device}');
      setTimeout(() => process.exit(7), ${delayMs});`;
    const child = spawn(process.execPath, ['--input-type=module', '--eval', script], { stdio: 'inherit' });
    expect(await once(child, 'exit')).toEqual([7, null]);
  });
});

test.each(gpus.flatMap((device) => ['main', 'worker'].map((thread) => [device, thread])))(
  'process.exit() while kernels compile for %s on the %s thread is clean',
  async (device, thread) => {
    const compile = `const { compileAll, UVec } = await import('${pathToFileURL('test/support/kit.js')}');
      UVec.zeros('uint8', 1, { device: '${device}' });
      compileAll('${device}');`;
    const inWorker = JSON.stringify(`${compile} (await import('node:worker_threads')).parentPort.postMessage(0);`);
    const { status } = await runScript(`import { once } from 'node:events';
      import { Worker } from 'node:worker_threads';
      import koffi from 'koffi';
      // The exit ends with a sleep, which gives a compiler that still runs the time to crash.
      const libc = koffi.load('libc.so.6');
      const usleep = libc.func('void *dlsym(void *, const char *)')(null, 'usleep');
      libc.func('int __cxa_atexit(void *, intptr_t, void *)')(usleep, 300_000, null);
      ${thread === 'main' ? compile : `await once(new Worker(${inWorker}, { eval: true }), 'message');`}
      setTimeout(() => process.exit(7), 30);`);
    expect(status).toBe(7);
  },
);

describe('a second copy of the package', () => {
  function copyPackage(addon: 'shared' | 'its own'): string {
    mkdirSync('.cache', { recursive: true });
    const folder = mkdtempSync('.cache/copy-');
    // Windows cannot remove any link to an addon that is loaded.
    if (!isWindows || addon !== 'shared') onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const path of LIBRARY) copy(path, `${folder}/${path}`);
    const file = 'build/Release/uvec.node';
    mkdirSync(`${folder}/build/Release`, { recursive: true });
    (addon === 'shared' ? linkSync : copy)(file, `${folder}/${file}`);
    return `./${folder}/dist/lib/index.js`;
  }

  const exchange = ({ UVec, load, messageOf }, path) => {
    const other = load(path).UVec;
    const [ours, theirs] = [UVec.full('int32', 2, 1, { device: 'emu:0' }), other.full('int32', 2, 2)];
    return Promise.all([
      messageOf(() => other.attach(ours.share()).fill(3)),
      messageOf(() => theirs.copyFrom(ours)),
    ]).then((messages) => [...messages, ours.get(0), theirs.get(0)]);
  };
  const refused = expect.stringMatching(/^ERR_UVEC_ARGUMENT: /);

  test('with an addon of its own refuses our handles', async () => {
    const handleRefused = expect.stringMatching(/^ERR_UVEC_ARGUMENT: .*this copy of uvec/);
    expect(await inChild(exchange, copyPackage('its own'))).toEqual([handleRefused, refused, 1, 2]);
  });

  test('on the same addon file takes them', async () => {
    expect(await inChild(exchange, copyPackage('shared'))).toEqual(['no error', refused, 3, 2]);
  });
});
