// Labels, and the messages on node:diagnostics_channel.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeVector } from 'apache-arrow';
import { setMemoryLimit, synchronize, UVec } from 'uvec';
import { fromArrow } from 'uvec/arrow';
import { configure } from 'uvec/emulator';
import { load, save } from 'uvec/npy';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { inWorker } from '../support/threads.js';
import { owned } from '../support/vectors.js';

function listen(kind: string, listener?: () => void) {
  const messages = [];
  const keep = (message) => {
    messages.push(message);
    listener?.();
  };
  subscribe(`uvec:${kind}`, keep);
  onTestFinished(() => void unsubscribe(`uvec:${kind}`, keep));
  return messages;
}

const site = expect.stringMatching(/diagnostics\.test\.ts:\d+:\d+$/);

describe('a label', () => {
  test('belongs to the vector, in every view and thread', async () => {
    const v = UVec.from(Int32Array.of(1, 2), { label: 'weights' });
    expect(await inWorker(({ UVec }, handle) => UVec.attach(handle).label, v.view(1).share())).toBe('weights');
    v.resize(1000);
    v.view(1).label += ' 2';
    expect([v.label, v.readonly().label, v.clone().label]).toEqual(['weights 2', 'weights 2', undefined]);
    v.label = undefined;
    expect(v.label).toBeUndefined();
  });

  test('must be short text, on a vector that can be written', () => {
    const v = UVec.uninitialized('int32', 1, { label: 'kept' });
    expect(() => UVec.zeros('int32', 1, { label: 7 })).toThrow(refusal('ARGUMENT'));
    expect(() => Reflect.set(v, 'label', 'x'.repeat(257))).toThrow(refusal('ARGUMENT'));
    expect(() => Reflect.set(v.readonly(), 'label', 'x')).toThrow(refusal('READONLY'));
    expect(v.label).toBe('kept');
    v.dispose();
    expect(v.label).toBeUndefined();
  });
});

describe.each(accelerators)('on %s', (device) => {
  test.each(['read', 'readAsync', 'prefetch'])('%s publishes its copy, once', async (access) => {
    const v = owned(UVec.full('int32', 2 ** 20, 7, { device, label: 'v' }));
    const copies = listen('copy');
    for (const _ of [1, 2]) await v.view(2, 2 ** 20)[access](access === 'prefetch' ? 'cpu' : () => {});
    const range = { vector: expect.any(Number), label: 'v', begin: 8, end: 2 ** 22, bytes: 2 ** 22 - 8, parts: 1 };
    expect(copies).toEqual([{ ...range, from: device, to: 'cpu', lazy: true, access, site }]);
  });

  test('copies that were asked for are told apart', () => {
    const copies = listen('copy');
    const v = owned(UVec.from(new Int32Array(4), { device, label: 'v' }));
    v.get(1);
    expect(copies).toMatchObject([
      { access: 'from', label: 'v', from: 'cpu', to: device, bytes: 16, lazy: false },
      { access: 'get', label: 'v', from: device, to: 'cpu', begin: 4, end: 8, lazy: false },
    ]);
  });

  test('an eviction is published, after the copy that it needs', () => {
    const v = owned(UVec.zeros('int32', 4, { device, label: 'v' }));
    const [copies, evictions] = [listen('copy'), listen('evict')];
    v.evict(device);
    v.evict(device);
    expect(copies).toMatchObject([{ access: 'evict', to: 'cpu' }]);
    expect(evictions).toMatchObject([{ access: 'evict', label: 'v', device, end: 16, spilled: false, site }]);
  });
});

test.each(allDevices)('a launch on %s is published with its vectors', (device) => {
  const v = owned(UVec.zeros('int32', 4, { label: 'v' }));
  const launches = listen('launch');
  addOn(device, v.view(1), 1);
  expect(launches).toMatchObject([
    { kernel: 'add', access: 'launch', device, vectors: [{ label: 'v', begin: 4, end: 16 }] },
  ]);
});

test("the library's own kernels are published by the name of their call", () => {
  const v = UVec.zeros('int32', 4, { device: 'emu:0' });
  const launches = listen('launch');
  v.fill(1);
  expect(launches).toMatchObject([{ kernel: 'fill', device: 'emu:0' }]);
});

test('a spill names its victim, and the call that needed the room', () => {
  const victim = owned(UVec.zeros('uint8', 2 ** 20, { device: 'emu:3', label: 'victim' }));
  setMemoryLimit('emu:3', 2 ** 20, { spill: true });
  onTestFinished(() => setMemoryLimit('emu:3', Infinity));
  const evictions = listen('evict');
  owned(UVec.zeros('uint8', 2 ** 20, { device: 'emu:3' }));
  expect(evictions).toMatchObject([{ label: victim.label, spilled: true, access: 'zeros' }]);
});

test('a wait for a lease names the holder, also when it fails', async () => {
  const v = UVec.zeros('int32', 4, { label: 'v' });
  const waits = listen('wait');
  const lease = v.lease('write');
  await expect(v.readAsync(() => {}, { timeoutMs: 20 })).rejects.toThrow(refusal('TIMEOUT'));
  lease.release();
  const holder = expect.stringContaining('holds a write lease');
  expect(waits).toMatchObject([{ reason: 'lease', label: 'v', holder, blocking: false, access: 'readAsync', site }]);
  expect(waits[0].ms).toBeGreaterThan(10);
});

test('waits for a device are published, and a copy that comes after one keeps its cause', async () => {
  const v = UVec.zeros('int32', 4, { device: 'emu:0' });
  configure('emu:0', { kernelDelayMs: 200 });
  v.fill(1);
  const [waits, copies] = [listen('wait'), listen('copy')];
  synchronize('emu:0');
  expect(waits).toMatchObject([{ reason: 'device', access: 'synchronize', blocking: true }]);
  const lease = v.lease('write', { device: 'emu:0' });
  const reading = v.readAsync(() => {});
  lease.release();
  await reading;
  expect(copies).toMatchObject([{ access: 'readAsync', site }]);
});

test('a subscriber may use the library', () => {
  const [v, other] = [1, 2].map((value) => UVec.full('int32', 4, value, { device: 'emu:0' }));
  const seen = [];
  const copies = listen('copy', () => seen.push(other.get(0)));
  expect([v.get(0), v.read((xs) => xs[0])]).toEqual([1, 1]);
  expect(seen).toEqual([2, 2]);
  expect(copies).toHaveLength(2);
});

test('the copies of load, save and fromArrow carry a label', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-labels-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [path, device] = [join(folder, 'weights.npy'), 'emu:0'] as const;
  const copies = listen('copy');
  await save(path, fromArrow(makeVector(Int32Array.of(1)), { device, label: 'column' }));
  await load(path, { device });
  await load(path, { device, label: 'named' });
  expect(copies.map(({ label }) => label)).toEqual(['column', 'column', 'weights.npy', 'named']);
});
