// What a user's `overwrite` covers, and what it shows where the user's code sets nothing.
import { Arena, access, accessOn, batchedCopy, type Device, kernel, record, synchronize, UVec } from 'uvec';
import { failNext, setPieceBytes } from 'uvec/emulator';
import { sort } from 'uvec/ops';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms } from '../support/expect.js';
import { copy } from '../support/kernels.js';
import { contents, ints, NO_COPIES, owned } from '../support/vectors.js';

type Ints = UVec<'int32'>;

const SECRET = 0x5ec2e7;
const elsewhere = (device: Device): Device => (device === 'cpu' ? 'emu:1' : 'cpu');

/** The next mirror of that length on the device is likely to get memory that held another vector. */
function dirtyFreeMemory(device: Device, length: number): void {
  const others = Array.from({ length: 4 }, () => UVec.full('int32', length, SECRET, { device }));
  synchronize(device);
  for (const other of others) other.dispose();
}

const valuesIn = (v: Ints): number[] => [...new Set(v.toTypedArray())].sort();

/** Each sets the first element at most. */
const SETTERS: Record<string, (y: Ints, device: Device) => unknown> = {
  'a lease': (y, device) => y.lease('overwrite', { device }).release(),
  'an async lease': async (y, device) => (await y.leaseAsync('overwrite', { device })).release(),
  accessOn: (y, device) => accessOn(device, { y: { overwrite: y } }, () => {}),
  'a kernel': (y, device) => copy.launch({ x: ints([7]), y, n: 1 }, { device, threads: 1 }),
  'a graph'(y, device) {
    const x = ints([7]);
    owned(record(device, () => copy.launch({ x, y, n: 1 }, { threads: 1 }))).run();
  },
};

describe.each(allDevices)('on %s', (device) => {
  describe.each(Object.entries(SETTERS))('%s leaves 0 or an earlier value in what it does not set', (_, overwrite) => {
    test.each([64, 2 ** 21])('in a new mirror of %i elements, and copies nothing in', async (length) => {
      const y = owned(UVec.full('int32', length, 7, { device: elsewhere(device) }));
      dirtyFreeMemory(device, length);
      await overwrite(y, device);
      expect(y.transfers()).toEqual({ toHost: NO_COPIES, toDevice: NO_COPIES });
      expect(valuesIn(y).filter((value) => value !== 7)).toEqual([0]);
    });

    test('in a mirror that has been evicted, in whole or in pieces', async () => {
      setPieceBytes(64);
      onTestFinished(() => setPieceBytes(null));
      const y = owned(UVec.full('int32', 64, 7, { device: elsewhere(device) }));
      for (const evict of [() => y.evict(device), () => y.view(0, 32).evictRange(device), () => {}]) {
        await overwrite(y, device);
        expect([0, 7]).toEqual(expect.arrayContaining(valuesIn(y)));
        y.fill(7, { device: elsewhere(device) });
        evict();
        dirtyFreeMemory(device, 64);
      }
    });

    test('in a mirror that came from another vector by a swap', async () => {
      const [y, other] = [owned(UVec.zeros('int32', 64)), owned(UVec.zeros('int32', 64, { device: 'emu:1' }))];
      await overwrite(other, device);
      other.fill(SECRET, { device });
      other.fill(7, { device: elsewhere(device) });
      y.swap(other);
      await overwrite(y, device);
      expect(valuesIn(y)).not.toContain(SECRET);
    });

    test('in an arena', async () => {
      const arena = owned(new Arena({ device, bytes: 256 }));
      const y = owned(UVec.zeros('int32', 64, { arena }));
      y.fill(7, { device: elsewhere(device) });
      y.evict(device);
      UVec.full('int32', 64, SECRET, { arena }).dispose();
      await overwrite(y, device);
      expect([0, 7]).toEqual(expect.arrayContaining(valuesIn(y)));
    });
  });

  test('an aborted overwrite that is accepted as it is shows no other bytes', () => {
    const y = owned(UVec.full('int32', 64, 7, { device: elsewhere(device) }));
    dirtyFreeMemory(device, 64);
    y.lease('overwrite', { device }).abort();
    y.clearPoison();
    expect(valuesIn(y)).toEqual([0]);
  });

  const sevens = batchedCopy({
    dtype: 'int32',
    params: { y: { overwrite: 'int32' } },
    cuda: { length: '2', read: '7', write: 'y[i] = value' },
    cpu: { length: () => 2, read: () => 7, write: ({ y }, _, i, value) => void y.fill(value, i) },
  });
  test.each<[string, (y: Ints) => Promise<unknown>]>([
    ['a lease', async (y) => (await y.leaseAsync('overwrite', { device })).release()],
    ['a kernel', (y) => copy.launchAsync({ x: ints([7, 7]), y, n: 2 }, { device, threads: 2 })],
    ['a batched copy', (y) => sevens.launchAsync({ y }, { device, ranges: 1 })],
  ])('%s keeps the elements that are appended while it waits', async (_, overwrite) => {
    const y = owned(UVec.from(Int32Array.of(1, 2), { capacity: 8, device: elsewhere(device) }));
    const gate = y.lease('read', { device: elsewhere(device) });
    const waiting = overwrite(y);
    y.append([9]);
    gate.release();
    await waiting;
    expect(y.get(2)).toBe(9);
  });

  test('a graph keeps the elements that were appended after its recording, and follows a vector that has shrunk', () => {
    const lengths = kernel({
      name: 'lengths',
      params: { y: { overwrite: 'int32', as: 'span' } },
      source: `struct Ints { int* data; unsigned long long length; };
      extern "C" __global__ void lengths(Ints y) { if (threadIdx.x < y.length) y.data[threadIdx.x] = y.length; }`,
      cpu: ({ y }) => void y.fill(y.length),
    });
    const y = owned(ints([0, 0]));
    const graph = owned(record(device, () => lengths.launch({ y }, { threads: 32 })));
    y.append([9], { device: elsewhere(device) });
    graph.run();
    expect(contents(y)).toEqual([2, 2, 9]);
    y.resize(1);
    graph.run();
    expect(contents(y)).toEqual([1]);
  });

  test('fill goes on following the length', async () => {
    const y = owned(UVec.from(Int32Array.of(1, 2), { capacity: 8 }));
    const gate = y.lease('read');
    const waiting = y.fillAsync(5, { device });
    y.append([9]);
    gate.release();
    await waiting;
    expect(contents(y)).toEqual([5, 5, 5]);
  });
});

describe.each(forms)('a %s callback', (_, call) => {
  test.each(accelerators)('sees zeros in a new host mirror of a vector on %s', async (device) => {
    const [x, y] = [0, 1].map(() => owned(UVec.full('int32', 64, 7, { device })));
    dirtyFreeMemory('cpu', 64);
    expect(await call(x, 'overwrite', (xs: Int32Array) => Math.max(...xs.map(Math.abs)))).toBe(0);
    expect(access({ y: { overwrite: y } }, ({ y }) => y.some(Boolean))).toBe(false);
  });
});

test('an overwrite shows nothing that a refused operation has left in a stale mirror', () => {
  const [device, length] = ['emu:0', 140_000] as const;
  const [source, out] = [owned(UVec.full('int32', length, SECRET, { device })), owned(UVec.zeros('int32', length))];
  SETTERS['a lease'](out, device);
  out.fill(0, { device: 'cpu' });
  failNext(device, 'launch', { after: 4 });
  expect(() => sort(source, { out, device })).toThrow(/ERR_UVEC_DRIVER/);
  SETTERS['a lease'](out, device);
  expect(valuesIn(out)).toEqual([0]);
});

test('a callback that waits gets the elements that the vector had at the call', async () => {
  const y = owned(UVec.from(Int32Array.of(1, 2), { capacity: 8 }));
  const gate = y.lease('read');
  const waiting = y.overwriteAsync((ys) => ys.fill(5).length);
  y.append([9]);
  gate.release();
  expect([await waiting, contents(y)]).toEqual([2, [5, 5, 9]]);
});
