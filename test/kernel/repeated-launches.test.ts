// A kernel's later launches on a GPU take a fast path and share events. Both must keep the rules of the first launch.
import { kernel, synchronize, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { add, addOn, copyOn } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { LONG_MS, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker, inWorkers } from '../support/threads.js';
import { contents, counting, ints } from '../support/vectors.js';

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
