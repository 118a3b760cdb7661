// What a loan gives, and that it keeps the promises of a lease.
import { cpSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { struct, UVec } from 'uvec';
import { sum } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { borrowIn, connected, published, startBorrower, startProcess } from '../support/processes.js';
import { signal } from '../support/signals.js';
import { slowCopy, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker, inWorkers, spawn } from '../support/threads.js';
import { contents, counting, ints, NO_TRANSFERS, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('two processes and two threads that each add 1 lose nothing', { timeout: 120_000 }, async () => {
    const v = ints([0], device);
    const server = await published({ v });
    const borrowers = await Promise.all([startBorrower(server), startBorrower(server)]);
    const borrowing = async ({ addOn }, device, { peer }) => {
      for (let turn = 0; turn < 1000; turn++) {
        const loan = await peer.borrow('v', 'write', { device });
        addOn(turn % 100 ? device : 'cpu', loan.vector, 1);
        await loan.release();
      }
    };
    const writing = ({ UVec, work }, { handle }) => {
      const own = UVec.attach(handle);
      for (let turn = 0; turn < 1000; turn++) {
        own.write((xs) => xs[0]++);
        work(0.2);
      }
    };
    await Promise.all([
      ...borrowers.map(({ run }) => run(borrowing, device)),
      inWorkers(2, writing, { handle: v.share() }),
    ]);
    expect(v.get(0)).toBe(4000);
  });

  test('a loan is the vector itself, and nothing is copied for it', async () => {
    const v = counting(100_000, device);
    const peer = await connected(await published({ v }));
    const before = v.transfers();
    const loan = await peer.borrow('v', 'write', { device, begin: 3, end: 6 });
    addOn(device, loan.vector, 10);
    expect(loan).toMatchObject({ name: 'v', mode: 'write', device, tensor: undefined, released: false });
    expect([contents(sum(loan.vector)), loan.vector.validOn(), loan.vector.transfers()]).toEqual([
      [42n],
      [device],
      NO_TRANSFERS,
    ]);
    await Promise.all([loan.release(), loan.release()]);
    expect([loan.released, loan.vector.disposed, v.transfers()]).toEqual([true, true, before]);
    expect(contents(v.view(2, 7))).toEqual([2, 13, 14, 15, 6]);
  });

  test('what the borrower wrote on any device arrives, and so does what the publisher wrote', async () => {
    const v = counting(6, 'emu:1');
    const peer = await connected(await published({ v }));
    for (const [turn, mode] of ['write', 'overwrite'].entries()) {
      const loan = await peer.borrow('v', mode, { device });
      if (mode === 'write') expect(contents(loan.vector)).toEqual(range(0, 6));
      for (const [at, where] of ['cpu', 'emu:2', device].entries())
        loan.vector.view(2 * at, 2 * at + 2).fill(turn + at, { device: where });
      await loan.release();
      expect(contents(v)).toEqual([0, 0, 1, 1, 2, 2].map((x) => x + turn));
    }
  });

  test('a loan cannot change its size or leave its device, and one for reading cannot write', async () => {
    const peer = await connected(await published({ v: counting(4, device) }));
    const [{ vector }, reading] = [
      await peer.borrow('v', 'write', { device, end: 2 }),
      await peer.borrow('v', 'read', { device, begin: 2 }),
    ];
    const calls = [
      (v) => v.resize(9),
      (v) => v.append([1]),
      (v) => v.swap(ints([1])),
      (v) => v.intoChunks(1),
      (v) => v.evict(device),
    ];
    for (const call of calls) expect(() => call(UVec.attach(vector.share()))).toThrow(refusal('ARGUMENT'));
    expect(() => reading.vector.fill(1)).toThrow(refusal('READONLY'));
  });

  test('abort poisons only what was to be written, and an overwrite mends it', async () => {
    const v = counting(4, device);
    const peer = await connected(await published({ v }));
    await (await peer.borrow('v', 'read', { device })).abort();
    await (await peer.borrow('v', 'write', { device, end: 2 })).abort();
    expect(() => v.get(1)).toThrow(refusal('POISONED'));
    await expect(peer.borrow('v', 'read', { device })).rejects.toEqual(refusal('POISONED'));
    const loan = await peer.borrow('v', 'overwrite', { device, end: 2 });
    loan.vector.fill(7);
    await loan.release();
    expect(contents(v)).toEqual([7, 7, 2, 3]);
  });

  test("poison in the borrower becomes the publisher's", async () => {
    const v = counting(4, device);
    const loan = await (await connected(await published({ v }))).borrow('v', 'write', { device });
    await (await holdInWorker(loan.vector.view(0, 1), 'write')).worker.terminate();
    await expect(loan.release()).rejects.toEqual(refusal('POISONED'));
    expect(() => v.get(0)).toThrow(refusal('POISONED'));
  });

  test('empty vectors and ranges, tensors and records are lent', async () => {
    const Point = struct({ x: 'int32', y: 'int32' });
    const v = counting(12, device);
    const values = {
      empty: ints([], device),
      turned: v.view(2).tensor([2, 3], { strides: [1, -2], offset: 6 }),
      points: v.reinterpret(Point).readonly(),
    };
    const peer = await connected(await published(values));
    expect(await peer.list()).toEqual([
      { name: 'empty', dtype: 'int32', length: 0, shape: [0], writable: true },
      { name: 'turned', dtype: 'int32', length: 6, shape: [2, 3], writable: true },
      { name: 'points', dtype: Point, length: 6, shape: [6], writable: false },
    ]);
    expect((await peer.borrow('empty', 'write', { device })).vector.length).toBe(0);
    expect((await peer.borrow('turned', 'write', { device, begin: 2, end: 2 })).vector.length).toBe(0);
    expect(contents((await peer.borrow('turned', 'read', { device })).tensor.contiguous().vector)).toEqual([
      8, 6, 4, 9, 7, 5,
    ]);
    expect((await peer.borrow('points', 'read', { device, dtype: Point })).vector.get(5)).toEqual({ x: 10, y: 11 });
  });
});

describe.each(accelerators)('queued work on %s', (device) => {
  test('ends before a loan begins, and before it is released', async () => {
    const [v, seen] = [counting(8, device), ints(range(0, 8), device)];
    const borrower = await startBorrower(await published({ v }));
    await borrower.run(({ compileAll }, device) => compileAll(device), device);
    slowFill(device, v, 5);
    slowCopy(device, v, seen);
    const found = await borrower.run(async ({ slowFill }, device, { peer }) => {
      const loan = await peer.borrow('v', 'write', { device });
      const before = loan.vector.get(7);
      loan.vector.fill(6);
      slowFill(device, loan.vector, 9, 200);
      await loan.release();
      return before;
    }, device);
    expect([found, seen.get(7), v.get(7)]).toEqual([5, 5, 9]);
  });
});

test.each([[[0, 3]], [[1, 4]]])('overwriting a tensor with the strides %j keeps its gaps', async (strides) => {
  const v = UVec.full('int32', 6, 5);
  const peer = await connected(await published({ t: v.tensor([2, 2], { strides }) }));
  v.fill(7, { device: 'emu:0' });
  await (await peer.borrow('t', 'overwrite')).release();
  expect(v.get(2)).toBe(7);
});

describe('waiting', () => {
  test('loans and leases exclude each other only where they conflict', async () => {
    const v = counting(8);
    const server = await published({ v });
    const borrower = await startBorrower(server);
    await borrowIn(borrower, 'v', 'write', { begin: 2, end: 4 });
    expect(server.loans()).toEqual([{ name: 'v', mode: 'write', device: 'cpu', begin: 2, end: 4, pid: borrower.pid }]);
    expect(() => v.get(3, { timeoutMs: 1 })).toThrow(/TIMEOUT.*a borrower/);
    v.set(4, 40, { timeoutMs: 0 });
    const released = borrower.run(({ work }, _, { loan, array }) => {
      work(50);
      array[1] = 30;
      return loan.release();
    });
    expect(v.get(3)).toBe(30); // this thread blocks, and the server's takes the release
    await released;
    expect(server.loans()).toEqual([]);
  });

  test('a request that gives up changes nothing, however late that is', async () => {
    const v = counting(4, 'emu:0');
    const server = await published({ v });
    const peer = await connected(server);
    const holder = await holdInWorker(v, 'read', 'emu:0');
    await expect(peer.borrow('v', 'overwrite', { timeoutMs: 5 })).rejects.toEqual(refusal('TIMEOUT'));
    await expect(peer.borrow('v', 'overwrite', { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    await holder.release();
    const controller = new AbortController();
    const lease = v.lease('read', { device: 'emu:0' });
    const late = peer.borrow('v', 'overwrite', { signal: controller.signal });
    lease.release();
    while (server.loans().length === 0);
    controller.abort();
    await expect(late).rejects.toMatchObject({ name: 'AbortError' });
    await expect(peer.borrow('v', 'overwrite', { dtype: 'float32' })).rejects.toEqual(refusal('DTYPE'));
    expect(contents(v)).toEqual([0, 1, 2, 3]);
  });

  test("release waits for the borrower's workers", async () => {
    const v = counting(2);
    const loan = await (await connected(await published({ v }))).borrow('v', 'write');
    const [held, done] = [signal(), signal()];
    const writer = spawn(
      ({ UVec, raise, waitFor }, { handle, held, done }) =>
        UVec.attach(handle).write((xs) => {
          raise(held);
          waitFor(done);
          xs[1] = 9;
        }),
      { handle: loan.vector.share(), held, done },
    );
    await writer.until(held);
    await expect(loan.release({ timeoutMs: 5 })).rejects.toEqual(refusal('TIMEOUT'));
    const released = loan.release();
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
    await released;
    expect(v.get(1)).toBe(9);
  });
});

describe('borrowers include', () => {
  const addOne = async ({ ipc }, path) => {
    const peer = await ipc.connect(path);
    const { vector } = await peer.borrow('v', 'write');
    vector.write((xs) => xs[0]++);
    await peer.close();
  };

  test('workers, of this process and of another', async () => {
    const v = ints([0]);
    const { path } = await published({ v });
    await inWorker(addOne, path);
    await startProcess().run(
      ({ startWorker }, [source, path]) => startWorker(source, path).result,
      [String(addOne), path],
    );
    expect(v.get(0)).toBe(2);
  });

  test('a second copy of the package in this process', async () => {
    const v = ints([0]);
    const { path } = await published({ v });
    const copy = join(dirname(path), 'copy');
    mkdirSync(copy);
    for (const part of ['package.json', 'dist/commonjs', 'build/Release/uvec.node'])
      cpSync(part, join(copy, part), { recursive: true });
    cpSync('node_modules/async-mutex', join(copy, 'node_modules/async-mutex'), { recursive: true });
    cpSync('node_modules/tslib', join(copy, 'node_modules/tslib'), { recursive: true });
    await inWorker(
      ({ load }, [source, file, path]) => load('node:vm').runInThisContext(source)({ ipc: load(file) }, path),
      [String(addOne), join(copy, 'dist/commonjs/ipc.cjs'), path],
    );
    expect(v.get(0)).toBe(1);
  });

  test('programs that look for stray writes', async () => {
    const publisher = startProcess({ UVEC_CHECK: '1' });
    const path = `${(await published({})).path}2`;
    await publisher.run(async ({ ipc, UVec }, path, state) => {
      state.v = UVec.zeros('int32', 1);
      await ipc.publish(path, { v: state.v });
      state.v.write((xs) => xs[0]++);
    }, path);
    await startProcess({ UVEC_CHECK: '1' }).run(addOne, path);
    expect(await publisher.run((_kit, _args, { v }) => v.read((xs) => xs[0]))).toBe(2);
  });
});
