// These tests count bytes, so every vector and arena in this file is disposed.
import fc from 'fast-check';
import { Arena, type Device, memoryStats, setMemoryLimit, synchronize, trim, UVec } from 'uvec';
import { configure, failNext } from 'uvec/emulator';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { signal } from '../support/signals.js';
import { slowCopy, slowFill } from '../support/slow.js';
import { inWorker, inWorkers } from '../support/threads.js';
import { contents, counting, owned, range, seenOn } from '../support/vectors.js';

const MIB = 1 << 20;
const BLOCK = 64;

const arenaOf = (device: Device, blocks: number) =>
  owned(new Arena({ device, bytes: blocks * BLOCK, blockBytes: BLOCK }));
const take = (arena: Arena, blocks: number) => owned(UVec.uninitialized('uint8', blocks * BLOCK, { arena }));

/** Lets the memory of disposed vectors come back from their queued work. */
function settle(): void {
  for (const device of allDevices) synchronize(device);
  for (const device of allDevices) trim(device);
}

beforeEach(settle);

describe.each(allDevices)('an arena on %s', (device) => {
  test('counts whole from the start, and hands out whole blocks', () => {
    const arena = owned(new Arena({ device, bytes: 7 * MIB, blockBytes: 4 * MIB }));
    expect(memoryStats(device).usedBytes).toBe(8 * MIB);
    const v = owned(UVec.scalar('int32', 5, { arena }));
    owned(UVec.zeros('int32', 0, { arena }));
    expect(v.arena).toBe(arena);
    expect([v.validOn(), v.get(0), memoryStats(device).usedBytes]).toEqual([[device], 5, 8 * MIB]);
    expect(arena.stats()).toMatchObject({ totalBytes: 8 * MIB, usedBytes: 4 * MIB, freeBytes: 4 * MIB });
    expect(() => UVec.zeros('int32', 1, { arena, device: 'emu:1' })).toThrow(refusal('ARGUMENT'));
  });

  test('holds 16,384 scalars in 1 MiB, and is in one piece again after them', () => {
    const arena = arenaOf(device, MIB / BLOCK);
    const scalars = range(0, 16_384).map((i) => UVec.scalar('float64', i, { arena }));
    expect(() => take(arena, 1)).toThrow(refusal('OUT_OF_MEMORY'));
    for (let i = 0; i < scalars.length; i += 381) expect(scalars[i].get(0)).toBe(i);
    for (const i of scalars.keys()) scalars[(i * 7919) % scalars.length].dispose();
    expect(arena.stats()).toMatchObject({ usedBytes: 0, peakBytes: MIB });
    take(arena, MIB / BLOCK);
  });

  test('names the free total and the largest gap, and joins neighbours', () => {
    const arena = arenaOf(device, 8);
    const [a, b, c] = [2, 1, 3, 2].map((blocks) => take(arena, blocks));
    expect(() => take(arena, 1)).toThrow(refusal('OUT_OF_MEMORY'));
    a.dispose();
    c.dispose();
    const error = thrownBy(() => take(arena, 4));
    expect(error).toEqual(refusal('OUT_OF_MEMORY'));
    expect(error.message).toMatch(/\b320 .*free.*gap.*\b192 /);
    expect(arena.stats()).toMatchObject({ freeBytes: 320, largestGapBytes: 192 });
    b.dispose();
    take(arena, 6);
  });

  test('gives zeros in memory that has been used', () => {
    const arena = arenaOf(device, 1);
    UVec.full('int32', 16, -1, { arena }).dispose();
    expect(contents(owned(UVec.zeros('int32', 16, { arena })))).toEqual(Array(16).fill(0));
  });

  test('of the size of its peak is enough for the same work', () => {
    const moves = fc.array(fc.tuple(fc.nat(7), fc.integer({ min: 1, max: 300 })), { minLength: 30, maxLength: 60 });
    const peakOf = (bytes: number, work: number[][]) => {
      const arena = arenaOf(device, bytes / BLOCK);
      const slots: UVec<'int32'>[] = [];
      for (const [slot, length] of work) {
        slots[slot]?.dispose();
        slots[slot] = owned(UVec.zeros('int32', length, { arena }));
        if (length % 3 === 0) slots[slot].resize(2 * length);
      }
      return arena.stats().peakBytes;
    };
    for (const work of fc.sample(moves, { seed: 1, numRuns: 20 })) {
      const peak = peakOf(MIB, work);
      expect(peakOf(peak, work)).toBeLessThanOrEqual(peak);
    }
  });

  test.each(forms)('is where its vectors grow, as far as it has room, %s', async (_, call) => {
    const arena = arenaOf(device, 16);
    const v = owned(UVec.zeros('int32', 0, { arena }));
    for (const i of range(0, 4)) await call(v, 'append', range(10 * i, 10 * i + 10));
    await expect(call(v, 'resize', 1000)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
    await call(v, 'shrinkToFit');
    expect([v.arena === arena, v.validOn(), contents(v)]).toEqual([true, [device], range(0, 40)]);
    expect([arena.stats().usedBytes, memoryStats(device).usedBytes]).toEqual([3 * BLOCK, 16 * BLOCK]);
  });

  test('holds only the mirror on its own device, also after an eviction', async () => {
    const arena = arenaOf(device, 2);
    const v = owned(UVec.from(Int32Array.of(1, 2), { arena }));
    await v.prefetch('emu:1');
    v.evict(device);
    expect([arena.stats().usedBytes, memoryStats('emu:1').usedBytes]).toEqual([0, 8]);
    expect([seenOn(device, v), arena.stats().usedBytes]).toEqual([[1, 2], BLOCK]);
  });

  test('lasts, once disposed, as long as its vectors, which cannot grow', () => {
    const arena = arenaOf(device, 8);
    const [attached, v] = [Arena.attach(arena.share()), owned(UVec.from(Int32Array.of(1, 2), { arena }))];
    Arena.attach(arena.share()).dispose();
    expect(arena.disposed).toBe(false);
    arena.dispose();
    for (const each of [arena, attached]) expect(() => take(each, 1)).toThrow(refusal('DISPOSED'));
    expect(() => v.resize(100)).toThrow(refusal('DISPOSED'));
    expect([contents(v), memoryStats(device).usedBytes]).toEqual([[1, 2], 8 * BLOCK]);
    v.dispose();
    expect(memoryStats(device).usedBytes).toBe(0);
  });

  test('never gives one block to two threads', async () => {
    const arena = arenaOf(device, 1024);
    const damaged = await inWorkers(
      4,
      ({ Arena, UVec, meet }, { handle, index, start }) => {
        const arena = Arena.attach(handle);
        let wrong = 0;
        meet(start, 4);
        for (let round = 0; round < 40; round++) {
          const made = [1, 17, 100].map((length) => UVec.full('int32', length + round, index, { arena }));
          for (const v of made) {
            wrong += v.toTypedArray().filter((x) => x !== index).length;
            v.dispose();
          }
        }
        return wrong;
      },
      { handle: arena.share(), start: signal() },
    );
    expect([damaged, arena.stats().usedBytes]).toEqual([[0, 0, 0, 0], 0]);
    take(arena, 1024);
  });
});

describe.each(accelerators)('with %s', (device) => {
  test('a block is not reused under the queued work of its last vector', async () => {
    const arena = arenaOf(device, 1);
    const [old, seen] = [UVec.full('int32', 4, 7, { arena }), owned(counting(4, device))];
    slowCopy(device, old, seen, 400);
    old.dispose();
    await inWorker(({ Arena, UVec }, handle) => {
      const v = UVec.from(new Int32Array(4), { arena: Arena.attach(handle) });
      v.get(0);
      v.dispose();
    }, arena.share());
    expect(contents(seen)).toEqual([7, 7, 7, 7]);
  });

  test('the peak is enough for the same calls, however long their work takes', () => {
    const peakOf = (blocks: number, slow: boolean) => {
      const arena = arenaOf(device, blocks);
      const [a, b] = [1, 1, 1].map((size) => take(arena, size));
      if (slow) slowFill(device, a.reinterpret('int32'), 7);
      a.dispose();
      take(arena, 1);
      b.dispose();
      settle();
      take(arena, 2);
      return arena.stats().peakBytes / BLOCK;
    };
    const peak = peakOf(100, true);
    expect(peakOf(peak, false)).toBeLessThanOrEqual(peak);
  });

  test('a disposed arena makes room under a limit, though work is still queued in it', () => {
    setMemoryLimit(device, 4 * BLOCK);
    onTestFinished(() => setMemoryLimit(device, Number.POSITIVE_INFINITY));
    const arena = arenaOf(device, 4);
    const v = UVec.uninitialized('int32', 4, { arena });
    slowFill(device, v, 7, 400);
    v.dispose();
    arena.dispose();
    expect(arenaOf(device, 4).stats().freeBytes).toBe(4 * BLOCK);
  });

  test('an arena on the host is pinned from the start, once a GPU is running', () => {
    synchronize('emu:0');
    const arena = owned(new Arena({ bytes: 48 * MIB }));
    expect(memoryStats('cpu').pinnedBytes).toBeGreaterThanOrEqual(48 * MIB);
    expect(seenOn(device, owned(UVec.full('int32', 2, 3, { arena })))).toEqual([3, 3]);
  });
});

test('vectors in an arena never call on the driver for memory', () => {
  const arena = arenaOf('emu:2', 1024);
  failNext('emu:2', 'alloc');
  const v = owned(UVec.from(Int32Array.of(1, 2), { arena }));
  v.append([3]);
  v.resize(1000);
  v.view(1, 4).fill(9);
  expect(contents(v.view(0, 5))).toEqual([1, 9, 9, 9, 0]);
  expect(() => owned(UVec.zeros('uint8', 64 * MIB, { device: 'emu:2' }))).toThrow(refusal('OUT_OF_MEMORY', 'DRIVER'));
});

test('a block is a multiple of 64 bytes', () => {
  for (const blockBytes of [0, 32, 100]) expect(() => new Arena({ bytes: 1024, blockBytes })).toThrow(refusal('RANGE'));
});

test.each(['emu:0', 'cpu'] as const)(
  'blocks on %s that queued work still uses are not written before it ends',
  (device) => {
    const arena = new Arena({ device, bytes: 256 });
    const [old, seen] = [UVec.full('int32', 64, 1, { arena }), UVec.zeros('int32', 64, { device: 'emu:1' })];
    configure('emu:1', { copyDelayMs: 60 });
    seen.copyFrom(old, { device: 'emu:1' });
    old.dispose();
    const next = UVec.uninitialized('int32', 64, { arena });
    if (device === 'cpu') next.overwrite((xs) => xs.fill(2));
    else next.fill(2);
    expect([seen.get(63), next.get(63)]).toEqual([1, 2]);
    for (const each of [next, seen, arena]) each.dispose();
  },
);

test('a mirror that an overwrite makes anew in an arena waits for the work on its blocks', () => {
  const arena = new Arena({ device: 'emu:0', bytes: 256 });
  const next = UVec.zeros('int32', 64, { arena });
  next.evict('emu:0');
  const [old, seen] = [UVec.full('int32', 64, 1, { arena }), UVec.zeros('int32', 64, { device: 'emu:1' })];
  configure('emu:1', { copyDelayMs: 60 });
  seen.copyFrom(old, { device: 'emu:1' });
  old.dispose();
  next.fill(2, { device: 'emu:0' });
  expect([seen.get(63), next.get(63)]).toEqual([1, 2]);
  for (const each of [next, seen, arena]) each.dispose();
});
