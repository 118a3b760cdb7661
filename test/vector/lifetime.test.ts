import * as uvec from 'uvec';
import { UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { spawn } from '../support/threads.js';
import { contents, counting } from '../support/vectors.js';

type Ints = UVec<'int32'>;

describe.each(forms)('a disposed vector, %s', (_, call) => {
  test.each<[string, (v: Ints) => Promise<unknown>]>([
    ['read', (v) => call(v, 'read', () => {})],
    ['write', (v) => call(v, 'write', () => {})],
    ['overwrite', (v) => call(v, 'overwrite', () => {})],
    ['lease', (v) => call(v, 'lease', 'read')],
    ['access', (v) => call(uvec, 'access', { v: { read: v } }, () => {})],
    ['accessOn', (v) => call(uvec, 'accessOn', 'emu:0', { v: { read: v } }, () => {})],
    ['get', (v) => call(v, 'get', 0)],
    ['set', (v) => call(v, 'set', 0, 1)],
    ['fill', (v) => call(v, 'fill', 1)],
    ['copyFrom', (v) => call(v, 'copyFrom', new Int32Array(2))],
    ['being copied from', (v) => call(counting(2), 'copyFrom', v)],
    ['copyTo', (v) => call(v, 'copyTo', new Int32Array(2))],
    ['toTypedArray', (v) => call(v, 'toTypedArray')],
    ['evict', (v) => call(v, 'evict', 'emu:0')],
    ['prefetch', (v) => v.prefetch('emu:0')],
    ['a launch', (x) => call(add, 'launch', { x, amount: 1, n: 2 }, { threads: 2 })],
  ])('refuses %s, as do its views and attachments', async (_, use) => {
    const v = counting(2);
    const objects = [v, v.view(0), UVec.attach(v.share())];
    for (const each of objects) each.read(() => {});
    v.dispose();
    for (const each of objects) await expect(use(each)).rejects.toEqual(refusal('DISPOSED'));
  });
});

test.each(['dispose', Symbol.dispose] as const)('%s may be called twice', (method) => {
  const v = counting(1);
  v[method]();
  const next = counting(1);
  v[method]();
  expect([v.disposed, next.disposed]).toEqual([true, false]);
  expect(next.get(0)).toBe(0);
});

test('a disposed vector makes no handles', () => {
  const v = counting(1);
  v.dispose();
  expect(() => v.share()).toThrow(refusal('DISPOSED'));
  expect(() => v.transfer()).toThrow(refusal('DISPOSED'));
});

test('an old handle never reaches a newer vector', () => {
  const v = counting(1);
  const handle = structuredClone(v.share());
  v.dispose();
  const newer = Array.from({ length: 100 }, () => counting(1));
  expect(() => UVec.attach(handle).set(0, 9)).toThrow(refusal('DISPOSED'));
  expect(newer.flatMap((each) => contents(each))).toEqual(Array(100).fill(0));
});

test.each<[string, (v: Ints) => Ints]>([
  ['a view', (v) => v.view(0)],
  ['an attachment', (v) => UVec.attach(v.share())],
])('disposing %s lets go of that object only', (_, derive) => {
  const v = counting(3);
  const derived = derive(v);
  const inner = derived.view(1);
  derived.dispose();
  expect([v.disposed, derived.disposed, inner.disposed]).toEqual([false, true, false]);
  expect(() => derived.get(0)).toThrow(refusal('DISPOSED'));
  expect(contents(inner)).toEqual([1, 2]);
  expect(contents(v)).toEqual([0, 1, 2]);
});

test.each(allDevices)('a running lease outlasts the disposal of a vector from %s', (device) => {
  const v = counting(3, device);
  const seen = v.read((xs) => {
    v.dispose();
    UVec.full('int32', 3, 9);
    return [...xs];
  });
  expect(seen).toEqual([0, 1, 2]);
});

test('disposal ends the waits of all threads', async () => {
  const v = counting(1);
  const lease = v.lease('write');
  const started = signal();
  const thread = spawn(
    ({ UVec, raise }, { handle, started }) => {
      const attached = UVec.attach(handle);
      raise(started);
      return attached.get(0);
    },
    { handle: v.share(), started },
  );
  const waiting = v.getAsync(0);
  await thread.until(started);
  v.dispose();
  await expect(waiting).rejects.toEqual(refusal('DISPOSED'));
  await expect(thread.result).rejects.toThrow('ERR_UVEC_DISPOSED');
  lease.release();
});

test('an array that is used after its vector is gone does not crash the process', async () => {
  const length = await inChild(async ({ UVec }) => {
    const v = UVec.zeros('uint8', 1 << 24);
    const escaped = v.write((xs) => () => xs)();
    v.dispose();
    gc();
    await new Promise(setImmediate);
    return escaped.fill(1).length;
  });
  expect(length).toBe(1 << 24);
});

test.each(allDevices)('an undisposed vector on %s is freed when nothing refers to it', async (device) => {
  const seen = await inChild(async ({ UVec, memoryStats, startWorker }, device) => {
    const collect = async () => {
      gc();
      await new Promise((resolve) => setTimeout(resolve, 2));
    };
    const make = () => UVec.full('int32', 1000, 7, { device });
    const kept = new Map();
    // In functions of their own, so that no stack frame keeps the vectors.
    await (async () => {
      make();
      kept.set('view', make().view(10));
      kept.set('handle', structuredClone(make().share()));
      const made = startWorker(({ UVec }, device) => UVec.full('int32', 1000, 7, { device }).length, device);
      await made.result;
    })();
    const usedOnceDownTo = async (bytes: number) => {
      for (let round = 0; round < 500 && (round < 3 || memoryStats(device).usedBytes > bytes); round++) await collect();
      return memoryStats(device).usedBytes;
    };
    const whileKept = await usedOnceDownTo(8000);
    const values = (() => [kept.get('view').get(0), UVec.attach(kept.get('handle')).get(0)])();
    kept.clear();
    return { whileKept, values, afterwards: await usedOnceDownTo(0) };
  }, device);
  expect(seen).toEqual({ whileKept: 8000, values: [7, 7], afterwards: 0 });
});
