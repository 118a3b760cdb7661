// What the library takes from the process: threads and addresses.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { inChild } from './support/child.js';

test('a burst of async work runs on a bounded number of threads', async () => {
  const { added, wrong } = await inChild(async ({ UVec, emulator, load }) => {
    const threads = () => load('node:fs').readdirSync('/proc/self/task').length;
    const devices = ['emu:0', 'emu:1', 'emu:2'];
    const vectors = Array.from({ length: 300 }, () => UVec.zeros('uint8', 5 << 19));
    for (const device of devices) emulator.configure(device, { copyDelayMs: 1, kernelDelayMs: 1 });
    for (let count = 0; count < 100; count++) emulator.failNext('emu:0', 'pin');
    const before = threads();
    let most = before;
    const results = vectors.map(async (v, index) => {
      await v.fillAsync(1);
      await v.fillAsync(2, { device: devices[index % 3] });
      most = Math.max(most, threads());
      const value = await v.readAsync((xs) => xs.at(-1));
      most = Math.max(most, threads());
      return value;
    });
    return { wrong: (await Promise.all(results)).filter((value) => value !== 2).length, added: most - before };
  });
  expect(wrong).toBe(0);
  expect(added).toBeLessThanOrEqual(45);
});

function underAddressLimit(kibibytes: number, script: string) {
  const args = ['-c', `ulimit -v ${kibibytes}; exec "$0" -e "$1"`, process.execPath, script];
  const { status, stdout, stderr } = spawnSync('bash', args, { encoding: 'utf8', timeout: 25_000 });
  return { status, stdout, stderr };
}

test('under a limit of 2 GiB on address space, the import takes little of it and vectors work', () => {
  const outcome = underAddressLimit(
    2 ** 21,
    `const mapped = () => Number(/VmSize:\\s*(\\d+)/.exec(require('fs').readFileSync('/proc/self/status', 'utf8'))[1]);
    const before = mapped();
    const { UVec } = require('uvec');
    const mebibytes = (mapped() - before) / 1024;
    const v = UVec.zeros('uint8', 100 * 2 ** 20);
    v.fill(1);
    console.log(mebibytes < 256, v.get(5));`,
  );
  expect(outcome).toEqual({ status: 0, stdout: 'true 1\n', stderr: '' });
});

test('when the system refuses memory and threads, calls fail with a code and the process lives', () => {
  const { status, stdout } = underAddressLimit(
    2 ** 21,
    `const { UVec } = require('uvec');
    const kept = [];
    const attempt = async (fn) => { try { await fn(); return 'ok'; } catch (error) { return error.code; } };
    const log = console.log.bind(console, 'outcomes');
    log();
    (async () => {
      let refusal;
      while ((refusal = await attempt(() => kept.push(UVec.zeros('uint8', 2 ** 22)))) === 'ok');
      kept.pop().dispose();
      const outcomes = [refusal, await attempt(() => kept[0].fillAsync(1)), await attempt(() => kept[1].prefetch('emu:0'))];
      for (const v of kept) v.dispose();
      log(outcomes.join());
    })();`,
  );
  expect([status, stdout]).toEqual([0, expect.stringMatching(/ERR_UVEC_OUT_OF_MEMORY(,(ok|ERR_UVEC_\w+)){2}\n/)]);
});
