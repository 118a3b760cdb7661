// Chunks, wrapped memory and device-only use. These tests count mirrors, so every vector in this file is disposed.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Device, DevicePtr, DeviceSpan, memoryStats, synchronize, UVec } from 'uvec';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { BRIEF_MS, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker } from '../support/threads.js';
import { contents, counting, NO_TRANSFERS, owned, range, seenOn } from '../support/vectors.js';

const called = (fn: unknown) => vi.waitFor(() => expect(fn).toHaveBeenCalled(), { timeout: 10_000, interval: 2 });

function addressOn(device: Device, v: UVec<'int32'>): bigint {
  const lease = v.lease('read', { device });
  lease.release();
  return lease.ptr.address;
}

describe.each(allDevices)('intoChunks on %s', (device) => {
  test('consumes the owner and gives adjacent owners, without a copy', () => {
    const v = counting(10, device);
    const [start, view] = [addressOn(device, v), v.view(0)];
    const chunks = v.intoChunks(4).map(owned);
    expect(chunks.map(contents)).toEqual([range(0, 4), range(4, 8), [8, 9]]);
    expect(chunks.map((chunk) => addressOn(device, chunk) - start)).toEqual([0n, 16n, 32n]);
    for (const chunk of chunks)
      expect([chunk.isOwner, chunk.begin, chunk.transfers()]).toEqual([true, 0, NO_TRANSFERS]);
    for (const each of [v, view]) expect(() => each.get(0)).toThrow(refusal('DISPOSED'));
    expect(counting(0, device).intoChunks(4)).toEqual([]);
  });

  test.each(['012', '021', '102', '120', '201', '210'])('each works until its disposal, in the order %s', (order) => {
    const chunks = counting(6, device).intoChunks(2);
    for (const index of [...order].map(Number)) {
      expect(memoryStats(device).usedBytes).toBe(24);
      addOn(device, chunks[index], 10);
      expect(chunks[index].read((xs) => [...xs])).toEqual([10 + 2 * index, 11 + 2 * index]);
      chunks[index].dispose();
    }
    for (const each of allDevices) expect(memoryStats(each)).toMatchObject({ usedBytes: 0, mirrors: 0 });
  });

  test('a chunk grows and goes to another thread without touching its neighbours', async () => {
    const [first, second, third] = counting(6, device).intoChunks(2).map(owned);
    first.append([7]);
    await inWorker(({ UVec }, handle) => {
      const chunk = UVec.attach(handle);
      chunk.fill(9);
      chunk.dispose();
    }, second.transfer());
    expect([contents(first), second.disposed, contents(third)]).toEqual([[0, 1, 7], true, [4, 5]]);
  });

  test('is refused for anything but an owner without leases', () => {
    const v = owned(counting(4, device));
    for (const other of [v.view(0), UVec.attach(v.share())])
      expect(() => other.intoChunks(2)).toThrow(refusal('ARGUMENT'));
    expect(() => v.intoChunks(0)).toThrow(refusal('RANGE'));
    expect(() => v.read(() => v.intoChunks(2))).toThrow(refusal('DEADLOCK'));
    expect(contents(v)).toEqual(range(0, 4));
  });
});

describe.each(accelerators)('on %s', (device) => {
  test('chunks inherit queued work, validity and poison', () => {
    const v = counting(6);
    v.view(5).lease('write').abort();
    slowFill(device, v.view(1, 3), 7);
    const [first, second, third] = v.intoChunks(2).map(owned);
    expect([first.read((xs) => [...xs]), seenOn(device, second), third.get(0)]).toEqual([[0, 7], [7, 3], 4]);
    expect(() => third.get(1)).toThrow(refusal('POISONED'));
  });

  test('a vector that is used there only never takes host memory', async () => {
    const outcome = await inChild(async ({ UVec, addOn, memoryStats, struct }, device) => {
      const v = UVec.from(new Int32Array(1 << 16).fill(1), { device });
      addOn(device, v, 1);
      v.set(0, 5);
      await v.view(1, 3).copyFromAsync(Int32Array.of(6, 7));
      v.append([8]);
      await v.resizeAsync(1 << 18);
      v.shrinkToFit();
      const twin = await v.cloneAsync();
      const head = new Int32Array(4);
      twin.view(0, 4).copyTo(head);
      const pair = UVec.scalar(struct({ re: 'float64', im: 'float64' }), { re: 1, im: 2 }, { device });
      const values = [...head, ...v.view(1 << 16, (1 << 16) + 1).clone(), pair.clone().get(0).im];
      return { values, same: v.equals(twin) && v.hash() === twin.hash(), hostPeak: memoryStats('cpu').peakBytes };
    }, device);
    expect(outcome).toEqual({ values: [5, 6, 7, 2, 8, 2], same: true, hostPeak: 0 });
  });

  describe('wrap', () => {
    /** Memory that another vector lends for the length of the test. */
    function lend(mode: 'read' | 'write' = 'write') {
      const lender = owned(counting(4, device));
      const lease = lender.lease(mode, { device });
      const onRelease = vi.fn();
      onTestFinished(() => lease.release());
      const v = owned(UVec.wrap(lease.span, { device, stream: lease.stream, onRelease }));
      return { lender, lease, onRelease, v };
    }

    test.each(forms)('works on the memory itself, which it does not count, %s', async (_, call) => {
      const { lender, lease, onRelease, v } = lend();
      expect([v.isOwner, v.validOn(), addressOn(device, v)]).toEqual([true, [device], lease.ptr.address]);
      expect(memoryStats(device).usedBytes).toBe(16);
      await call(v, 'write', (xs: Int32Array) => void xs.reverse());
      addOn(device, v, 10);
      v.dispose();
      await called(onRelease);
      lease.release();
      expect(contents(lender)).toEqual([13, 12, 11, 10]);
    });

    test('of a read-only span is read-only', () => {
      const { v } = lend('read');
      expect(() => v.fill(1)).toThrow(refusal('READONLY'));
      expect(contents(v)).toEqual(range(0, 4));
    });

    test('calls onRelease once, from the event loop', async () => {
      const { onRelease, v } = lend();
      synchronize(device);
      v.dispose();
      v.dispose();
      expect(onRelease).not.toHaveBeenCalled();
      await called(onRelease);
      await nextTurn();
      expect(onRelease).toHaveBeenCalledTimes(1);
    });

    test("calls onRelease after another thread's lease", async () => {
      const { onRelease, v } = lend();
      const holder = await holdInWorker(v, 'read', device);
      v.dispose();
      await owned(counting(1, device)).getAsync(0);
      await nextTurn();
      expect(onRelease).not.toHaveBeenCalled();
      await holder.release();
      await called(onRelease);
    });

    test('calls onRelease after queued work', async () => {
      const { onRelease, v } = lend();
      const start = performance.now();
      slowFill(device, v, 7);
      v.dispose();
      await called(onRelease);
      expect(performance.now() - start).toBeGreaterThan(BRIEF_MS / 2);
    });

    test('gives the memory back when it grows out of it', async () => {
      const { onRelease, v } = lend();
      v.append([4]);
      await called(onRelease);
      expect(contents(v)).toEqual(range(0, 5));
    });

    test.each<[string, (v: UVec<'int32'>) => UVec<'int32'>]>([
      ['a chunk', (v) => v.intoChunks(2).reduce((earlier, later) => earlier.dispose() ?? later)],
      [
        'the partner of a swap',
        (v) => {
          const partner = counting(1);
          v.swap(partner);
          return partner;
        },
      ],
    ])('keeps the memory for %s', async (_, inherit) => {
      const { onRelease, v } = lend();
      const heir = owned(inherit(v));
      v.dispose();
      expect(await heir.getAsync(heir.length - 1)).toBe(3);
      await nextTurn();
      expect(onRelease).not.toHaveBeenCalled();
      heir.dispose();
      await called(onRelease);
    });

    test.each([
      ['it is disposed with work queued', 'slowFill(device, v, 7); v.dispose();'],
      ['its last chunk is disposed', 'const [chunk] = v.intoChunks(4); slowFill(device, chunk, 7); chunk.dispose();'],
      ['it is collected', 'v = undefined; while (!released) { gc(); await new Promise(setImmediate); }'],
    ])('calls onRelease before the process ends if %s', async (_, ending) => {
      const outcome = await runScript(`import { slowFill, UVec } from './test/support/kit.js';
        const device = '${device}';
        globalThis.lease = UVec.zeros('int32', 4, { device }).lease('write', { device });
        let released = false;
        const onRelease = () => console.log((released = true));
        let v = UVec.wrap(lease.span, { device, stream: lease.stream, onRelease });
        ${ending}`);
      expect(outcome).toMatchObject({ status: 0, stdout: 'true\n' });
    });

    test('refuses what is no memory of a GPU, and then never calls onRelease', async () => {
      const onRelease = vi.fn();
      const wrap = (address: bigint, on: Device) => () =>
        UVec.wrap(DeviceSpan.from(DevicePtr.from(address, 'int32'), 4), { device: on, onRelease });
      expect(wrap(0n, device)).toThrow(refusal('ARGUMENT'));
      expect(wrap(0x1002n, device)).toThrow(refusal('RANGE'));
      expect(wrap(0x1000n, 'cpu')).toThrow(refusal('DEVICE'));
      await nextTurn();
      expect(onRelease).not.toHaveBeenCalled();
    });
  });
});

for (const device of gpus) {
  test(`wrap adopts the driver's memory on ${device}, after the work on a foreign stream`, async () => {
    const library = (await import('koffi')).default.load('libcuda.so.1');
    const allocate = library.func('int cuMemAlloc_v2(void* address, size_t bytes)');
    const free = library.func('int cuMemFree_v2(uint64_t address)');
    const createStream = library.func('int cuStreamCreate(void* stream, unsigned int flags)');
    const destroyStream = library.func('int cuStreamDestroy_v2(uint64_t stream)');
    const memset = library.func('int cuMemsetD32Async(uint64_t target, uint32_t value, size_t count, uint64_t stream)');
    const [length, rounds, nonBlocking] = [1 << 26, 500, 1];
    const [address, stream] = [new BigUint64Array(1), new BigUint64Array(1)];

    const lease = owned(counting(1, device)).lease('read', { device }); // makes the primary context current
    const statuses = new Set([allocate(address, 4 * length), createStream(stream, nonBlocking)]);
    for (let value = 1; value <= rounds; value++) statuses.add(memset(address[0], value, length, stream[0]));
    lease.release();
    expect(statuses).toEqual(new Set([0]));

    const onRelease = vi.fn(() => [free(address[0]), destroyStream(stream[0])]);
    const memory = DeviceSpan.from(DevicePtr.from(address[0], 'int32'), length);
    const v = UVec.wrap(memory, { device, stream: stream[0], onRelease });
    const last = v.get(length - 1);
    addOn(device, v, 1);
    expect([last, v.get(0), v.view(0, 1).read((xs) => xs[0])]).toEqual([rounds, rounds + 1, rounds + 1]);
    v.dispose();
    await called(onRelease);
    expect(onRelease.mock.results).toEqual([{ type: 'return', value: [0, 0] }]);
  });
}
