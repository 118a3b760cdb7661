// Growing, copying and comparing when the work comes in many parts, a device fails, or room is short.
import { Arena, setMemoryLimit, trim, UVec } from 'uvec';
import { configure, failNext, lose } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { holdInWorker } from '../support/threads.js';
import { contents, counting, owned, range } from '../support/vectors.js';

function limit(device: 'cpu' | 'emu:3', bytes: number) {
  setMemoryLimit(device, bytes, { spill: true });
  onTestFinished(() => setMemoryLimit(device, Infinity));
}

test('an async resize ends although it has more extents than a stream may have queued', async () => {
  const v = counting(1400, 'emu:0');
  for (let i = 0; i < v.length; i += 2) v.view(i, i + 1).overwrite((xs) => xs.fill(i));
  configure('emu:0', { copyDelayMs: 0.3 });
  await v.resizeAsync(1401, { timeoutMs: 10_000 });
  expect(v.read((xs) => [...xs])).toEqual([...range(0, 1400), 0]);
});

test('growth towards a GPU that is lost on the way keeps the data', () => {
  const v = counting(4);
  configure('emu:2', { copyDelayMs: 60 });
  v.reserve(100, { device: 'emu:2' });
  lose('emu:2');
  expect(contents(v)).toEqual(range(0, 4));
});

test('iteration does not wait for a lease on elements that it has not reached', async () => {
  const v = counting(8);
  const holder = await holdInWorker(v.view(6), 'write');
  const [a, b, c, d, e] = v;
  expect([a, b, c, d, e]).toEqual(range(0, 5));
  await holder.release();
});

test('a host arena can be made after a GPU is lost', () => {
  counting(1, 'emu:0');
  lose('emu:0');
  expect(UVec.scalar('int32', 7, { arena: new Arena({ bytes: 4096 }) }).get(0)).toBe(7);
});

test('spilling passes over a mirror that the host has no room for', async () => {
  const [onlyThere, everywhere] = [owned(counting(256, 'emu:3')), owned(counting(256))];
  await everywhere.prefetch('emu:3');
  limit('emu:3', 2048);
  limit('cpu', 0);
  owned(UVec.zeros('int32', 256, { device: 'emu:3' }));
  expect([onlyThere.validOn(), everywhere.validOn()]).toEqual([['emu:3'], ['cpu']]);
});

test('equals meets on the host when the GPU has no room', () => {
  const there = owned(counting(256, 'emu:3'));
  limit('emu:3', 1024);
  expect(there.equals(counting(256))).toBe(true);
});

// Such a copy is staged, and so has to wait for the move into the new storage.
describe.each(['cpu', ...gpus])('with a copy to %s that cannot be queued at once', (device) => {
  test.each(['alone', 'among writers'])('an async resize ends, %s', async (company) => {
    const v = owned(UVec.full('uint8', 4, 7, { device: 'emu:0' }));
    trim('cpu');
    configure('emu:0', { copyDelayMs: 20 });
    const writers =
      company === 'alone'
        ? undefined
        : setInterval(
            () =>
              v
                .view(3)
                .clearPoisonAsync()
                .catch(() => {}),
            2,
          );
    onTestFinished(() => clearInterval(writers));
    if (device === 'cpu') failNext('emu:0', 'pin');
    await v.reserveAsync(2 ** 20, { device, timeoutMs: 10_000 });
    expect(v.validOn()).toContain(device);
    expect(contents(v)).toEqual([7, 7, 7, 7]);
  });
});

describe.each(forms)('growth carries damage along, %s', (_, call) => {
  test.each(allDevices)('a poisoned range on %s stays so, with its bytes', async (device) => {
    const v = UVec.full('int32', 6, 1, { device });
    for (const begin of [0, 3])
      v.view(begin, begin + 1)
        .lease('write', { device })
        .abort();
    expect(await call(v, 'append', [7])).toBe(6);
    await call(v, 'reserve', 100, { device: 'emu:1' });
    await call(v, 'resize', 200);
    await call(v, 'shrinkToFit');
    for (const index of [0, 3]) expect(() => v.get(index)).toThrow(refusal('POISONED'));
    expect(() => v.clone()).toThrow(refusal('POISONED'));
    expect([v.get(1), v.get(6), v.get(199)]).toEqual([1, 7, 0]);
    v.clearPoison();
    expect([v.get(0), v.get(3)]).toEqual([1, 1]);
  });

  test('a range that was lost with its GPU stays so', async () => {
    const v = UVec.full('int32', 3, 1);
    v.view(0, 1).fill(2, { device: 'emu:2' });
    lose('emu:2');
    expect(await call(v, 'append', [7])).toBe(3);
    expect(() => v.get(0)).toThrow(refusal('DEVICE_LOST'));
    expect([v.get(1), v.get(3)]).toEqual([1, 7]);
  });
});
