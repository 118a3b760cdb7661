// These tests count mirrors, so every vector in this file is disposed.
import { type Device, memoryStats, Stream, synchronize, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { slowCopy } from '../support/slow.js';
import { holdInWorker, inWorker } from '../support/threads.js';
import { contents, counting, NO_COPIES, owned, range, seenOn } from '../support/vectors.js';

const NOTHING = { usedBytes: 0, mirrors: 0 };

describe.each(allDevices)('memoryStats on %s', (device) => {
  test('counts the capacity of each mirror, until it is disposed', () => {
    const a = owned(UVec.zeros('float64', 10, { device, capacity: 1000 }));
    const b = owned(UVec.zeros('uint8', 3, { device }));
    const stats = memoryStats(device);
    expect(stats).toMatchObject({ usedBytes: 8003, mirrors: 2 });
    expect(stats.reservedBytes).toBeGreaterThanOrEqual(8003);
    a.dispose();
    expect(memoryStats(device)).toMatchObject({ usedBytes: 3, mirrors: 1 });
    b.dispose();
    expect(memoryStats(device)).toMatchObject(NOTHING);
    expect(memoryStats(device).peakBytes).toBeGreaterThanOrEqual(8003);
  });

  test('a new vector takes memory on no other device', () => {
    owned(UVec.zeros('int32', 9, { device }));
    owned(UVec.full('int32', 9, 1, { device }));
    owned(UVec.uninitialized('int32', 9, { device }));
    owned(UVec.scalar('int32', 1, { device }));
    owned(counting(9, device));
    for (const each of allDevices) expect(memoryStats(each).mirrors).toBe(each === device ? 5 : 0);
  });

  test('views, attachments and empty vectors take nothing', () => {
    const v = owned(counting(10, device));
    v.split(3);
    UVec.attach(v.share()).dispose();
    owned(UVec.zeros('int32', 0, { device })).read(() => {});
    expect(memoryStats(device)).toMatchObject({ usedBytes: 40, mirrors: 1 });
  });

  test('covers all threads', async () => {
    owned(UVec.attach(await inWorker(({ UVec }, device) => UVec.zeros('int32', 10, { device }).transfer(), device)));
    expect(memoryStats(device)).toMatchObject({ usedBytes: 40, mirrors: 1 });
  });

  test('a disposed vector is freed when the last lease of any thread ends', async () => {
    const v = owned(counting(10, device));
    const lease = v.lease('read', { device });
    const holder = await holdInWorker(v, 'read', device);
    v.dispose();
    lease.release();
    expect(memoryStats(device).usedBytes).toBe(40);
    await holder.release();
    expect(memoryStats(device)).toMatchObject(NOTHING);
  });

  test('freed memory is used again', () => {
    const size = 1 << 20;
    const before = memoryStats(device).reservedBytes;
    for (const _ of range(0, 200)) {
      const v = UVec.uninitialized('uint8', size, { device });
      v.get(0);
      v.dispose();
    }
    expect(memoryStats(device).reservedBytes - before).toBeLessThan(100 * size);
  });
});

describe.each(accelerators)('a vector on %s only', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('gives an element and stays there', async () => {
      const v = owned(counting(100, device));
      expect(await call(v, 'get', 42)).toBe(42);
      expect(memoryStats('cpu').mirrors).toBe(0);
      expect(v.validOn()).toEqual([device]);
    });

    test.each<[string, () => unknown[]]>([
      ['set', () => [1, 9]],
      ['fill', () => [9]],
      ['copyFrom', () => [new Int32Array(100)]],
      ['copyTo', () => [new Int32Array(100)]],
      ['toTypedArray', () => []],
    ])('gets no host mirror from %s', async (method, args) => {
      const v = owned(counting(100, device));
      await call(v, method, ...args());
      expect(memoryStats('cpu').mirrors).toBe(0);
      expect(v.validOn()).toEqual([device]);
    });
  });

  test('gets no host mirror when it is read on emu:1', () => {
    const v = owned(counting(100, device));
    expect(seenOn('emu:1', v)).toEqual(range(0, 100));
    expect(memoryStats('cpu').mirrors).toBe(0);
    expect(v.validOn().toSorted()).toEqual([device, 'emu:1']);
    expect(v.transfers()).toEqual({ toHost: NO_COPIES, toDevice: { count: 1, bytes: 400 } });
  });

  test('gets a pinned host mirror from a read', () => {
    const v = owned(UVec.zeros('uint8', 1 << 22, { device }));
    v.read(() => {});
    expect(memoryStats('cpu')).toMatchObject({ usedBytes: 1 << 22, mirrors: 1 });
    expect(memoryStats('cpu').pinnedBytes).toBeGreaterThanOrEqual(1 << 22);
  });

  test('keeps its memory from the next vector while queued work still reads it', () => {
    const stream = owned(new Stream(device));
    const [old, seen] = [UVec.full('int32', 4, 7, { device }), owned(counting(4, device))];
    synchronize(device);
    slowCopy(device, old, seen, 400);
    old.dispose();
    if (device.startsWith('emu')) configure(device, { copyDelayMs: 0, kernelDelayMs: 0 });
    for (let count = 0; count < 4; count++) owned(UVec.uninitialized('int32', 4, { device })).fill(1, { stream });
    expect(contents(seen)).toEqual([7, 7, 7, 7]);
  });

  test('loses each mirror to evict, and all of them to dispose', async () => {
    const v = owned(counting(10, device));
    const mirrors = () => (['cpu', device] as const).map((each) => memoryStats(each).mirrors);
    v.evict(device);
    expect(mirrors()).toEqual([1, 0]);
    await v.prefetch(device);
    expect(mirrors()).toEqual([1, 1]);
    v.evict('cpu');
    expect(mirrors()).toEqual([0, 1]);
    v.read(() => {});
    v.dispose();
    expect(mirrors()).toEqual([0, 0]);
  });
});

test('memoryStats refuses an unknown device', () => {
  expect(() => memoryStats('emu:4' as Device)).toThrow(refusal('DEVICE'));
});
