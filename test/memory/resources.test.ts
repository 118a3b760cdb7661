// What the library takes from the process: threads, addresses, cached memory and garbage collections.

import { spawnSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { array, kernel, pointer, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { refusal } from '../support/expect.js';
import { testOnLinux } from '../support/system.js';

testOnLinux('a burst of async work runs on a bounded number of threads', async () => {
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
  expect(added).toBeLessThanOrEqual(45 + availableParallelism());
});

function underAddressLimit(kibibytes: number, script: string) {
  const args = ['-c', `ulimit -v ${kibibytes}; exec "$0" -e "$1"`, process.execPath, script];
  const { status, stdout, stderr } = spawnSync('bash', args, { encoding: 'utf8', timeout: 25_000 });
  return { status, stdout, stderr };
}

testOnLinux('under a limit of 2 GiB on address space, the import takes little of it and vectors work', () => {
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

testOnLinux('when the system refuses memory and threads, calls fail with a code and the process lives', () => {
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

describe('the host cache', () => {
  const churn = ({ UVec, memoryStats, setMemoryLimit }, { limit, later }) => {
    const reserved = [];
    if (limit && !later) setMemoryLimit('cpu', limit << 20);
    for (let size = 10; size < 30; size += 3) {
      const v = UVec.full('uint8', size << 20, 1);
      reserved.push(memoryStats('cpu').reservedBytes);
      v.dispose();
      reserved.push(memoryStats('cpu').reservedBytes);
    }
    if (later) setMemoryLimit('cpu', limit << 20);
    return { most: Math.max(...reserved) >> 20, last: memoryStats('cpu').reservedBytes >> 20 };
  };

  test('obeys the limit, and still keeps what fits', async () => {
    expect((await inChild(churn, {})).most).toBeGreaterThan(100);
    const { most, last } = await inChild(churn, { limit: 32 });
    expect([most <= 36, last >= 28]).toEqual([true, true]);
    expect((await inChild(churn, { limit: 32, later: true })).last).toBeLessThanOrEqual(32);
  });

  test('is sized by the cgroup', async () => {
    const { stdout } = await runScript(`
      process.constrainedMemory = () => 512 << 20;
      const kit = await import('uvec');
      console.log((${churn})(kit, {}).last);
    `);
    expect(Number(stdout)).toBe(28);
  });

  testOnLinux('is given up when the system refuses memory', () => {
    const outcome = underAddressLimit(
      2 ** 21,
      `const { UVec, memoryStats } = require('uvec');
      const kept = [];
      const log = console.log.bind(console);
      try { for (;;) kept.push(UVec.uninitialized('uint8', 2 ** 26)); } catch {}
      for (const v of kept) v.dispose();
      log(memoryStats('cpu').reservedBytes >= 2 ** 27, UVec.uninitialized('uint8', 2 ** 27).length);`,
    );
    expect(outcome).toEqual({ status: 0, stdout: 'true 134217728\n', stderr: '' });
  });
});

test('a refused allocation collects garbage, unless that is turned off or cannot help', async () => {
  const collected = await inChild(async ({ Arena, UVec, load, messageOf, setMemoryLimit }) => {
    const device = 'emu:0';
    const collects = async (refused) => {
      const garbage = new WeakRef({});
      await load('node:timers/promises').setImmediate();
      return [(await messageOf(refused)).slice(0, 22), garbage.deref() === undefined].join();
    };
    const arena = new Arena({ device, bytes: 256 });
    const inArena = () => UVec.zeros('uint8', 256, { arena });
    const kept = [inArena(), UVec.zeros('uint8', 1024, { device })];
    const more = () => UVec.zeros('uint8', 512, { device });
    setMemoryLimit(device, 1280);
    const outcomes = [
      await collects(more),
      await collects(inArena),
      await collects(() => UVec.zeros('uint8', 2000, { device })),
    ];
    setMemoryLimit(device, 1280, { collect: false });
    outcomes.push(await collects(more), await collects(inArena));
    for (const each of [kept[0], arena]) each.dispose();
    setMemoryLimit(device, 1280);
    return [...outcomes, await collects(() => kept[1].reserve(1200))];
  });
  expect(collected).toEqual([true, true, false, false, false, false].map((each) => `ERR_UVEC_OUT_OF_MEMORY,${each}`));
});

test('a host arena starts no device, and is pinned by the first that needs it', async () => {
  const outcome = await inChild(async ({ Arena, UVec, deviceStatus, memoryStats }) => {
    const arena = new Arena({ bytes: 8 << 20 });
    const v = UVec.zeros('uint8', 9, { arena });
    const driverLoaded = process.report.getReport().sharedObjects.some((name) => /libcuda|nvcuda/.test(name));
    await v.prefetch('emu:1');
    return [driverLoaded, ['emu:0', 'cuda:0'].map(deviceStatus), memoryStats('cpu').pinnedBytes >= arena.bytes];
  });
  expect(outcome).toEqual([false, ['idle', 'idle'], true]);
});

test('types that are made in a loop are freed', async () => {
  const grown = await inChild(({ array, struct }) => {
    const heapAfter = (first) => {
      for (let index = first; index < first + 30_000; index++)
        struct({ [`m${index}`]: array('int8', 1 + (index % 999)) });
      gc();
      return process.memoryUsage().heapUsed;
    };
    const before = heapAfter(0);
    return heapAfter(30_000) - before;
  });
  expect(grown).toBeLessThan(8 << 20);
});

test('types nest 32 deep at most, however they are built, and a kernel takes the deepest', () => {
  for (const wrap of [(inner) => struct({ inner }), (inner) => array(inner, 1), pointer]) {
    let type = 'int8';
    for (let depth = 0; depth < 32; depth++) type = wrap(type);
    expect(() => wrap(type)).toThrow(refusal('LIMIT'));
    kernel({ name: 'k', params: { x: { read: type } }, cpu() {} }).launch(
      { x: UVec.zeros(type, 1) },
      { threads: 1, device: 'cpu' },
    );
  }
});
