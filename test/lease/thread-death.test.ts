// A thread may die between any two statements. The others go on, and never mistake half-written data for good.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { memoryStats, UVec } from 'uvec';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { compileAll } from '../support/kit.js';
import { signal } from '../support/signals.js';
import { BRIEF_MS, delayCopies } from '../support/slow.js';
import { sourceOf } from '../support/start-worker.js';
import { holdInWorker, spawn } from '../support/threads.js';
import { contents, counting, owned, seenOn } from '../support/vectors.js';

beforeAll(() => Promise.all(gpus.map(compileAll)));

function writeHalfAndDie({ UVec, raise, work }, { handle, how, held }) {
  UVec.attach(handle).lease('write').array[0] = -1;
  raise(held);
  if (how === 'an uncaught error') throw new Error('boom');
  if (how === 'process.exit()') process.exit(3);
  if (how === 'its heap limit') for (const hoard = []; ; ) hoard.push(Array(1e4).fill(hoard.length));
  for (;;) work(1000);
}

async function killWriter(how: string, v: UVec<'int32'>) {
  const held = signal();
  const workerData = { source: sourceOf(writeHalfAndDie), args: { handle: v.share(), how, held } };
  const isHeld = () => Atomics.waitAsync(held, 0, 0).value;
  if (how === 'an aborted piscina task') {
    const pool = new Piscina({ filename: new URL('../support/task.js', import.meta.url).href, maxThreads: 1 });
    onTestFinished(() => pool.destroy());
    const abort = new AbortController();
    const task = pool.run(workerData, { signal: abort.signal });
    await isHeld();
    abort.abort();
    return expect(task).rejects.toThrow('aborted');
  }
  const resourceLimits = { maxOldGenerationSizeMb: 32 };
  const worker = new Worker(new URL('../support/worker.js', import.meta.url), {
    workerData,
    resourceLimits,
    execArgv: [],
  });
  worker.on('error', () => {});
  await isHeld();
  if (how === 'terminate()') worker.terminate();
}

test.each(['terminate()', 'an uncaught error', 'process.exit()', 'its heap limit', 'an aborted piscina task'])(
  'a writer that is ended by %s poisons its range, and only that',
  async (how) => {
    const v = counting(6, 'emu:0');
    const middle = v.view(2, 4);
    await killWriter(how, middle);
    // This may begin while the writer still lives.
    await expect(middle.readAsync(() => {})).rejects.toEqual(refusal('POISONED'));
    expect(() => seenOn('emu:1', v)).toThrow(refusal('POISONED'));
    expect([contents(v.view(0, 2)), contents(v.view(4))]).toEqual([
      [0, 1],
      [4, 5],
    ]);
    v.view(3, 4).fill(9);
    expect(() => v.get(2)).toThrow(refusal('POISONED'));
    middle.clearPoison();
    expect(contents(v)).toEqual([0, 1, -1, 9, 4, 5]);
  },
);

describe.each(allDevices)('with a lease on %s', (device) => {
  test('a writer that is blocked behind a reader goes on when that is terminated', async () => {
    const v = counting(4, device);
    const reader = await holdInWorker(v, 'read', device);
    const started = signal();
    const writer = spawn(
      ({ UVec, raise }, { handle, started }) => {
        raise(started);
        return UVec.attach(handle).write((xs) => xs.fill(7, 2).join());
      },
      { handle: v.share(), started },
    );
    await writer.until(started);
    await reader.worker.terminate();
    expect(await writer.result).toBe('0,1,7,7');
  });

  test.each(['write', 'overwrite'] as const)(
    'a dead thread poisons what it was to %s, even if evicted',
    async (mode) => {
      const v = counting(4);
      await (await holdInWorker(v, mode, device)).worker.terminate();
      if (device !== 'cpu') v.evict(device);
      expect(v.validOn()).toEqual([]);
      expect(() => v.read(() => {})).toThrow(refusal('POISONED'));
    },
  );

  test('the death of the last holder completes a dispose', async () => {
    const before = memoryStats(device).usedBytes;
    const v = owned(UVec.zeros('uint8', 1 << 20, { device }));
    const holder = await holdInWorker(v, 'read', device);
    v.dispose();
    const during = memoryStats(device).usedBytes;
    await holder.worker.terminate();
    expect(memoryStats(device).usedBytes).toBeLessThanOrEqual(Math.min(before, during - (1 << 20)));
  });
});

describe.each(accelerators)('with %s', (device) => {
  test('the late copy of a dead thread never lands on a later write', async () => {
    const v = UVec.full('int32', 1 << 16, 3, { device });
    delayCopies(device, 300);
    const queued = signal();
    const copier = spawn(
      ({ UVec, raise, work }, { handle, queued }) => {
        UVec.attach(handle).prefetch('cpu');
        raise(queued);
        work(60_000);
      },
      { handle: v.share(), queued },
    );
    await copier.until(queued);
    await copier.worker.terminate();
    expect(v.view(0, 1).read((xs) => xs[0])).toBe(3);
    v.write((xs) => xs.fill(4));
    v.evict(device); // waits for whatever might still be on its way
    expect(v.read((xs) => xs.every((x) => x === 4))).toBe(true);
    expect(v.transfers().toHost.count).toBe(1);
  });

  test('a kernel that a dead thread had queued finishes, and poisons nothing', async () => {
    const v = counting(4, device);
    const queued = signal();
    const launcher = spawn(
      ({ UVec, raise, slowFill, work }, { handle, device, queued }) => {
        slowFill(device, UVec.attach(handle), 8, 300);
        raise(queued);
        work(60_000);
      },
      { handle: v.share(), device, queued },
    );
    await launcher.until(queued);
    await launcher.worker.terminate();
    expect(v.read((xs) => [...xs])).toEqual([8, 8, 8, 8]);
  });

  test('a thread that dies while it waits for its data poisons nothing', async () => {
    const v = counting(4, device);
    const waiting = signal();
    const writer = spawn(
      ({ UVec, raise, slowFill }, { handle, device, waiting }) => {
        slowFill(device, UVec.attach(handle), 8, 1000);
        raise(waiting);
        UVec.attach(handle).write((xs) => xs.fill(-1));
      },
      { handle: v.share(), device, waiting },
    );
    await writer.until(waiting);
    await expect.poll(() => v.validOn()).toContain('cpu'); // its download is queued, behind the kernel
    await writer.worker.terminate();
    expect(contents(v)).toEqual([8, 8, 8, 8]);
  });
});

test('a dead waiter holds nobody back', async () => {
  const v = counting(4);
  const lease = v.lease('read');
  const waiter = spawn(({ UVec }, handle) => UVec.attach(handle).write((xs) => xs.fill(-1)), v.share());
  const isHeldBack = () => v.readAsync(() => false, { timeoutMs: 0 }).catch(() => true);
  await expect.poll(isHeldBack, { interval: 1, timeout: 10_000 }).toBe(true);
  await waiter.worker.terminate();
  lease.release();
  expect(v.write((xs) => [...xs], { timeoutMs: 0 })).toEqual([0, 1, 2, 3]);
});

test.each([
  ['header', 0],
  ['copy', 11],
])('the %s lock of a dead thread is taken over', async (_, word) => {
  const v = counting(4, 'emu:0');
  const held = signal();
  const holder = spawn(
    ({ UVec, raise, work, load }, { handle, held, word }) => {
      const { storage } = UVec.attach(handle)[load('./dist/lib/internals.js').REGION];
      load('./dist/lib/internals.js').lock(storage.header + word);
      raise(held);
      work(60_000);
    },
    { handle: v.share(), held, word },
  );
  await holder.until(held);
  holder.worker.terminate();
  expect(v.read((xs) => [...xs])).toEqual([0, 1, 2, 3]);
});

test.each(allDevices)('a handle in a message keeps a vector on %s alive after its maker has exited', async (device) => {
  const { port1, port2 } = new MessageChannel();
  const code = `import('uvec').then(({ UVec }) => {
    const { port, device } = require('node:worker_threads').workerData;
    port.postMessage(UVec.full('int32', 2, 6, { device }).share());
  })`;
  const maker = new Worker(code, {
    eval: true,
    execArgv: [],
    workerData: { port: port2, device },
    transferList: [port2],
  });
  await once(maker, 'exit');
  const [handle] = await once(port1, 'message');
  expect(contents(UVec.attach(handle))).toEqual([6, 6]);
});

test.each(allDevices)("a dead thread's copyPointers on %s does not land on a later write", async (device) => {
  const length = 2 ** 21;
  const [source, target] = [1, 0].map((value) => owned(UVec.full('uint8', length, value, { device })));
  const queued = signal();
  const copier = spawn(
    async ({ UVec, copyPointers, copyPointersAsync, raise, work }, { handles, device, length, queued }) => {
      const from = UVec.attach(handles[0]).lease('read', { device });
      const to = UVec.attach(handles[1]).lease('write', { device });
      // A byte at a time, so that it takes a while.
      const [sources, lengths] = [from.ptr.address, 1].map((value) => UVec.full('uint64', length, value, { device }));
      const addresses = new BigUint64Array(length).map((_, i) => to.ptr.address + BigInt(i));
      const batch = { sources, targets: UVec.from(addresses, { device }), lengths, dtype: 'uint8', device };
      copyPointers(batch);
      copyPointersAsync(batch);
      await new Promise((resolve) => setTimeout(resolve, 5));
      raise(queued);
      work(60_000);
    },
    { handles: [source.share(), target.share()], device, length, queued },
  );
  await copier.until(queued);
  await copier.worker.terminate();
  expect(() => target.get(0)).toThrow(refusal('POISONED'));
  target.fill(7, { device });
  await sleep(BRIEF_MS);
  expect(target.read((xs) => xs.includes(1))).toBe(false);
});
