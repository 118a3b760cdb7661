// Threads that want the same range: exclusion, and progress for all.
import { UVec } from 'uvec';
import { expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { copy, copyOn } from '../support/kernels.js';
import { raise, signal, waitFor } from '../support/signals.js';
import { inWorkers, spawn, startPool } from '../support/threads.js';
import { contents, counting, range } from '../support/vectors.js';

test('readers of several threads hold a range together', async () => {
  const seen = await inWorkers(
    3,
    ({ UVec, meet }, { handle, inside }) =>
      UVec.attach(handle).read((xs) => {
        meet(inside, 3);
        return xs[1];
      }),
    { handle: counting(2).share(), inside: signal() },
  );
  expect(seen).toEqual([1, 1, 1]);
});

test.each(allDevices)('no update is lost or seen in part, between the host and %s', async (device) => {
  const v = UVec.zeros('int32', 64);
  const torn = await inWorkers(
    4,
    async ({ UVec, add, addOn, meet }, { handle, device, start, index }) => {
      const attached = UVec.attach(handle);
      const increment = (xs: Int32Array) => xs.set(xs.map((x) => x + 1));
      await add.compile(device);
      meet(start, 4);
      let torn = 0;
      for (let round = 0; round < 150; round++) {
        const turn = (round + index) % 3;
        if (turn === 0) attached.write(increment);
        else if (turn === 1) await attached.writeAsync(increment);
        else addOn(device, attached, 1);
        if (attached.read((xs) => xs.some((x) => x !== xs[0]))) torn++;
      }
      return torn;
    },
    { handle: v.share(), device, start: signal() },
  );
  expect(torn).toEqual([0, 0, 0, 0]);
  expect(contents(v)).toEqual(Array(64).fill(600));
});

test('threads that name two vectors in opposite orders do not deadlock', async () => {
  const vectors = [counting(1), counting(1)];
  await inWorkers(
    2,
    ({ UVec, access, meet }, { handles, start, index }) => {
      const [a, b] = [UVec.attach(handles[index]), UVec.attach(handles[1 - index])];
      meet(start, 2);
      for (let round = 0; round < 1000; round++) {
        access({ a: { write: a }, b: { write: b } }, (arrays) => {
          arrays.a[0]++;
          arrays.b[0]++;
        });
      }
    },
    { handles: vectors.map((v) => v.share()), start: signal() },
  );
  expect(vectors.map((v) => v.get(0))).toEqual([2000, 2000]);
});

test('a read inside a read returns while another thread waits to write', async () => {
  const v = counting(1);
  const signals = { ready: signal(), reading: signal(), waiting: signal() };
  const writer = spawn(
    ({ UVec, raise, waitFor }, { handle, ready, reading, waiting }) => {
      raise(ready);
      waitFor(reading);
      const written = UVec.attach(handle).setAsync(0, 9);
      raise(waiting);
      return written;
    },
    { handle: v.share(), ...signals },
  );
  await writer.until(signals.ready);
  const nested = v.read(() => {
    raise(signals.reading);
    waitFor(signals.waiting);
    return v.read((xs) => xs[0], { timeoutMs: 0 });
  });
  expect(nested).toBe(0);
  await writer.result;
  expect(v.get(0)).toBe(9);
});

test('readers go on when a thread queues a write and then blocks in a read', async () => {
  const v = counting(1);
  const lease = v.lease('read');
  const signals = { blocked: signal(), done: signal() };
  const thread = spawn(
    async ({ UVec, raise, waitFor }, { handle, blocked, done }) => {
      const attached = UVec.attach(handle);
      const written = attached.writeAsync((xs) => xs.fill(9));
      attached.read(() => {
        raise(blocked);
        waitFor(done);
      });
      await written;
    },
    { handle: v.share(), ...signals },
  );
  await thread.until(signals.blocked);
  lease.release();
  expect(v.read((xs) => xs[0])).toBe(0);
  expect(await v.readAsync((xs) => xs[0])).toBe(0);
  raise(signals.done);
  await thread.result;
  expect(v.get(0)).toBe(9);
});

test('readers go on when a piscina worker is frozen with a write waiting', async () => {
  const run = startPool(1);
  const v = counting(1);
  const lease = v.lease('read');
  await run(({ UVec }, handle) => {
    Reflect.set(globalThis, 'written', UVec.attach(handle).setAsync(0, 9));
  }, v.share());
  lease.release();
  // The worker may have had a last turn before it froze.
  expect([0, 9]).toContain(v.read((xs) => xs[0]));
  expect([0, 9]).toContain(await v.readAsync((xs) => xs[0]));
  await run(() => Reflect.get(globalThis, 'written'));
  expect(v.get(0)).toBe(9);
});

test('a writer goes on behind thousands of requests of a frozen piscina worker', async () => {
  const run = startPool(1);
  const v = counting(30_000);
  const lease = v.view(0, 30_000).lease('write');
  const signals = { frozen: signal(), thaw: signal() };
  const reading = run(
    ({ UVec, raise, waitFor }, { handle, frozen, thaw }) => {
      const attached = UVec.attach(handle);
      const reads = Array.from({ length: attached.length }, (_, i) => attached.getAsync(i));
      raise(frozen);
      waitFor(thaw);
      return Promise.all(reads).then((values) => values.length);
    },
    { handle: v.share(), ...signals },
  );
  await Atomics.waitAsync(signals.frozen, 0, 0).value;
  const written = v.writeAsync(() => 'written');
  lease.release();
  expect(await written).toBe('written');
  raise(signals.thaw);
  expect(await reading).toBe(30_000);
});

/** Starts threads that each lease their vector over and over. Resolves to a function that stops them. */
async function keepBusy(mode: 'read' | 'write', vectors: UVec<'int32'>[]) {
  const signals = { running: signal(), stop: signal() };
  const threads = vectors.map((v) =>
    spawn(
      ({ UVec, isRaised, raise, work }, { handle, mode, running, stop }) => {
        const attached = UVec.attach(handle);
        attached[mode](() => raise(running));
        while (!isRaised(stop)) attached[mode](() => work(2));
      },
      { handle: v.share(), mode, ...signals },
    ),
  );
  await Promise.all(threads.map((thread) => thread.until(signals.running, threads.length)));
  return async () => {
    raise(signals.stop);
    await Promise.all(threads.map(({ result }) => result));
  };
}

test('a writer gets in among four threads that read in overlapping loops', async () => {
  const v = counting(1);
  const stop = await keepBusy('read', [v, v, v, v]);
  for (const _ of range(0, 5)) {
    v.write((xs) => xs[0]++, { timeoutMs: 20_000 });
    await v.writeAsync((xs) => xs[0]++);
  }
  await stop();
  expect(v.get(0)).toBe(10);
});

test.each(allDevices)('a launch on %s gets both of two vectors that writers keep busy', async (device) => {
  const [x, y] = [counting(3), UVec.zeros('int32', 3)];
  const stop = await keepBusy('write', [x, y]);
  await copy.launchAsync({ x, y, n: 3 }, { device, threads: 3 });
  copyOn(device, y, x);
  await stop();
  expect([...contents(x), ...contents(y)]).toEqual([0, 1, 2, 0, 1, 2]);
});
