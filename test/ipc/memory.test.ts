// The memory of published vectors: moving into it, out of it, and what a borrower can see of it.
import { Arena, memoryStats, setMemoryLimit, synchronize, trim, UVec } from 'uvec';
import { publish } from 'uvec/ipc';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { borrowIn, connected, published, sharedMemoryIn, socketPath, startBorrower } from '../support/processes.js';
import { contents, counting, ints, owned, range, seenOn } from '../support/vectors.js';

const readIn = (borrower, device) =>
  borrower.run(async (_, device, { peer }) => {
    const loan = await peer.borrow('v', 'read', { device });
    const values = [...loan.vector.toTypedArray()];
    await loan.release();
    return values;
  }, device);

test.each(accelerators)('the memory that a large vector leaves on %s goes back to the driver', async (device) => {
  const bytes = 2 ** 27;
  trim(device);
  const before = memoryStats(device).reservedBytes;
  await published({ v: owned(UVec.full('uint8', bytes, 1, { device })) });
  await expect.poll(() => memoryStats(device).reservedBytes - before).toBeLessThan(1.5 * bytes);
});

describe.each(allDevices)('on %s', (device) => {
  test('the next loan sees growth, a swap and disposal, and the old memory is freed in both processes', async () => {
    const { reservedBytes } = memoryStats(device);
    const [v, other] = [counting(3, device), ints([7], device)];
    const borrower = await startBorrower(await published({ v }));
    await borrowIn(borrower, 'v', 'read', { device });
    await borrower.run((_kit, _args, { loan }) => loan.release());
    v.append(range(3, 50_000));
    expect(await readIn(borrower, device)).toEqual(range(0, 50_000));
    v.swap(other);
    expect([await readIn(borrower, device), other.length]).toEqual([[7], 50_000]);
    for (const each of [v, other]) each.dispose();
    await expect(readIn(borrower, device)).rejects.toEqual(refusal('DISPOSED'));
    await expect.poll(() => sharedMemoryIn(borrower.pid)).toBe(0);
    if (device === 'emu:0')
      await expect.poll(() => memoryStats(device).reservedBytes).toBeLessThanOrEqual(reservedBytes);
    if (device === 'cpu')
      expect(await borrower.run((_kit, _args, { array }) => Int32Array.prototype.fill.call(array, 1)[0])).toBe(1);
  });

  test('publishing keeps validity, poison and the keepOn copy', async () => {
    const v = owned(UVec.from(Int32Array.from(range(0, 6)), { device, keepOn: 'emu:1' }));
    await v.prefetch('emu:2');
    const valid = v.validOn();
    v.view(5).lease('write').abort();
    await published({ v });
    expect([contents(v.view(0, 5)), v.keptOn, v.view(0, 5).validOn()]).toEqual([
      range(0, 5),
      'emu:1',
      expect.arrayContaining(['emu:1']),
    ]);
    expect(() => v.get(5)).toThrow(refusal('POISONED'));
    const whole = owned(counting(6, device));
    await Promise.all(valid.map((each) => whole.prefetch(each)));
    await published({ whole });
    expect(whole.validOn()).toEqual(valid);
  });

  test('a large vector is published, and loans of its parts need no lease on the rest', async () => {
    const v = owned(UVec.full('uint8', 70 << 20, 3, { device }));
    const peer = await connected(await published({ v }));
    v.append([4]);
    const lease = v.view(0, 1).lease('write', { device });
    const loan = await peer.borrow('v', 'read', { device, begin: (70 << 20) - 1, timeoutMs: 10_000 });
    lease.release();
    expect(contents(loan.vector)).toEqual([3, 4]);
  });
});

test('a vector that has been replaced is collected, once its waiting loans have ended', async () => {
  const outcome = await inChild(async ({ UVec, ipc, setMemoryLimit }, path) => {
    setMemoryLimit('emu:1', 4 << 20);
    const ones = () => UVec.full('uint8', 1 << 20, 1, { device: 'emu:1' });
    const server = await ipc.publish(path, {});
    const peer = await ipc.connect(path);
    let old = ones();
    await server.add('v', old);
    let lease = old.lease('write');
    const waiting = peer.borrow('v', 'read');
    await peer.list();
    await server.add('v', UVec.zeros('uint8', 1));
    lease.release();
    old = lease = undefined;
    globalThis.gc();
    const seen = (await waiting).vector.get(0);
    await peer.close();
    for (let round = 0; round < 20; round++) await server.add('v', ones());
    await server.close();
    return seen;
  }, socketPath());
  expect(outcome).toBe(1);
});

test('a GPU that cannot lend still holds mirrors of a published vector', async () => {
  const v = owned(counting(2, 'emu:3'));
  const peer = await connected(await published({ v }));
  await expect(peer.borrow('v', 'read', { device: 'emu:3' })).rejects.toEqual(refusal('DEVICE'));
  expect([contents((await peer.borrow('v', 'read')).vector), seenOn('emu:3', v)]).toEqual([
    [0, 1],
    [0, 1],
  ]);
});

test('a GPU that has virtual memory but cannot export it refuses only the loans that are on it', async () => {
  const outcome = await inChild(async ({ UVec, ipc, emulator, addOn, messageOf }, path) => {
    const device = 'emu:0';
    emulator.configure(device, { exportsMemory: false });
    const [v, large] = [UVec.full('int32', 2, 1), UVec.full('uint8', 2 ** 26, 1, { device })];
    const server = await ipc.publish(path, { v, large });
    addOn(device, v, 1);
    large.append([5]);
    const peer = await ipc.connect(path);
    const refused = await messageOf(() => peer.borrow('v', 'read', { device }));
    const loan = await peer.borrow('v', 'write');
    addOn(device, loan.vector, 1);
    const last = (await peer.borrow('large', 'read', { begin: 2 ** 26 })).vector.get(0);
    await peer.close();
    await server.close();
    return { refused, values: [...v.toTypedArray()], last };
  }, socketPath());
  expect(outcome).toEqual({ refused: expect.stringMatching(/^ERR_UVEC_DEVICE:.*'cpu'/), values: [3, 3], last: 5 });
});

describe.each(forms)('%s swap', (_, call) => {
  test('never gives lent memory to another vector', async () => {
    const [v, secret] = [owned(ints([1, 1])), owned(ints([2, 2]))];
    const server = await published({ v });
    const borrower = await startBorrower(server);
    for (const isPublished of [true, false]) {
      await borrowIn(borrower, 'v', 'write');
      await borrower.run((_kit, _args, { loan }) => loan.release());
      if (!isPublished) await server.remove('v');
      await call(v, 'swap', secret);
      secret.fill(9);
      expect(await borrower.run((_kit, _args, { array }) => array[0])).not.toBe(9);
      await borrower.run((_kit, _args, { array }) => void array.fill(5));
      expect(contents(secret)).toEqual([9, 9]);
      secret.fill(2);
    }
    expect(() => secret.intoChunks(1)).not.toThrow();
  });
});

describe.each(accelerators)('on %s', (device) => {
  test('lent memory holds nothing of earlier vectors', async () => {
    UVec.full('int32', 1 << 20, 7, { device }).dispose();
    const v = owned(UVec.from(Int32Array.of(1), { device, capacity: 1000 }));
    await published({ v });
    v.resize(1000, { zero: false, device });
    expect(seenOn(device, v.view(1)).filter(Boolean)).toEqual([]);
  });

  test('a published mirror is not spilled, and publishing needs room for a second one', async () => {
    const v = owned(counting(1 << 18, device));
    synchronize(device);
    const { usedBytes } = memoryStats(device);
    onTestFinished(() => setMemoryLimit(device, Infinity));
    setMemoryLimit(device, usedBytes + 1000, { collect: false });
    await expect(publish(socketPath(), { v })).rejects.toEqual(refusal('OUT_OF_MEMORY'));
    setMemoryLimit(device, Infinity);
    const server = await published({ v });
    setMemoryLimit(device, 1 << 20, { spill: true });
    expect(() => UVec.zeros('int8', 1000, { device })).toThrow(refusal('OUT_OF_MEMORY'));
    await server.remove('v');
    owned(UVec.zeros('int8', 1000, { device }));
    expect([v.validOn(), v.get(9)]).toEqual([['cpu'], 9]);
  });

  test("an arena's, a wrapped and a borrowed vector are refused, and a published one does not become chunks", async () => {
    const v = owned(counting(4, device));
    const server = await published({ v });
    expect(() => v.intoChunks(1)).toThrow(refusal('ARGUMENT'));
    const [arena, lease] = [owned(new Arena({ device, bytes: 4096 })), v.lease('read', { device })];
    const { vector: borrowed } = await (await connected(server)).borrow('v', 'read', { device });
    for (const refused of [UVec.zeros('int8', 1, { arena }), UVec.wrap(lease.span, { device }), borrowed]) {
      await expect(server.add('w', owned(refused))).rejects.toThrow(/ARGUMENT: publishing 'w'.*clone/);
    }
    lease.release();
  });
});
