import * as uvec from 'uvec';
import { accessAsync, type UVec } from 'uvec';
import { beforeAll, describe, expect, test } from 'vitest';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { type Call, forms, refusal, thrownBy } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { compileAll } from '../support/kit.js';
import { LONG_MS, slowFill } from '../support/slow.js';
import { holdInWorker } from '../support/threads.js';
import { contents, counting } from '../support/vectors.js';

const [[, callBlocking], [, callAsync]] = forms;
const modes = ['read', 'write', 'overwrite'] as const;

/** Every call that takes a lease, on a vector of four elements. */
const calls: [string, (call: Call, v: UVec<'int32'>, wait: object) => Promise<unknown>][] = [
  ['read', (call, v, wait) => call(v, 'read', () => {}, wait)],
  ['write', (call, v, wait) => call(v, 'write', () => {}, wait)],
  ['overwrite', (call, v, wait) => call(v, 'overwrite', () => {}, wait)],
  ['access', (call, v, wait) => call(uvec, 'access', { v: { read: v } }, () => {}, wait)],
  ['accessOn', (call, v, wait) => call(uvec, 'accessOn', 'emu:0', { v: { read: v } }, () => {}, wait)],
  ['lease', (call, v, wait) => call(v, 'lease', 'read', wait)],
  ['get', (call, v, wait) => call(v, 'get', 0, wait)],
  ['set', (call, v, wait) => call(v, 'set', 0, 9, wait)],
  ['fill', (call, v, wait) => call(v, 'fill', 9, wait)],
  ['copyFrom an array', (call, v, wait) => call(v, 'copyFrom', new Int32Array(4), wait)],
  ['copyFrom it', (call, v, wait) => call(counting(4), 'copyFrom', v, wait)],
  ['copyTo', (call, v, wait) => call(v, 'copyTo', new Int32Array(4), wait)],
  ['toTypedArray', (call, v, wait) => call(v, 'toTypedArray', wait)],
  ['evict', (call, v, wait) => call(v, 'evict', 'emu:0', wait)],
  ['launch', (call, x, wait) => call(add, 'launch', { x, amount: 1, n: 4 }, { device: 'emu:0', threads: 4, ...wait })],
];

beforeAll(() => Promise.all(gpus.map(compileAll)));

describe.each(allDevices)('while another thread holds a lease on %s', (device) => {
  test.each(modes)('in %s mode, only readers share its range, and its neighbours are free', async (held) => {
    const v = counting(6, device);
    v.read(() => {});
    const holder = await holdInWorker(v.view(2, 4), held, device);
    for (const mode of modes) {
      for (const overlapping of [v, v.view(0, 3), v.view(3, 6), v.view(2, 3)]) {
        const attempt = () => overlapping[mode](() => 'granted', { timeoutMs: 0 });
        if (held === 'read' && mode === 'read') expect(attempt()).toBe('granted');
        else expect(attempt).toThrow(refusal('TIMEOUT'));
      }
      for (const disjoint of [v.view(0, 2), v.view(4), v.view(3, 3)]) {
        expect(disjoint[mode](() => 'granted')).toBe('granted');
      }
    }
    await holder.release();
    expect(v.write(() => 'granted')).toBe('granted');
  });
});

describe.each(forms)('a timeout, %s', (_, call) => {
  test.each([0, 5])('of %i ms ends every call, and changes nothing', async (timeoutMs) => {
    const v = counting(4, 'emu:0');
    const holder = await holdInWorker(v, 'write');
    for (const [name, attempt] of calls) {
      await expect(attempt(call, v, { timeoutMs }), name).rejects.toEqual(refusal('TIMEOUT'));
    }
    await holder.release();
    expect(v.write((xs) => [...xs])).toEqual([0, 1, 2, 3]);
  });

  test.each(['read', 'write'] as const)('names the thread that holds the range for %s', async (mode) => {
    const v = counting(4);
    const holder = await holdInWorker(v, mode);
    const { message } = await call(v, 'overwrite', () => {}, { timeoutMs: 1 }).catch((error) => error);
    expect(message).toMatch(new RegExp(`thread ${holder.worker.threadId}\\b`));
    expect(message).toMatch(new RegExp(`\\b${mode}`));
    await holder.release();
  });

  test.each([-1, Number.NaN, '5'])('of %s is refused', async (timeoutMs) => {
    await expect(call(counting(1), 'read', () => {}, { timeoutMs })).rejects.toEqual(refusal('ARGUMENT'));
  });
});

test.each(accelerators)('a timeout covers work that is queued on %s', async (device) => {
  const v = counting(4, device);
  v.read(() => {});
  slowFill(device, v, 7, LONG_MS);
  for (const call of [callBlocking, callAsync]) {
    await expect(call(v, 'read', () => {}, { timeoutMs: 0 })).rejects.toEqual(refusal('TIMEOUT'));
  }
  expect(v.write((xs) => [...xs])).toEqual([7, 7, 7, 7]);
});

describe('a signal', () => {
  const reason = new Error('no longer wanted');

  test.each(calls)('ends the wait of %s with its reason', async (_, attempt) => {
    const v = counting(4, 'emu:0');
    const lease = v.lease('write');
    const controller = new AbortController();
    const waiting = attempt(callAsync, v, { signal: controller.signal });
    controller.abort(reason);
    await expect(waiting).rejects.toBe(reason);
    lease.release();
    expect(v.write((xs) => [...xs])).toEqual([0, 1, 2, 3]);
  });

  test('that is already aborted refuses a free range', async () => {
    const v = counting(2);
    await expect(v.fillAsync(9, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    expect(contents(v)).toEqual([0, 1]);
  });

  test('does not end a lease that was granted', async () => {
    const controller = new AbortController();
    const finish = async () => {
      controller.abort(reason);
      await new Promise(setImmediate);
      return 'finished';
    };
    expect(await counting(1).writeAsync(finish, { signal: controller.signal })).toBe('finished');
  });

  test.each(accelerators)('ends a wait for work that is queued on %s', async (device) => {
    const v = counting(2, device);
    slowFill(device, v, 7, 300);
    const controller = new AbortController();
    const waiting = v.readAsync(() => {}, { signal: controller.signal });
    controller.abort(reason);
    await expect(waiting).rejects.toBe(reason);
    expect(v.write((xs) => [...xs])).toEqual([7, 7]);
  });
});

describe('on a lease of this thread', () => {
  test.each([
    ['read', 'write'],
    ['read', 'overwrite'],
    ['write', 'read'],
    ['write', 'write'],
    ['overwrite', 'read'],
  ] as const)('inside %s, a blocking %s of the range is a deadlock', (outer, inner) => {
    const v = counting(4);
    const error = v[outer](() => thrownBy(() => v.view(3)[inner](() => {})));
    expect(error).toEqual(refusal('DEADLOCK'));
    expect(v.write(() => 'granted')).toBe('granted');
  });

  test.each(allDevices)('a blocking launch on %s is a deadlock', (device) => {
    const v = counting(2);
    expect(v.read(() => thrownBy(() => addOn(device, v, 1)))).toEqual(refusal('DEADLOCK'));
    expect(contents(v)).toEqual([0, 1]);
  });

  test('a blocking call is a deadlock although the lease is async', async () => {
    const v = counting(1);
    const lease = await v.leaseAsync('write');
    expect(() => v.get(0)).toThrow(refusal('DEADLOCK'));
    lease.release();
  });

  test('reads nest, and so do leases on disjoint ranges', () => {
    const v = counting(4);
    const [left, right] = v.splitAt(2);
    expect(v.read(() => v.read(() => v.get(3)))).toBe(3);
    left.write((xs) => right.write((ys) => ys.set(xs)));
    expect(contents(v)).toEqual([0, 1, 0, 1]);
  });

  test('an async call waits until the lease ends', async () => {
    const v = counting(1);
    const lease = v.lease('write');
    const waiting = v.readAsync((xs) => xs[0]);
    await new Promise(setImmediate);
    lease.array[0] = 9;
    lease.release();
    expect(await waiting).toBe(9);
  });

  test('async writers take turns', async () => {
    const v = counting(1);
    const increment = async (xs: Int32Array) => {
      const seen = xs[0];
      await new Promise(setImmediate);
      xs[0] = seen + 1;
    };
    await Promise.all(Array.from({ length: 25 }, () => v.writeAsync(increment)));
    expect(v.get(0)).toBe(25);
  });
});

test('an access that waits for one vector holds none of the others', async () => {
  const [x, y] = [counting(1), counting(1)];
  const holder = await holdInWorker(y, 'read');
  const waiting = accessAsync({ x: { write: x }, y: { write: y } }, (arrays) => arrays.x[0]);
  await x.setAsync(0, 9);
  await holder.release();
  expect(await waiting).toBe(9);
});
