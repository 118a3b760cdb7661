// Memory limits. These tests count bytes, so every vector in this file is disposed.
import { Arena, type Device, memoryStats, setMemoryLimit, synchronize, trim, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { slowFill } from '../support/slow.js';
import { holdInWorker } from '../support/threads.js';
import { contents, NO_COPIES, owned } from '../support/vectors.js';

const LENGTH = 256;
const BYTES = 4 * LENGTH;

function limit(device: Device, vectors: number, spill = false): void {
  setMemoryLimit(device, vectors * BYTES, { spill });
  onTestFinished(() => setMemoryLimit(device, Number.POSITIVE_INFINITY));
}

const full = (device: Device, value: number) => owned(UVec.full('int32', LENGTH, value, { device }));
const distinct = (v: UVec<'int32'>) => [...new Set(contents(v))];
const outOfMemory = refusal('OUT_OF_MEMORY');

describe.each(allDevices)('on %s', (device) => {
  test.each(forms)('a limit refuses whatever would pass it, until it is lifted, %s', async (_, call) => {
    limit(device, 2);
    const [a, b, elsewhere] = [full(device, 1), full(device, 2), full('emu:1', 3)];
    expect(() => full(device, 3)).toThrow(outOfMemory);
    expect(() => new Arena({ device, bytes: 256 })).toThrow(outOfMemory);
    await expect(call(a, 'clone')).rejects.toEqual(outOfMemory);
    await expect(call(a, 'append', [1])).rejects.toEqual(outOfMemory);
    await expect(call(elsewhere, 'lease', 'overwrite', { device })).rejects.toEqual(outOfMemory);
    expect([a.length, await call(a, 'equals', b), distinct(a), distinct(elsewhere)]).toEqual([LENGTH, false, [1], [3]]);
    b.dispose();
    full(device, 4);
    setMemoryLimit(device, Number.POSITIVE_INFINITY);
    full(device, 5);
    expect(memoryStats(device).usedBytes).toBe(3 * BYTES);
  });

  test('trim gives back what is cached, and nothing that is in use', () => {
    const bytes = 1 << 27;
    const [kept, dropped] = [full(device, 1), UVec.uninitialized('uint8', bytes, { device })];
    dropped.get(0);
    const { reservedBytes } = memoryStats(device);
    dropped.dispose();
    synchronize(device);
    trim(device);
    expect(memoryStats(device).reservedBytes).toBeLessThanOrEqual(reservedBytes - bytes / 2);
    expect(distinct(kept)).toEqual([1]);
  });
});

describe.each(accelerators)('spilling from %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    const launch = (x: UVec<'int32'>) => call(add, 'launch', { x, amount: 10, n: LENGTH }, { device, threads: LENGTH });

    test('takes the least recently used mirror, after its queued work', async () => {
      limit(device, 2, true);
      const [a, b, c] = [full(device, 1), full(device, 2), full('cpu', 3)];
      slowFill(device, b, 7);
      addOn(device, a, 10);
      await launch(c);
      expect([a, b, c].map((v) => v.validOn())).toEqual([[device], ['cpu'], [device]]);
      expect([a, b, c].map(distinct)).toEqual([[11], [7], [13]]);
    });

    test('does not download what the host has', async () => {
      limit(device, 1, true);
      const a = full('cpu', 1);
      await a.prefetch(device);
      await launch(full('cpu', 2));
      expect([a.validOn(), a.transfers().toHost]).toEqual([['cpu'], NO_COPIES]);
    });

    test('makes room for growth and for a clone', async () => {
      limit(device, 3, true);
      const [a, b, c] = [full(device, 1), full(device, 2), full(device, 3)];
      await call(a, 'append', [1]);
      const twin = owned(await call(a, 'clone'));
      expect([a, twin, b, c].map((v) => v.validOn())).toEqual([[device], [device], ['cpu'], ['cpu']]);
      expect([a, twin, b, c].map(distinct)).toEqual([[1], [1], [2], [3]]);
    });

    test("is an error when this thread's leases hold all there is", async () => {
      limit(device, 1, true);
      const [a, b] = [full(device, 1), full('cpu', 2)];
      const lease = a.lease('read', { device });
      await expect(launch(b)).rejects.toEqual(outOfMemory);
      lease.release();
      await launch(b);
      expect([a, b].map(distinct)).toEqual([[1], [12]]);
    });
  });

  test("passes over another thread's lease", async () => {
    limit(device, 2, true);
    const a = full(device, 1);
    const holder = await holdInWorker(a, 'read', device);
    const [b, c] = [full(device, 2), full(device, 3)];
    expect([a, b, c].map((v) => v.validOn())).toEqual([[device], ['cpu'], [device]]);
    await holder.release();
  });

  test('evicts nothing for a vector that could never fit', () => {
    limit(device, 2, true);
    const a = full(device, 1);
    expect(() => UVec.zeros('int32', 3 * LENGTH, { device })).toThrow(outOfMemory);
    expect(a.validOn()).toEqual([device]);
  });

  test('makes room for an arena', () => {
    limit(device, 1, true);
    const a = full(device, 1);
    owned(new Arena({ device, bytes: BYTES }));
    expect([a.validOn(), distinct(a)]).toEqual([['cpu'], [1]]);
  });

  test('takes chunks, which free their memory only together', () => {
    limit(device, 1, true);
    const chunks = full(device, 1).intoChunks(100).map(owned);
    full(device, 2);
    expect(chunks.map(distinct)).toEqual([[1], [1], [1]]);
  });

  test('8 threads work through four times the limit, and never pass it', async () => {
    const outcome = await inChild(async ({ UVec, memoryStats, setMemoryLimit, signal, startWorker }, device) => {
      const [count, length] = [32, 4096];
      const limit = count * length;
      setMemoryLimit(device, limit, { spill: true });
      const vectors = Array.from({ length: count }, (_, i) => UVec.full('int32', length, i, { device }));
      const args = { handles: vectors.map((v) => v.share()), device, start: signal() };
      const work = async ({ UVec, add, meet }, { handles, device, start, index }) => {
        meet(start, 8);
        for (let step = 0; step < 2 * handles.length; step++) {
          const x = UVec.attach(handles[(step * (2 * index + 1) + index) % handles.length]);
          await add[index % 2 ? 'launch' : 'launchAsync']({ x, amount: 1, n: x.length }, { device, threads: x.length });
        }
      };
      await Promise.all(Array.from({ length: 8 }, (_, index) => startWorker(work, { ...args, index }).result));
      const wrong = vectors.filter((v, i) => v.toTypedArray().some((x) => x !== i + 16)).length;
      return { wrong, room: limit - memoryStats(device).peakBytes };
    }, device);
    expect(outcome).toEqual({ wrong: 0, room: 0 });
  });
});

describe.each(forms)('nothing is lost, %s,', (_, call) => {
  const device = 'emu:0';

  test.each([
    ['the copy of an eviction fails', () => failNext(device, 'copy')],
    ['the host has no room either', () => limit('cpu', 0)],
  ])('when %s', async (_, spoil) => {
    limit(device, 1, true);
    const [a, b] = [full(device, 1), full('emu:1', 2)];
    spoil();
    await expect(call(b, 'fill', 3, { device })).rejects.toEqual(refusal('DRIVER', 'OUT_OF_MEMORY'));
    expect([a.validOn(), distinct(a), distinct(b)]).toEqual([[device], [1], [2]]);
    setMemoryLimit('cpu', Number.POSITIVE_INFINITY);
    await call(b, 'fill', 3, { device });
    expect([a.validOn(), distinct(a), distinct(b)]).toEqual([['cpu'], [1], [3]]);
  });
});

test('the host spills only what is valid elsewhere', async () => {
  limit('cpu', 2, true);
  const [a, b] = [full('cpu', 1), full('cpu', 2)];
  await b.prefetch('emu:0');
  full('cpu', 3);
  expect(() => full('cpu', 4)).toThrow(outOfMemory);
  expect([a.validOn(), b.validOn(), distinct(b)]).toEqual([['cpu'], ['emu:0'], [2]]);
});
