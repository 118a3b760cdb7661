import { DevicePtr, type Lease, type UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { addOn, number } from '../support/kernels.js';
import { inWorker } from '../support/threads.js';
import { contents, counting, ints, NO_COPIES, seenOn } from '../support/vectors.js';

describe.each(forms)('lease, %s', (_, call) => {
  test('on the host has an array and no stream', async () => {
    const v = counting(3, 'emu:0');
    const lease = await call(v, 'lease', 'write');
    expect(lease.stream).toBeUndefined();
    expect([...lease.array]).toEqual([0, 1, 2]);
    lease.array[1] = 9;
    lease.release();
    expect(seenOn('emu:0', v)).toEqual([0, 9, 2]);
  });

  test.each(accelerators)('on %s has a stream and no array', async (device) => {
    const v = ints([9, 9, 9]);
    const lease = await call(v, 'lease', 'overwrite', { device });
    expect(lease.array).toBeUndefined();
    expect(lease.stream).toBeTypeOf('bigint');
    number.launch({ out: lease.span }, { device, threads: 3 });
    lease.release();
    expect(v.transfers().toDevice).toEqual(NO_COPIES);
    expect(v.read((xs) => [...xs])).toEqual([0, 1, 2]);
  });

  test.each(allDevices)('on %s has a pointer and a span for its view', async (device) => {
    const v = counting(10);
    const whole = await call(v, 'lease', 'read', { device });
    const part = await call(v.view(2, 5), 'lease', 'read', { device });
    expect(whole.ptr).toBeInstanceOf(DevicePtr);
    expect(whole.ptr.isNull).toBe(false);
    expect(part.ptr.address).toBe(whole.ptr.address + 8n);
    expect(part.span.ptr.address).toBe(part.ptr.address);
    expect(part.span).toMatchObject({ length: 3, writable: false });
    whole.release();
    part.release();
  });

  test('refuses an unknown mode or device', async () => {
    await expect(call(counting(1), 'lease', 'modify')).rejects.toEqual(refusal('ARGUMENT'));
    await expect(call(counting(1), 'lease', 'read', { device: 'emu:8' })).rejects.toEqual(refusal('DEVICE'));
  });
});

test.each<[string, (lease: Lease) => void]>([
  ['release', (lease) => lease.release()],
  ['Symbol.dispose', (lease) => lease[Symbol.dispose]()],
])('%s ends the lease, and a second call ends no other', async (_, end) => {
  const v = counting(1);
  const first = v.lease('write');
  end(first);
  const second = v.lease('write');
  end(first);
  await expect(v.getAsync(0, { timeoutMs: 0 })).rejects.toEqual(refusal('TIMEOUT'));
  end(second);
  expect(v.get(0)).toBe(0);
});

test('leases end in any order', () => {
  const v = counting(12);
  const leases = v.chunks(1).map((chunk) => chunk.lease('write'));
  for (let i = 0; i < 12; i++) leases[(i * 5) % 12].release();
  expect(v.write(() => 'granted')).toBe('granted');
});

describe.each(allDevices)('a range poisoned on %s', (device) => {
  function poisoned(): UVec<'int32'> {
    const v = counting(6, device);
    v.view(2, 4).lease('write', { device }).abort();
    return v;
  }

  test.each<[string, (v: UVec<'int32'>) => unknown]>([
    ['read', (v) => v.read(() => {})],
    ['write', (v) => v.write(() => {})],
    ['get', (v) => v.get(3)],
    ['toTypedArray', (v) => v.view(3, 5).toTypedArray()],
    ['a launch', (v) => addOn(device, v, 1)],
    ['a copy from it', (v) => counting(6).copyFrom(v)],
  ])('refuses %s', (_, use) => {
    expect(() => use(poisoned())).toThrow(refusal('POISONED'));
  });

  test('is poisoned for other threads', async () => {
    const read = inWorker(({ UVec }, handle) => UVec.attach(handle).get(2), poisoned().share());
    await expect(read).rejects.toThrow('ERR_UVEC_POISONED');
  });

  test('leaves the rest readable', () => {
    const v = poisoned();
    expect([...contents(v.view(0, 2)), ...contents(v.view(4))]).toEqual([0, 1, 4, 5]);
  });

  test.each<[string, (part: UVec<'int32'>) => unknown]>([
    ['overwrite', (part) => part.overwrite((xs) => xs.fill(7))],
    ['fill', (part) => part.fill(7)],
    ['copyFrom', (part) => part.copyFrom(Int32Array.of(7))],
  ])('is healed by %s, as far as that reaches', (_, heal) => {
    const v = poisoned();
    heal(v.view(2, 3));
    expect(contents(v.view(0, 3))).toEqual([0, 1, 7]);
    expect(() => v.get(3)).toThrow(refusal('POISONED'));
    heal(v.view(3, 4));
    expect(contents(v)).toEqual([0, 1, 7, 7, 4, 5]);
  });

  test('is readable after clearPoison', () => {
    const v = poisoned();
    v.clearPoison();
    expect(contents(v)).toEqual([0, 1, 2, 3, 4, 5]);
  });
});

test('a read that was allowed before is refused once its range is poisoned', () => {
  const v = counting(2);
  v.read(() => {});
  v.lease('write').abort();
  expect(() => v.read(() => {})).toThrow(refusal('POISONED'));
});
