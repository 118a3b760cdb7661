// What is copied, when, and in which order. The cases that count mirrors are in memory.test.ts.
import { synchronize, UVec } from 'uvec';
import { beforeAll, describe, expect, test } from 'vitest';
import { accelerators, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { addOn, copyOn } from '../support/kernels.js';
import { compileAll } from '../support/kit.js';
import { raise, signal } from '../support/signals.js';
import { delayCopies, LONG_MS, slowCopy, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker, inWorkers, spawn } from '../support/threads.js';
import { contents, counting, NO_COPIES, NO_TRANSFERS, range, seenOn, sum } from '../support/vectors.js';

beforeAll(() => Promise.all(gpus.map(compileAll)));

describe.each(accelerators)('with %s', (device) => {
  test('8 workers that read on the host at once cause one download', async () => {
    const v = UVec.uninitialized('int32', 1 << 18, { device });
    v.fill(3, { device });
    delayCopies(device);
    const sums = await inWorkers(
      8,
      ({ UVec, meet }, { handle, start, index }) => {
        const attached = UVec.attach(handle);
        meet(start, 8);
        return attached[index % 2 ? 'read' : 'readAsync']((xs) => xs.reduce((a, b) => a + b, 0));
      },
      { handle: v.readonly().share(), start: signal() },
    );
    expect(sums).toEqual(Array(8).fill(3 << 18));
    expect(v.transfers()).toEqual({ toHost: { count: 1, bytes: v.byteLength }, toDevice: NO_COPIES });
  });

  test('8 workers that launch on a host vector at once cause one upload', async () => {
    const v = UVec.full('int32', 1 << 16, 3);
    delayCopies(device);
    const sums = await inWorkers(
      8,
      async ({ UVec, copy, meet }, { handle, device, start, index }) => {
        const x = UVec.attach(handle);
        const y = UVec.uninitialized('int32', x.length, { device });
        await copy.compile(device);
        meet(start, 8);
        await copy[index % 2 ? 'launch' : 'launchAsync']({ x, y, n: x.length }, { device, threads: x.length });
        return y.toTypedArray().reduce((a, b) => a + b, 0);
      },
      { handle: v.readonly().share(), device, start: signal() },
    );
    expect(sums).toEqual(Array(8).fill(3 << 16));
    expect(v.transfers()).toEqual({ toHost: NO_COPIES, toDevice: { count: 1, bytes: v.byteLength } });
  });

  test('async readers of one thread share one download', async () => {
    const v = counting(10, device);
    delayCopies(device);
    expect(await Promise.all(range(0, 10).map((i) => v.readAsync((xs) => xs[i])))).toEqual(range(0, 10));
    expect(v.transfers().toHost).toEqual({ count: 1, bytes: 40 });
  });

  test('data moves only when the other side has written', () => {
    const v = UVec.zeros('int32', 4);
    v.write((xs) => xs.fill(1));
    expect(seenOn(device, v)).toEqual([1, 1, 1, 1]);
    expect(v.read(sum)).toBe(4);
    addOn(device, v, 1);
    expect(v.read(sum)).toBe(8);
    expect(v.read(sum)).toBe(8);
    expect(v.transfers()).toEqual({ toHost: { count: 1, bytes: 16 }, toDevice: { count: 1, bytes: 16 } });
  });

  test('another thread sees all of 10,000 queued kernels', async () => {
    const v = UVec.zeros('int32', 1, { device });
    const signals = { ready: signal(), queued: signal() };
    const reader = spawn(
      ({ UVec, raise, waitFor }, { handle, ready, queued }) => {
        const attached = UVec.attach(handle);
        raise(ready);
        waitFor(queued);
        return attached.read((xs) => xs[0]);
      },
      { handle: v.share(), ...signals },
    );
    await reader.until(signals.ready);
    for (let i = 0; i < 10_000; i++) addOn(device, v, 1);
    raise(signals.queued);
    expect(await reader.result).toBe(10_000);
  });

  test("a kernel waits for one that is queued on another thread's stream", async () => {
    const v = counting(3, device);
    const signals = { ready: signal(), queued: signal() };
    const adder = spawn(
      async ({ UVec, add, addOn, raise, waitFor }, { handle, device, ready, queued }) => {
        await add.compile(device);
        raise(ready);
        waitFor(queued);
        addOn(device, UVec.attach(handle), 1);
      },
      { handle: v.share(), device, ...signals },
    );
    await adder.until(signals.ready);
    slowFill(device, v, 7, 200);
    raise(signals.queued);
    await adder.result;
    expect(contents(v)).toEqual([8, 8, 8]);
  });

  test('work that a worker queued survives its exit', async () => {
    const v = counting(3, device);
    await inWorker(({ UVec, slowFill }, { handle, device }) => slowFill(device, UVec.attach(handle), 7), {
      handle: v.share(),
      device,
    });
    expect(v.read((xs) => [...xs])).toEqual([7, 7, 7]);
  });

  describe.each(['cpu', device] as const)('a queued kernel sees the old values of a vector from %s', (home) => {
    test.each<[string, (x: UVec<'int32'>) => unknown]>([
      ['written on the host', (x) => x.write((xs) => xs.fill(9))],
      ['overwritten on the host', (x) => x.overwrite((xs) => xs.fill(9))],
      ['set', (x) => x.set(2, 9)],
      ['copied into', (x) => x.copyFrom(Int32Array.of(9, 9, 9), { device })],
      [
        'disposed, and its memory filled again',
        (x) => {
          x.dispose();
          UVec.full('int32', 3, 9);
          UVec.from(Int32Array.of(9, 9, 9), { device });
          UVec.full('int32', 3, 9, { device });
        },
      ],
    ])('that is at once %s', (_, change) => {
      const [x, y] = [counting(3, home), UVec.zeros('int32', 3, { device })];
      slowCopy(device, x, y);
      change(x);
      expect(contents(y)).toEqual([0, 1, 2]);
    });
  });

  test('only the elements that were written move', () => {
    const v = UVec.full('int32', 30, 1);
    seenOn(device, v);
    v.view(15, 16).write((xs) => xs.fill(3));
    addOn(device, v.view(6, 9), 1);
    expect(v.read(sum)).toBe(35);
    expect(sum(seenOn(device, v))).toBe(35);
    expect(v.transfers()).toEqual({ toHost: { count: 1, bytes: 12 }, toDevice: { count: 2, bytes: 120 + 4 } });
  });

  test('two threads write bytes of one word, on the host and on the device, without waiting', async () => {
    const v = UVec.zeros('uint8', 8);
    await v.prefetch(device);
    const [left, right] = v.splitAt(3);
    await left.writeAsync(async (xs) => {
      xs.fill(1);
      await inWorker(({ UVec }, { handle, device }) => UVec.attach(handle).fill(2, { device }), {
        handle: right.share(),
        device,
      });
    });
    const holder = await holdInWorker(right, 'write', device);
    left.write((xs) => xs.fill(3, 2));
    await holder.release();
    const expected = [1, 1, 3, 2, 2, 2, 2, 2];
    expect(v.read((xs) => [...xs])).toEqual(expected);
    await v.prefetch(device);
    v.evict('cpu');
    expect(contents(v)).toEqual(expected);
  });

  test('replacing a stale range copies nothing in', () => {
    const v = counting(4, device);
    v.overwrite((xs) => xs.fill(1));
    v.fill(2, { device });
    v.fill(3, { device: 'cpu' });
    copyOn(device, counting(4, device), v);
    expect(contents(v)).toEqual([0, 1, 2, 3]);
    expect(v.transfers()).toEqual(NO_TRANSFERS);
  });

  test("a blocking read joins this thread's own prefetch", async () => {
    const v = counting(1000, device);
    delayCopies(device);
    const prefetched = v.prefetch('cpu');
    expect(v.read((xs) => xs[999])).toBe(999);
    await prefetched;
    expect(v.transfers().toHost).toEqual({ count: 1, bytes: 4000 });
  });

  test.each([
    ['cpu', device],
    [device, 'cpu'],
  ] as const)('a blocking write follows a prefetch from %s to %s', async (from, to) => {
    const v = counting(3, from);
    delayCopies(device);
    const prefetched = v.prefetch(to);
    v.write((xs) => xs.reverse());
    await prefetched;
    expect(seenOn(device, v)).toEqual([2, 1, 0]);
    expect(v.read((xs) => [...xs])).toEqual([2, 1, 0]);
  });

  test("one chunk's download goes ahead while another's waits behind a long kernel", async () => {
    const v = counting(8, device);
    const [slow, quick] = v.splitAt(4);
    v.read(() => {});
    quick.fill(5, { device });
    synchronize(device);
    slowFill(device, slow, 7, LONG_MS);
    const waiting = slow.readAsync((xs) => [...xs]);
    await new Promise(setImmediate);
    expect(quick.read((xs) => [...xs])).toEqual([5, 5, 5, 5]);
    expect(() => slow.read(() => {}, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    expect(await waiting).toEqual([7, 7, 7, 7]);
  });

  test('a prefetch overlaps a long kernel on other data', async () => {
    const [busy, v] = [counting(4, device), counting(4)];
    await v.prefetch(device);
    v.write((xs) => xs.reverse());
    slowFill(device, busy, 7, LONG_MS);
    await v.prefetch(device);
    expect(() => busy.get(0, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    expect(seenOn(device, v)).toEqual([3, 2, 1, 0]);
  });
});

test('a slow copy to one device does not hold up a copy to another', async () => {
  const v = counting(4);
  delayCopies('emu:0', LONG_MS);
  const slow = v.prefetch('emu:0').then(() => 'emu:0');
  const quick = v.prefetch('emu:1').then(() => 'emu:1');
  expect(await Promise.race([slow, quick])).toBe('emu:1');
  await slow;
});
