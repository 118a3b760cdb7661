import * as uvec from 'uvec';
import { accessAsync, accessOnAsync, DeviceSpan, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { number } from '../support/kernels.js';
import { contents, counting, ints, NO_COPIES, seenOn } from '../support/vectors.js';

const modes = ['read', 'write', 'overwrite'] as const;
const failure = new Error('the callback failed');

describe.each(forms)('%s', (_, call) => {
  describe.each(allDevices)('from %s', (device) => {
    test.each(modes)('%s passes a typed array over shared memory and returns the result', async (mode) => {
      const seen = await call(counting(5, device).view(1, 4), mode, (xs: Int32Array) => ({
        type: xs.constructor,
        length: xs.length,
        shared: xs.buffer instanceof SharedArrayBuffer,
      }));
      expect(seen).toEqual({ type: Int32Array, length: 3, shared: true });
    });

    test('read leaves the other mirrors valid', async () => {
      const v = counting(3, device);
      expect(await call(v, 'read', (xs: Int32Array) => [...xs])).toEqual([0, 1, 2]);
      expect(v.validOn()).toEqual([...new Set(['cpu', device])]);
    });

    test('write sees the old elements and makes the other mirrors stale', async () => {
      const v = counting(3, device);
      await call(v, 'write', (xs: Int32Array) => void xs.reverse());
      expect(v.validOn()).toEqual(['cpu']);
      expect(seenOn(device, v)).toEqual([2, 1, 0]);
    });

    test('overwrite copies nothing in and makes the other mirrors stale', async () => {
      const v = counting(3, device);
      await call(v, 'overwrite', (xs: Int32Array) => void xs.fill(7));
      expect(v.transfers().toHost).toEqual(NO_COPIES);
      expect(v.validOn()).toEqual(['cpu']);
      expect(seenOn(device, v)).toEqual([7, 7, 7]);
    });

    test('access leases several vectors, each in its own mode', async () => {
      const [x, y, z] = [ints([1, 2], device), ints([10, 20], device), UVec.zeros('float64', 2, { device })];
      const requests = { x: { read: x }, y: { write: y }, z: { overwrite: z } };
      const result = await call(uvec, 'access', requests, (arrays: Record<string, Int32Array>) => {
        for (const i of [0, 1]) {
          arrays.y[i] += arrays.x[i];
          arrays.z[i] = arrays.x[i] / 2;
        }
        return 'done';
      });
      expect(result).toBe('done');
      expect([contents(y), contents(z)]).toEqual([
        [11, 22],
        [0.5, 1],
      ]);
      expect(x.validOn()).toContain(device);
      expect(y.validOn()).toEqual(['cpu']);
      expect(z.transfers().toHost).toEqual(NO_COPIES);
    });

    test('a write that throws keeps what was written', async () => {
      const v = counting(3, device);
      const failing = (xs: Int32Array) => {
        xs[0] = 9;
        throw failure;
      };
      await expect(call(v, 'write', failing)).rejects.toBe(failure);
      expect(seenOn(device, v)).toEqual([9, 1, 2]);
    });

    test('an overwrite that throws poisons its range only', async () => {
      const v = counting(4, device);
      const failing = () => {
        throw failure;
      };
      await expect(call(v.view(2), 'overwrite', failing)).rejects.toBe(failure);
      await expect(call(v, 'read', () => {})).rejects.toEqual(refusal('POISONED'));
      expect(contents(v.view(0, 2))).toEqual([0, 1]);
    });
  });

  test.each(allDevices)('accessOn %s passes spans, and kernels may write through them', async (device) => {
    const [x, y] = [counting(3), ints([9, 9, 9, 9, 9])];
    const requests = { x: { read: x }, y: { write: y.view(1, 4) } };
    const result = await call(uvec, 'accessOn', device, requests, (spans: Record<string, DeviceSpan<'int32'>>) => {
      expect(spans.x).toBeInstanceOf(DeviceSpan);
      expect(spans.x).toMatchObject({ length: 3, byteLength: 12, writable: false });
      expect(spans.y).toMatchObject({ length: 3, byteLength: 12, writable: true });
      number.launch({ out: spans.y }, { device, threads: 3 });
      return 'done';
    });
    expect(result).toBe('done');
    expect(x.validOn()).toEqual([...new Set(['cpu', device])]);
    expect(y.view(1, 4).validOn()).toEqual([device]);
    expect(y.read((xs) => [...xs])).toEqual([9, 0, 1, 2, 9]);
  });

  test.each(accelerators)('accessOn %s passes a stream', async (device) => {
    const streamOf = (_: unknown, { stream }: { stream: bigint }) => stream;
    expect(await call(uvec, 'accessOn', device, { x: { read: counting(1) } }, streamOf)).toBeTypeOf('bigint');
  });

  test('access takes two parts of one vector', async () => {
    const v = counting(4);
    const [x, y] = v.splitAt(2);
    await call(uvec, 'access', { x: { read: x }, y: { write: y } }, ({ x, y }: Record<string, Int32Array>) => y.set(x));
    expect(contents(v)).toEqual([0, 1, 0, 1]);
  });

  test('a read that throws ends its lease', async () => {
    const v = counting(1);
    const failing = () => {
      throw failure;
    };
    await expect(call(v, 'read', failing)).rejects.toBe(failure);
    await expect(call(uvec, 'access', { v: { read: v } }, failing)).rejects.toBe(failure);
    await expect(call(uvec, 'accessOn', 'emu:0', { v: { read: v } }, failing)).rejects.toBe(failure);
    expect(v.write(() => 'granted')).toBe('granted');
  });

  test.each(modes)('%s needs a function', async (mode) => {
    const v = counting(2);
    await expect(call(v, mode, 'not a function')).rejects.toEqual(refusal('ARGUMENT'));
    expect(contents(v)).toEqual([0, 1]);
  });

  test.each([
    ['no requests', () => null],
    ['a bare vector', () => ({ x: counting(1) })],
    ['an unknown mode', () => ({ x: { modify: counting(1) } })],
    ['two modes', () => ({ x: { read: counting(1), write: counting(1) } })],
    ['a typed array', () => ({ x: { read: new Int32Array(1) } })],
  ])('access and accessOn refuse %s', async (_, requests) => {
    await expect(call(uvec, 'access', requests(), () => {})).rejects.toEqual(refusal('ARGUMENT'));
    await expect(call(uvec, 'accessOn', 'emu:0', requests(), () => {})).rejects.toEqual(refusal('ARGUMENT'));
  });

  test('accessOn refuses an unknown device', async () => {
    const accessed = call(uvec, 'accessOn', 'emu:7', { x: { read: counting(1) } }, () => {});
    await expect(accessed).rejects.toEqual(refusal('DEVICE'));
  });

  test('a refused access holds nothing and poisons nothing', async () => {
    const [x, gone] = [counting(2), counting(2)];
    gone.dispose();
    const accessed = call(uvec, 'access', { x: { overwrite: x }, gone: { read: gone } }, () => {});
    await expect(accessed).rejects.toEqual(refusal('DISPOSED'));
    expect(x.write((xs) => [...xs])).toEqual([0, 1]);
  });
});

type Enter = (v: UVec<'int32'>, fn: () => unknown) => unknown;

describe.each<[string, Enter, Enter]>([
  ['read', (v, fn) => v.read(fn), (v, fn) => v.readAsync(fn)],
  ['write', (v, fn) => v.write(fn), (v, fn) => v.writeAsync(fn)],
  ['overwrite', (v, fn) => v.overwrite(fn), (v, fn) => v.overwriteAsync(fn)],
  ['access', (v, fn) => uvec.access({ v: { write: v } }, fn), (v, fn) => accessAsync({ v: { write: v } }, fn)],
  [
    'accessOn',
    (v, fn) => uvec.accessOn('cpu', { v: { write: v } }, fn),
    (v, fn) => accessOnAsync('cpu', { v: { write: v } }, fn),
  ],
])('the callback of %s', (name, enter, enterAsync) => {
  test('may not return a promise in the blocking form', () => {
    const v = counting(1);
    const error = thrownBy(() => enter(v, async () => {}));
    expect(error).toEqual(refusal('ARGUMENT'));
    expect(error.message).toContain(`${name}Async`);
    expect(v.overwrite(() => 'granted')).toBe('granted');
  });

  test('runs at once in the async form when there is nothing to wait for', async () => {
    let ran = false;
    const entered = enterAsync(counting(1), () => {
      ran = true;
    });
    expect(ran).toBe(true);
    await entered;
  });

  test('ends the async lease at once when it returns no promise', async () => {
    const v = counting(1);
    const entered = [enterAsync(v, () => 1), enterAsync(v, () => 2)];
    expect(v.write(() => 'granted')).toBe('granted');
    expect(await Promise.all(entered)).toEqual([1, 2]);
  });

  test('keeps the lease until its promise resolves', async () => {
    const v = counting(1);
    const result = await enterAsync(v, async () => {
      await new Promise(setImmediate);
      await expect(v.setAsync(0, 1, { timeoutMs: 0 })).rejects.toEqual(refusal('TIMEOUT'));
      return 'done';
    });
    expect(result).toBe('done');
    expect(v.write(() => 'granted')).toBe('granted');
  });

  test('ends the lease when its promise rejects', async () => {
    const v = counting(1);
    await expect(enterAsync(v, () => Promise.reject(failure))).rejects.toBe(failure);
    expect(v.overwrite(() => 'granted')).toBe('granted');
  });
});
