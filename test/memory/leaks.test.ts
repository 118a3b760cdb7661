// What nobody cleans up must not pile up. Each case has a process of its own, so that it can measure it.
import { devices } from 'uvec';
import { expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators } from '../support/devices.js';

const MiB = 1 << 20;

test('a million attachments in a default piscina worker, none disposed, take flat memory', async () => {
  const growth = await inChild(async ({ UVec, load }) => {
    const { Piscina } = load('piscina');
    const pool = new Piscina({ filename: `${process.cwd()}/test/support/task.js`, maxThreads: 1, execArgv: [] });
    const source = String(({ UVec }, handle) => {
      for (let i = 0; i < 10_000; i++) UVec.attach(handle).read((xs) => xs[0]);
    });
    const args = UVec.zeros('int32', 4).share();
    const resident = [];
    for (let task = 0; task < 100; task++) {
      await pool.run({ source, args });
      resident.push(process.memoryUsage.rss());
    }
    return Math.min(...resident.slice(-10)) - Math.max(...resident.slice(0, 40));
  });
  expect(growth).toBeLessThan(16 * MiB);
});

test('vectors that a default piscina worker makes and drops are freed, although it runs no finalizers', async () => {
  const peak = await inChild(async ({ memoryStats, load }) => {
    const { Piscina } = load('piscina');
    const pool = new Piscina({
      filename: `${process.cwd()}/test/support/task.js`,
      maxThreads: 1,
      execArgv: [],
      // V8 forces a collection when external memory has grown by half of this limit. The default depends on the
      // machine, and at 4 GiB it lets a hundred of these vectors pile up if V8's background threads fall behind.
      resourceLimits: { maxOldGenerationSizeMb: 256 },
    });
    const source = String(({ UVec }) => UVec.uninitialized('uint8', 64 << 20).length);
    for (let task = 0; task < 200; task++) await pool.run({ source });
    return memoryStats('cpu').peakBytes;
  });
  expect(peak).toBeLessThan(100 * 64 * MiB);
});

test('a loop that disposes its large vectors does not start a collection in every turn', async () => {
  const collections = await inChild(async ({ UVec, load }) => {
    const profiler = new (load('node:v8').GCProfiler)();
    profiler.start();
    for (let turn = 0; turn < 50; turn++) {
      const temporaries = [1, 2, 3].map(() => UVec.uninitialized('uint8', 100 << 20));
      await new Promise(setImmediate);
      for (const temporary of temporaries) temporary.dispose();
      UVec.zeros('uint8', 1).dispose();
    }
    return profiler.stop().statistics.filter(({ gcType }) => gcType === 'MarkSweepCompact').length;
  });
  expect(collections).toBeLessThan(6);
});

test.each(['time out', 'are aborted'])('10,000 waits that %s leave no memory and no place in line', async (how) => {
  const outcome = await inChild(async ({ UVec }, how) => {
    const v = UVec.zeros('int32', 100);
    const lease = v.lease('write');
    const patient = v.writeAsync((xs) => xs.length);
    const codes = new Set();
    const round = async () => {
      const abort = new AbortController();
      const wait = how === 'time out' ? { timeoutMs: 5 } : { signal: abort.signal };
      const waits = Array.from({ length: 10_000 }, (_, i) => (i % 2 ? v : v.view(i % 100)).writeAsync(() => {}, wait));
      setTimeout(() => abort.abort({ code: 'stop' }), 20);
      for (const { reason } of await Promise.allSettled(waits)) codes.add(reason?.code);
    };
    await round();
    gc();
    const before = process.memoryUsage().heapUsed;
    await round();
    await round();
    gc();
    const growth = process.memoryUsage().heapUsed - before;
    lease.release();
    return { growth, codes: [...codes], after: [await patient, v.write((xs) => xs.length, { timeoutMs: 0 })] };
  }, how);
  expect(outcome).toMatchObject({ codes: [how === 'time out' ? 'ERR_UVEC_TIMEOUT' : 'stop'], after: [100, 100] });
  expect(outcome.growth).toBeLessThan(MiB);
});

test.each(accelerators)('64 MiB vectors are made and dropped on %s, far past its size', async (device) => {
  const size = devices().find(({ id }) => id === device)?.totalBytes ?? 256 * MiB;
  const count = Math.ceil(Math.max(3 * size, 4096 * MiB) / (64 * MiB));
  const made = await inChild(
    async ({ UVec, emulator }, { device, size, count }) => {
      if (device.startsWith('emu')) emulator.configure(device, { memoryBytes: size });
      let made = 0;
      for (; made < count; made++) {
        UVec.uninitialized('uint8', 64 << 20, { device })
          .view(0, 16)
          .fill(1);
        await new Promise(setImmediate);
      }
      return made;
    },
    { device, size, count },
  );
  expect(made).toBe(count);
});
