// A kernel's later launches take a shortcut, and on a GPU they share events. Both keep the rules of the first.
import { type Device, kernel, memoryStats, synchronize, UVec } from 'uvec';
import { failNext, lose, reset } from 'uvec/emulator';
import * as ops from 'uvec/ops';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { native } from '../../dist/lib/internals.js';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { add, addOn, copy, copyOn } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { LONG_MS, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker, inWorkers, spawn } from '../support/threads.js';
import { contents, counting, ints } from '../support/vectors.js';

const look = kernel({ name: 'look', params: { x: { read: 'int32' } }, cpu() {} });

describe.each(accelerators)('on %s', (device) => {
  const warm = (v: UVec<'int32'>) => {
    for (let i = 0; i < 5; i++) addOn(device, v, 0);
    return v;
  };

  test('mistakes are refused as at first', () => {
    const x = warm(counting(2));
    const launch =
      (args: object, options = {}) =>
      () =>
        add.launch({ x, amount: 1, n: 2, ...args }, { device, threads: 2, ...options });
    expect(launch({ extra: 1 })).toThrow(refusal('ARGUMENT'));
    expect(launch({ amount: undefined })).toThrow(refusal('ARGUMENT'));
    expect(launch({ amount: 'one' })).toThrow(refusal('ARGUMENT', 'DTYPE'));
    expect(launch({ x: x.readonly() })).toThrow(refusal('READONLY'));
    expect(launch({ x: x.reinterpret('float32') })).toThrow(refusal('DTYPE'));
    expect(launch({}, { threads: -1 })).toThrow(refusal('ARGUMENT'));
    expect(launch({}, { timeoutMs: -1 })).toThrow(refusal('ARGUMENT'));
    x.read(() => expect(launch({})).toThrow(refusal('DEADLOCK')));
    expect(contents(x)).toEqual([0, 1]);
    x.lease('write').abort();
    expect(launch({})).toThrow(refusal('POISONED'));
    UVec.attach(x.transfer()).dispose();
    expect(launch({})).toThrow(refusal('DISPOSED'));
  });

  test('they follow writes, growth, swaps, the data and a keepOn copy', () => {
    const x = warm(counting(2));
    x.write((xs) => xs.fill(10));
    addOn(device, x, 1);
    x.append([0]);
    addOn(device, x, 1);
    expect(contents(x)).toEqual([12, 12, 1]);
    x.swap(ints([1, 2, 3]));
    x.keepOn('cpu');
    for (let i = 0; i < 3; i++) addOn(device, x, 1);
    expect([x.validOn(), contents(x)]).toEqual([
      ['cpu', device],
      [4, 5, 6],
    ]);
    const elsewhere = counting(1, 'emu:1');
    add.launch({ x: elsewhere, amount: 1, n: 1 }, { threads: 1 });
    expect(elsewhere.validOn()).toEqual(['emu:1']);
  });

  test("they wait for another thread's lease, and that thread sees them all", async () => {
    const x = warm(counting(1));
    const holder = await holdInWorker(x, 'read');
    expect(() => add.launch({ x, amount: 1, n: 1 }, { device, threads: 1, timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    await holder.release();
    for (let i = 0; i < 333; i++) addOn(device, x, 1);
    expect(await inWorker(({ UVec }, handle) => UVec.attach(handle).get(0), x.share())).toBe(333);
  });

  test('threads that launch on one range and read it lose no update', async () => {
    const x = counting(1);
    await inWorkers(
      3,
      ({ UVec, addOn, meet }, { handle, device, start }) => {
        const attached = UVec.attach(handle);
        meet(start, 3);
        for (let i = 1; i <= 1000; i++) {
          addOn(device, attached, 1);
          if (i % 50 === 0 && attached.get(0) < i) throw new Error('a read missed a launch');
        }
      },
      { handle: x.share(), device, start: signal() },
    );
    expect(x.get(0)).toBe(3000);
  });

  test('their result does not wait for other work that is queued after them', () => {
    const [x, y, other] = [counting(1), counting(1), counting(1, device)];
    slowFill(device, other, 0, 0);
    for (let i = 0; i < 5; i++) copyOn(device, x, y);
    slowFill(device, other, 1, LONG_MS);
    expect(y.get(0)).toBe(0);
    expect(() => synchronize(device, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
  });
});

describe.each(allDevices)('on %s the addon takes the leases of a repeated launch', (device) => {
  test('after the first few, also in a loop between two vectors', () => {
    const again = vi.spyOn(native.commands, 'submitAgain');
    onTestFinished(() => again.mockRestore());
    const [x, y] = [counting(1, device), counting(1, device)];
    for (let i = 0; i < 20; i++) addOn(device, i % 2 === 0 ? x : y, i);
    expect(again.mock.results.filter(({ value }) => value === 0).length).toBeGreaterThanOrEqual(15);
    expect([x.get(0), y.get(0)]).toEqual([90, 100]);
  });

  test('only for the same vectors', async () => {
    const all = [0, 1, 2].map(() => counting(1, device));
    for (const at of [0, 0, 0, 1, 1, 1, 2, 2, 0, 1, 2]) addOn(device, all[at], 1);
    const holder = await holdInWorker(all[0], 'write', device);
    const launch = () => add.launch({ x: all[0], amount: 1, n: 1 }, { device, threads: 1, timeoutMs: 0 });
    expect(launch).toThrow(refusal('TIMEOUT'));
    await holder.release();
    expect(all.map((v) => v.get(0))).toEqual([4, 4, 3]);
  });

  test.each([
    ['y', 'read'],
    ['y', 'write'],
    ['x', 'write'],
  ] as const)("but not past another thread's lease on %s to %s", async (name, mode) => {
    const args = { x: counting(2, device), y: counting(2, device), n: 2 };
    for (let i = 0; i < 5; i++) copyOn(device, args.x, args.y);
    const holder = await holdInWorker(args[name], mode, device);
    expect(() => copy.launch(args, { device, threads: 2, timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    await holder.release();
  });
});

describe.each(['cpu', 'emu:0'] as Device[])('on %s the function of a repeated launch', (device) => {
  /** Launches five times, and calls `last` in the function of the last launch. */
  function launchRepeatedly(args: Record<'kept' | 'replaced', UVec<'int32'>>, last: () => void) {
    const probe = kernel({
      name: 'probe',
      params: { kept: { write: 'int32' }, replaced: { overwrite: 'int32' }, round: 'int32' },
      cpu({ kept, round }) {
        kept[0]++;
        if (round === 4) last();
      },
    });
    for (let round = 0; round < 5; round++) probe.launch({ ...args, round }, { device, threads: 1 });
  }
  const vectors = () => ({ kept: counting(1, device), replaced: counting(1, device) });

  test('runs under its leases', () => {
    const args = vectors();
    expect(() => launchRepeatedly(args, () => args.kept.get(0))).toThrow(refusal('DEADLOCK'));
  });

  test('keeps them for writing after it has tried to read the same vector', () => {
    const y = counting(1, device);
    const outcomes: string[] = [];
    const peek = kernel({
      name: 'peek',
      params: { y: { write: 'int32' } },
      cpu() {
        try {
          outcomes.push(`${y.get(0)}`);
        } catch (error) {
          outcomes.push(error.code);
        }
        look.launchAsync({ x: y }, { device, threads: 1, timeoutMs: 0 }).catch(() => {});
      },
    });
    look.launch({ x: y }, { device, threads: 1 });
    for (let i = 0; i < 6; i++) peek.launch({ y }, { device, threads: 1 });
    expect(outcomes).toEqual(Array(6).fill('ERR_UVEC_DEADLOCK'));
  });

  test('runs once if it throws, even an error that uvec recovers from, and poisons what it overwrites', () => {
    const args = vectors();
    const allocate = () => {
      failNext('emu:1', 'alloc');
      UVec.zeros('int32', 2 ** 40, { device: 'emu:1' });
    };
    expect(() => launchRepeatedly(args, allocate)).toThrow(refusal('OUT_OF_MEMORY'));
    expect(args.kept.get(0)).toBe(5);
    expect(() => args.replaced.get(0)).toThrow(refusal('POISONED'));
  });

  test('may dispose a vector, which is freed when the launch ends', () => {
    const args = vectors();
    const { mirrors } = memoryStats(device);
    launchRepeatedly(args, () => args.replaced.dispose());
    synchronize(device);
    // The collector may free other tests' vectors meanwhile.
    expect(memoryStats(device).mirrors).toBeLessThan(mirrors);
  });

  test('poisons all that it writes if its thread is terminated', async () => {
    const [x, started] = [counting(1, device), signal()];
    const thread = spawn(
      ({ UVec, kernel, raise }, { handle, device, started }) => {
        const spin = kernel({
          name: 'spin',
          params: { x: { write: 'int32' }, round: 'int32' },
          cpu({ x, round }) {
            if (round === 4) raise(started);
            while (round === 4) x[0]++;
          },
        });
        const x = UVec.attach(handle);
        for (let round = 0; round < 5; round++) spin.launch({ x, round }, { device, threads: 1 });
      },
      { handle: x.share(), device, started },
    );
    await thread.until(started);
    await thread.worker.terminate();
    expect(() => x.get(0)).toThrow(refusal('POISONED'));
  });
});

test('a repeated launch that names no device follows data that has been copied since', () => {
  const x = counting(1, 'emu:1');
  for (let i = 0; i < 5; i++) look.launch({ x }, { threads: 1 });
  x.lease('read', { device: 'emu:0' }).release();
  failNext('emu:0', 'launch');
  expect(() => look.launch({ x }, { threads: 1 })).toThrow(refusal('DRIVER'));
});

test('a function runs once even if its device is lost and reset meanwhile', () => {
  let calls = 0;
  const crash = kernel({
    name: 'crash',
    params: { y: { write: 'int32' } },
    cpu() {
      calls++;
      lose('emu:0');
      reset('emu:0');
    },
  });
  expect(() => crash.launch({ y: counting(1) }, { device: 'emu:0', threads: 1 })).toThrow(refusal('DEVICE_LOST'));
  expect(calls).toBe(1);
});

test('what is kept for later calls cannot be reached through the pool of Buffers', () => {
  const x = counting(4);
  for (let round = 1; round <= 3; round++) {
    const neighbour = Buffer.from('abcd');
    x.fill(round);
    addOn('cpu', x, 1);
    expect(ops.sum(x).get(0)).toBe(BigInt(4 * (round + 1)));
    new Uint8Array(neighbour.buffer, neighbour.byteOffset).fill(0);
  }
});

test.each(gpus)('on %s a grid that is changed in place, and a getter that launches, are honoured', (device) => {
  const countBlocks = kernel({
    name: 'count_blocks',
    params: { amount: 'int32', total: { write: 'int32' } },
    source: 'extern "C" __global__ void count_blocks(int amount, int* total) { atomicAdd(total, amount); }',
  });
  const total = ints([0]);
  const grid: [number] = [1];
  for (; grid[0] <= 4; grid[0]++) countBlocks.launch({ amount: 1, total }, { device, grid, block: 1 });
  const one = { device, grid: 1, block: 1 };
  const args = {
    amount: 100,
    get total() {
      countBlocks.launch({ amount: 0, total }, one);
      return total;
    },
  };
  countBlocks.launch(args, one);
  expect(total.get(0)).toBe(110);
});
