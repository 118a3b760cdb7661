import { UVec } from 'uvec';
import { configure, failNext, lose, reset } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { inWorker } from '../support/threads.js';
import { contents, counting, owned, seenOn } from '../support/vectors.js';

const MiB = 1 << 20;

test('new device memory is dirty', () => {
  const bytes = UVec.uninitialized('uint8', 4096, { device: 'emu:1' }).toTypedArray();
  expect(bytes.some((byte) => byte !== 0)).toBe(true);
});

describe('configure', () => {
  const allocate = (bytes: number) => owned(UVec.uninitialized('uint8', bytes, { device: 'emu:2' }));

  test('memoryBytes bounds the device, and freed memory serves again', () => {
    configure('emu:2', { memoryBytes: 8 * MiB });
    const first = allocate(5 * MiB);
    const error = thrownBy(() => allocate(6 * MiB));
    expect(error).toEqual(refusal('OUT_OF_MEMORY'));
    expect(error.message).toContain('emu:2');
    expect(error.message).toMatch(/6(\.0+)? MiB/);
    first.dispose();
    expect(allocate(6 * MiB).length).toBe(6 * MiB);
  });

  test('memoryBytes lasts until reset', () => {
    configure('emu:2', { memoryBytes: MiB });
    configure('emu:2', { copyDelayMs: 1 });
    expect(() => allocate(4 * MiB)).toThrow(refusal('OUT_OF_MEMORY'));
    reset('emu:2');
    expect(allocate(4 * MiB).length).toBe(4 * MiB);
  });

  test.each(['copyDelayMs', 'kernelDelayMs'])('%s makes work finish later', (setting) => {
    const v = counting(2, 'emu:0');
    configure('emu:0', { [setting]: 500 });
    v.fill(7);
    expect(() => v.read(() => {}, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    expect(v.read((xs) => [...xs])).toEqual([7, 7]);
  });

  test.each([{ memoryBytes: -1 }, { copyDelayMs: Number.NaN }, { kernelDelayMs: '5' }])('refuses %o', (settings) => {
    expect(() => configure('emu:0', settings as never)).toThrow(refusal('ARGUMENT', 'RANGE'));
  });
});

describe.each(forms)('failNext, %s', (_, call) => {
  test('fails one allocation', async () => {
    const v = counting(2);
    failNext('emu:0', 'alloc');
    await expect(call(v, 'fill', 7, { device: 'emu:0' })).rejects.toEqual(refusal('OUT_OF_MEMORY'));
    expect(v.validOn()).toEqual(['cpu']);
    expect(seenOn('emu:0', v)).toEqual([0, 1]);
  });

  test('fails one download', async () => {
    const v = counting(2, 'emu:0');
    failNext('emu:0', 'copy');
    const read = call(v, 'write', () => {});
    await expect(read).rejects.toEqual(refusal('DRIVER'));
    await expect(read).rejects.toThrow('CUDA_ERROR_');
    expect(v.validOn()).toEqual(['emu:0']);
    expect(await call(v, 'write', (xs: Int32Array) => [...xs])).toEqual([0, 1]);
  });

  test('fails one upload', async () => {
    const v = counting(2);
    failNext('emu:0', 'copy');
    await expect(call(v, 'lease', 'write', { device: 'emu:0' })).rejects.toEqual(refusal('DRIVER'));
    expect(v.validOn()).toEqual(['cpu']);
    expect(seenOn('emu:0', v)).toEqual([0, 1]);
  });

  test('fails one launch', async () => {
    const v = counting(2);
    failNext('emu:0', 'launch');
    await expect(call(v, 'fill', 7, { device: 'emu:0' })).rejects.toEqual(refusal('DRIVER'));
    expect(contents(v)).toEqual([0, 1]);
    await call(v, 'fill', 7, { device: 'emu:0' });
    expect(contents(v)).toEqual([7, 7]);
  });
});

test('a fault waits for its own device, in any thread', async () => {
  await inWorker(({ emulator }) => emulator.failNext('emu:1', 'alloc'));
  expect(contents(counting(2, 'emu:0'))).toEqual([0, 1]);
  expect(() => counting(2, 'emu:1')).toThrow(refusal('OUT_OF_MEMORY'));
});

test('reset forgets a fault that has not happened', () => {
  failNext('emu:0', 'alloc');
  reset('emu:0');
  expect(contents(counting(2, 'emu:0'))).toEqual([0, 1]);
});

test('a lost device refuses work until it is reset', () => {
  lose('emu:3');
  expect(() => counting(2, 'emu:3')).toThrow(refusal('DEVICE_LOST'));
  expect(() => counting(2, 'emu:3')).toThrow(refusal('DEVICE_LOST'));
  expect(contents(counting(2, 'emu:0'))).toEqual([0, 1]);
  reset('emu:3');
  expect(contents(counting(2, 'emu:3'))).toEqual([0, 1]);
});

test.each(['cpu', 'cuda:0', 'emu:4'])('%s is not an emulated device', (name) => {
  const [device, refused] = [name as never, refusal('DEVICE', 'ARGUMENT')];
  expect(() => configure(device, {})).toThrow(refused);
  expect(() => failNext(device, 'copy')).toThrow(refused);
  expect(() => lose(device)).toThrow(refused);
  expect(() => reset(device)).toThrow(refused);
});

test('failNext refuses an unknown kind of call', () => {
  expect(() => failNext('emu:0', 'free' as never)).toThrow(refusal('ARGUMENT'));
});
