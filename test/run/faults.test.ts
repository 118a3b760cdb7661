// Allocations, copies and launches that fail, and GPUs that are lost.
import { memoryStats, record, synchronize, UVec } from 'uvec';
import { configure, failNext, lose, reset } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { addOn, copyOn } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { BRIEF_MS, LONG_MS } from '../support/slow.js';
import { inWorker, inWorkers } from '../support/threads.js';
import { contents, counting, owned, range, seenOn } from '../support/vectors.js';

test('when a copy fails once under 8 readers, one gets the error and the next copies', async () => {
  const v = counting(4, 'emu:0');
  configure('emu:0', { copyDelayMs: BRIEF_MS });
  failNext('emu:0', 'copy');
  const outcomes = await inWorkers(
    8,
    async ({ UVec, meet }, { handle, start, index }) => {
      meet(start, 8);
      try {
        return await UVec.attach(handle)[index % 2 ? 'read' : 'readAsync']((xs) => xs.join());
      } catch (error) {
        return error.code;
      }
    },
    { handle: v.share(), start: signal() },
  );
  expect(outcomes.sort()).toEqual([...Array(7).fill('0,1,2,3'), 'ERR_UVEC_DRIVER']);
  expect(v.transfers().toHost.count).toBe(1);
});

describe.each(forms)('%s', (_, call) => {
  const big = 3 << 20;
  test.each<[string, 'alloc' | 'copy' | 'launch', (v: UVec<'int32'>) => Promise<unknown>]>([
    ['fill', 'alloc', (v) => call(v, 'fill', 7, { device: 'emu:1' })],
    ['fill', 'launch', (v) => call(v, 'fill', 7, { device: 'emu:1' })],
    ['copyFrom an array', 'copy', (v) => call(v, 'copyFrom', new Int32Array(big), { device: 'emu:1' })],
    ['copyFrom a vector', 'copy', (v) => call(v, 'copyFrom', UVec.zeros('int32', big), { device: 'emu:1' })],
    ['a lease', 'alloc', (v) => call(v, 'lease', 'overwrite', { device: 'emu:1' })],
    ['a lease', 'copy', (v) => call(v, 'lease', 'write', { device: 'emu:1' })],
  ])('%s that meets a failed %s leaves the contents as they were', async (_, fault, operation) => {
    const v = owned(UVec.full('int32', big, 5, { device: 'emu:0' }));
    failNext('emu:1', fault);
    await expect(operation(v)).rejects.toEqual(refusal(fault === 'alloc' ? 'OUT_OF_MEMORY' : 'DRIVER'));
    expect(v.write((xs) => xs.every((x) => x === 5), { timeoutMs: 1000 })).toBe(true);
  });

  test('an eviction whose copy fails keeps the mirror', async () => {
    const v = counting(4, 'emu:0');
    failNext('emu:0', 'copy');
    await expect(call(v, 'evict', 'emu:0')).rejects.toEqual(refusal('DRIVER'));
    expect([v.validOn(), contents(v)]).toEqual([['emu:0'], range(0, 4)]);
  });

  test('a reader learns that the GPU was lost under its copy', async () => {
    const v = counting(4, 'emu:2');
    configure('emu:2', { copyDelayMs: BRIEF_MS });
    v.prefetch('cpu');
    lose('emu:2');
    await expect(call(v, 'read', () => {})).rejects.toEqual(refusal('DEVICE_LOST'));
  });
});

test('where pinning is refused, copies are staged', async () => {
  const outcome = await inChild(({ UVec, addOn, emulator, memoryStats }) => {
    const v = UVec.full('int32', 16 << 20, 5);
    emulator.failNext('emu:0', 'pin');
    addOn('emu:0', v, 1);
    return [v.read((xs) => xs.every((x) => x === 6)), memoryStats('cpu').pinnedBytes < v.byteLength];
  });
  expect(outcome).toEqual([true, true]);
});

test('a staged copy that is refused tells its caller, and leaves the target as it was', async () => {
  const outcome = await inChild(async ({ UVec, emulator, messageOf }) => {
    const [source, target] = [UVec.full('int32', 1 << 20, 1), UVec.full('int32', 1 << 20, 2)];
    emulator.failNext('emu:0', 'pin');
    emulator.failNext('emu:0', 'copy');
    return [await messageOf(() => target.copyFrom(source, { device: 'emu:0' })), target.get(0)];
  });
  expect(outcome).toEqual([expect.stringMatching(/^ERR_UVEC_DRIVER/), 2]);
});

test.each(accelerators)('when two threads evict the host and %s at once, one copy survives', async (device) => {
  const vectors = range(0, 200).map((value) => UVec.full('int32', 2, value));
  await Promise.all(vectors.map((v) => v.prefetch(device)));
  await inWorkers(
    2,
    async ({ UVec, meet, messageOf }, { handles, devices, start, index }) => {
      for (const [round, handle] of handles.entries()) {
        meet(start, 2 * (round + 1));
        await messageOf(() => UVec.attach(handle).evict(devices[index]));
      }
    },
    { handles: vectors.map((v) => v.share()), devices: ['cpu', device], start: signal() },
  );
  expect(vectors.map((v) => v.get(1))).toEqual(range(0, 200));
});

test('memory that is freed behind the work of one thread serves another', async () => {
  configure('emu:2', { memoryBytes: 12 << 20, kernelDelayMs: LONG_MS / 2 });
  UVec.zeros('uint8', 8 << 20, { device: 'emu:2' }).dispose();
  expect(await inWorker(({ UVec }) => UVec.uninitialized('uint8', 8 << 20, { device: 'emu:2' }).length)).toBe(8 << 20);
});

describe('a lost GPU', () => {
  test('takes only what it alone held', () => {
    const v = counting(4);
    addOn('emu:2', v.view(2), 10);
    const spare = counting(2, 'emu:2');
    seenOn('emu:1', spare);
    lose('emu:2');
    expect(contents(v.view(0, 2))).toEqual([0, 1]);
    expect(spare.read((xs) => [...xs])).toEqual([0, 1]);
    expect(() => v.get(2)).toThrow(refusal('DEVICE_LOST'));
    expect(() => synchronize('emu:2')).toThrow(refusal('DEVICE_LOST'));
    reset('emu:2');
    expect(() => v.get(2)).toThrow(refusal('DEVICE_LOST'));
    v.view(2).fill(5, { device: 'emu:2' });
    expect(contents(v)).toEqual([0, 1, 5, 5]);
  });

  test('is not where operations follow the data to', () => {
    const [x, y] = [counting(2), counting(2)];
    seenOn('emu:2', x);
    seenOn('emu:1', y);
    lose('emu:2');
    copyOn(undefined, x, y);
    expect(y.validOn()).toEqual(['emu:1']);
  });

  test('never passes on what it had not finished sending', () => {
    const v = counting(4, 'emu:2');
    const target = counting(4, 'emu:1');
    configure('emu:2', { copyDelayMs: BRIEF_MS });
    target.copyFrom(v, { device: 'emu:1' });
    lose('emu:2');
    expect(() => seenOn('emu:1', target)).toThrow(refusal('DEVICE_LOST'));
  });

  test('lets its vectors be disposed', () => {
    const v = counting(1 << 16, 'emu:3');
    lose('emu:3');
    v.dispose();
    expect(memoryStats('emu:3')).toMatchObject({ usedBytes: 0, mirrors: 0 });
  });
});

// A fault spoils the GPU for the whole process, so each case has its own.
describe.each(gpus.flatMap((device) => ['read', 'readAsync', 'evict'].map((first) => ({ device, first }))))(
  'a kernel that faults on $device, noticed by $first',
  ({ device, first }) => {
    test('loses what only the GPU held, and nothing else', async () => {
      const outcome = await inChild(
        async ({ UVec, DevicePtr, kernel, pointer, memoryStats, messageOf, work }, { device, first }) => {
          const fault = kernel({
            name: 'fault',
            params: { at: pointer('int32'), y: { write: 'int32' } },
            source: 'extern "C" __global__ void fault(int* at, int* y) { *at = *y = 1; }',
          });
          const both = UVec.full('int32', 2, 3);
          await both.prefetch(device);
          const only = UVec.full('int32', 2, 4, { device });
          fault.launch({ at: DevicePtr.from(8n, 'int32'), y: only }, { device, threads: 1 });
          if (first === 'evict') work(500); // no call may see the fault first, so there is nothing to wait on
          const noticed = await messageOf(() => (first === 'evict' ? both.evict('cpu') : only[first](() => {})));
          const later = [await messageOf(() => only.get(0)), await messageOf(() => UVec.zeros('int8', 1, { device }))];
          const kept = both.write((xs) => [...xs]);
          for (const v of [both, only]) v.dispose();
          return { noticed, later, kept, usedBytes: memoryStats(device).usedBytes };
        },
        { device, first },
      );
      const lost = expect.stringMatching(/^ERR_UVEC_DEVICE_LOST/);
      const noticed = first === 'evict' ? expect.stringMatching(/only valid copy/) : lost;
      expect(outcome).toEqual({ noticed, later: [lost, lost], kept: [3, 3], usedBytes: 0 });
    });
  },
);

test('a graph that fails part way tells how many replays it has kept', () => {
  const v = owned(UVec.zeros('int32', 1, { device: 'emu:0' }));
  const graph = owned(record('emu:0', () => addOn('emu:0', v, 1)));
  // Within a batch, the replay that has failed is only tried again.
  const messages = range(0, 300).flatMap((after) => {
    v.fill(0);
    failNext('emu:0', 'launch', { after });
    try {
      graph.run({ times: 400 });
      return [];
    } catch ({ message }) {
      expect(message).toContain(v.get(0) > 0 ? `DRIVER: after ${v.get(0)} of 400 replays` : 'DRIVER: a launch');
      return [message];
    }
  });
  expect(messages.length).toBeGreaterThan(1);
});
