// The documented limits lie well above real use, and are refused at once.
import { UVec } from 'uvec';
import { expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { refusal } from '../support/expect.js';

const LIMIT = expect.stringMatching(/^ERR_UVEC_LIMIT: /);

test('256 live threads hold leases on one vector', async () => {
  const outcome = await inChild(
    async ({ UVec, load, raise, signal, waitFor }) => {
      const { Worker } = load('node:worker_threads');
      const v = UVec.zeros('int32', 256);
      const [held, done] = [signal(), signal()];
      const code = `const { handle, held, done } = require('node:worker_threads').workerData;
      require('uvec').UVec.attach(handle).write((xs) => {
        Atomics.add(held, 0, 1);
        Atomics.notify(held, 0);
        Atomics.wait(done, 0, 0);
        xs[0] = 1;
      });`;
      for (const chunk of v.chunks(1)) {
        new Worker(code, { eval: true, execArgv: [], workerData: { handle: chunk.share(), held, done } });
      }
      waitFor(held, 256);
      const free = await Promise.allSettled(v.chunks(1).map((chunk) => chunk.getAsync(0, { timeoutMs: 0 })));
      raise(done);
      return [free.filter(({ status }) => status === 'fulfilled').length, v.read((xs) => xs.every((x) => x === 1))];
    },
    undefined,
    {},
    120_000,
  );
  expect(outcome).toEqual([0, true]);
}, 120_000);

test('the 513th live thread is refused, and the place of one that has ended is used again', async () => {
  const outcome = await inChild(async ({ load, messageOf, startWorker }) => {
    // Joining is all that an import does natively, and far cheaper than a real thread.
    const sessions = [];
    const makeError = (code, text) => new Error(`${code}: ${text}`);
    const join = () => sessions.push(load('./build/Release/uvec.node').join(0, makeError, () => {}));
    const worker = () => messageOf(() => startWorker(({ UVec }) => UVec.zeros('int8', 1).get(0)).result);
    for (let threads = 1; threads < 511; threads++) join();
    const inLastPlace = [await worker(), await worker(), await worker()];
    join();
    return [...inLastPlace, await worker()];
  });
  expect(outcome).toEqual(['no error', 'no error', 'no error', LIMIT]);
});

test('10,000 async leases are held at once, and 10,000 writers take turns', async () => {
  const v = UVec.zeros('int32', 10_000);
  const leases = await Promise.all(v.chunks(1).map((chunk) => chunk.leaseAsync('write')));
  const writers = leases.map(() => v.writeAsync(async (xs) => xs[0]++));
  for (const lease of leases) lease.release();
  await Promise.all(writers);
  expect(v.get(0)).toBe(10_000);
});

test('the lease after the 32,768th of a thread is refused', async () => {
  const v = UVec.zeros('int32', 1);
  let finish = () => {};
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const reads = Array.from({ length: 32_768 }, () => v.readAsync(() => finished));
  expect(() => v.get(0)).toThrow(refusal('LIMIT'));
  finish();
  await Promise.all(reads);
  expect(v.write((xs) => xs[0], { timeoutMs: 0 })).toBe(0);
});

test('a million vectors live at once', async () => {
  const outcome = await inChild(
    ({ UVec, memoryStats }) => {
      const vectors = Array.from({ length: 1e6 }, (_, i) => UVec.scalar('int32', i));
      return [memoryStats('cpu').mirrors, vectors[0].get(0), vectors[999_999].get(0)];
    },
    undefined,
    {},
    120_000,
  );
  expect(outcome).toEqual([1e6, 0, 999_999]);
}, 120_000);

test('the vector after the 4,194,304th is refused', async () => {
  const outcome = await inChild(
    async ({ UVec, load, messageOf }) => {
      const { native } = load('./dist/lib/internals.js');
      const results = new Float64Array(3);
      const last = UVec.zeros('int8', 0);
      const anchors = Array.from({ length: 2 ** 22 - 1 }, () =>
        native.storage.create(0, 0, 0, 0, undefined, 1, results),
      );
      const refused = await messageOf(() => UVec.zeros('int8', 1));
      last.dispose();
      return [refused, UVec.zeros('int8', 1).length, anchors.length];
    },
    undefined,
    {},
    120_000,
  );
  expect(outcome).toEqual([LIMIT, 1, 2 ** 22 - 1]);
}, 120_000);

test.each(['cpu', 'emu:0'] as const)('a length past 64 TiB is refused on %s, and one past the memory too', (device) => {
  expect(() => UVec.zeros('float64', 2 ** 43 + 1, { device })).toThrow(refusal('LIMIT'));
  expect(() => UVec.zeros('int8', 1, { device, capacity: 2 ** 53 - 1 })).toThrow(refusal('LIMIT'));
  expect(() => UVec.zeros('float64', 2 ** 43, { device })).toThrow(refusal('OUT_OF_MEMORY'));
});
