// Borrowers and publishers that die, close, or are cut off.
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { record, UVec } from 'uvec';
import { lose } from 'uvec/emulator';
import { connect } from 'uvec/ipc';
import { describe, expect, test } from 'vitest';
import { runScript } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { borrowIn, connected, published, socketPath, startBorrower, startProcess } from '../support/processes.js';
import { signal } from '../support/signals.js';
import { delayCopies } from '../support/slow.js';
import { spawn } from '../support/threads.js';
import { contents, counting, ints, seenOn } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('a killed borrower poisons what it was writing, and not what it read or waited for', async () => {
    const v = counting(6, device);
    const server = await published({ v });
    const borrower = await startBorrower(server);
    await borrowIn(borrower, 'v', 'write', { device, end: 2 });
    await borrowIn(borrower, 'v', 'read', { device, begin: 2, end: 4 });
    const lease = v.view(4).lease('read');
    await borrower.run(async (_, device, { peer }) => {
      peer.borrow('v', 'overwrite', { device, begin: 4 });
      await peer.list();
    }, device);
    await borrower.kill();
    await expect(v.getAsync(1)).rejects.toEqual(refusal('POISONED'));
    await expect.poll(() => server.loans()).toEqual([]);
    v.view(0, 3).fill(9, { device }); // the process is known to be gone, so this needs no lease on the rest
    lease.release();
    expect(contents(v)).toEqual([9, 9, 9, 3, 4, 5]);
  });

  test("a read loan outlasts its publisher, and that one's socket is replaced", async () => {
    const [path, publisher] = [socketPath(), startProcess()];
    await publisher.run(
      async ({ ipc, UVec }, { path, device }) => {
        await ipc.publish(path, { v: UVec.full('int32', 4, 7, { device }) });
      },
      { path, device },
    );
    const peer = await connected({ path });
    const [reading, writing] = [
      await peer.borrow('v', 'read', { device, end: 2 }),
      await peer.borrow('v', 'write', { device, begin: 2 }),
    ];
    const waiting = peer.borrow('v', 'write').catch((error) => error);
    await publisher.kill();
    expect(await waiting).toEqual(refusal('DISCONNECTED'));
    for (const call of [
      () => peer.list(),
      () => peer.borrow('v', 'read'),
      () => writing.release(),
      () => connect(path),
    ])
      await expect(call()).rejects.toEqual(refusal('DISCONNECTED'));
    expect([contents(reading.vector), peer.connected]).toEqual([[7, 7], false]);
    await reading.release();
    expect(await (await connected(await published({}, path))).list()).toEqual([]);
  });

  const mendings = {
    fill: (v) => v.fill(5, { device }),
    copyFromAsync: (v) => v.copyFromAsync(Int32Array.of(5, 5), { device }),
    overwrite: (v) => v.overwrite((xs) => void xs.fill(5)),
    graph: (v) => record(device, () => v.fill(5)).run(),
    resize: async (_, whole) => {
      await whole.resizeAsync(4, { device, preserve: false });
      whole.copyFrom(Int32Array.of(5, 5, 2, 3));
    },
    refresh: (v) => {
      v.fill(4, { device: 'emu:3' });
      addOn(device, v, 1);
    },
    clearPoison: (v) => {
      delayCopies(device, 300);
      v.clearPoison();
    },
    'clearPoison after growth': (v, whole) => {
      delayCopies(device, 300);
      whole.reserve(1000);
      return v.clearPoisonAsync();
    },
  };

  const writeLate = (borrower) =>
    borrower.run(({ synchronize }, device, { loan }) => {
      loan.vector.fill(666, { device });
      synchronize(device);
      return loan.release();
    }, device);

  test('the late writes of a borrower that was cut off never land on good data', { timeout: 120_000 }, async () => {
    const borrower = startProcess();
    for (const [name, mend] of Object.entries(mendings)) {
      const v = ints([5, 5, 2, 3], device);
      const server = await published({ v });
      await borrower.run(async ({ ipc }, path, state) => {
        state.peer = await ipc.connect(path);
      }, server.path);
      await borrowIn(borrower, 'v', 'write', { device, end: 2 });
      await server.close({ force: true });
      expect(() => v.get(0), name).toThrow(refusal('POISONED'));
      await mend(v.view(0, 2), v);
      await expect(writeLate(borrower)).rejects.toEqual(refusal('DISCONNECTED'));
      expect(contents(v), name).toEqual([5, 5, 2, 3]);
    }
  });

  test('a late write ahead of clearPoison leaves no two mirrors that differ', async () => {
    const v = counting(4, device);
    const server = await published({ v });
    const borrower = await startBorrower(server);
    await borrowIn(borrower, 'v', 'write', { device, end: 2 });
    await server.close({ force: true });
    // An eviction that gives up leaves the poisoned range on both sides.
    delayCopies(device, 50);
    await v.evictAsync(device, { timeoutMs: 0 }).catch(() => {});
    await delay(200);
    await expect(writeLate(borrower)).rejects.toEqual(refusal('DISCONNECTED'));
    v.clearPoison();
    expect(seenOn(device, v)).toEqual(contents(v));
  });

  test('a reader that was cut off sees no later write', async () => {
    const v = counting(2, device);
    const server = await published({ v });
    const loan = await (await connected(server)).borrow('v', 'read', { device });
    await server.close({ force: true });
    if (device === 'cpu') v.write((xs) => void xs.fill(8));
    else v.fill(8, { device });
    expect([contents(v), contents(loan.vector)]).toEqual([
      [8, 8],
      [0, 1],
    ]);
  });
});

test.each(accelerators)("a fault on %s harms only the borrower's process", async (device) => {
  const v = counting(4, device);
  const borrower = await startBorrower(await published({ v }));
  await borrowIn(borrower, 'v', 'write', { device, end: 2 });
  const released = borrower.run(async ({ emulator, faultKernel, addOn, compileAll }, device, { loan, peer }) => {
    await peer.borrow('v', 'read', { device, begin: 2 });
    await compileAll(device);
    addOn(device, loan.vector, 1);
    (device.startsWith('emu') ? emulator.lose : faultKernel)(device);
    await new Promise((resolve) => setTimeout(resolve, 200));
    await loan.release().finally(() => peer.close());
  }, device);
  await expect(released).rejects.toEqual(refusal('DEVICE_LOST'));
  expect(() => v.get(0)).toThrow(refusal('POISONED'));
  addOn(device, v.view(2), 1);
  expect(contents(v.view(2))).toEqual([3, 4]);
});

test("a writer hears that the publisher's GPU has faulted", async () => {
  const borrower = await startBorrower(await published({ v: counting(4, 'emu:0') }));
  await borrowIn(borrower, 'v', 'write', { device: 'emu:0' });
  lose('emu:0');
  await expect(borrower.run((_kit, _args, { loan }) => loan.release())).rejects.toEqual(refusal('DEVICE_LOST'));
});

test('a release can be aborted while the publisher is stopped, and arrives all the same', async () => {
  const [path, publisher] = [socketPath(), startProcess()];
  await publisher.run(async ({ ipc, UVec }, path, state) => {
    state.v = UVec.zeros('int32', 1);
    await ipc.publish(path, { v: state.v });
  }, path);
  const loan = await (await connected({ path })).borrow('v', 'write');
  loan.vector.fill(3);
  process.kill(publisher.pid, 'SIGSTOP');
  await expect.poll(() => readFileSync(`/proc/${publisher.pid}/status`, 'utf8')).toMatch(/^State:\s+T/m);
  await expect(loan.release({ signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: 'TimeoutError' });
  process.kill(publisher.pid, 'SIGCONT');
  expect([loan.released, await publisher.run((_kit, _args, { v }) => v.get(0))]).toEqual([true, 3]);
});

test('the end of the publishing thread cuts loans off', async () => {
  const [v, path, ready] = [counting(4), socketPath(), signal()];
  const publisher = spawn(
    async ({ ipc, UVec, raise }, { handle, path, ready }) => {
      await ipc.publish(path, { v: UVec.attach(handle) });
      raise(ready);
    },
    { handle: v.share(), path, ready },
  );
  await publisher.until(ready);
  const borrower = await startBorrower({ path });
  await borrowIn(borrower, 'v', 'write', { end: 2 });
  await publisher.worker.terminate();
  expect(existsSync(path)).toBe(false);
  expect(() => v.get(0)).toThrow(refusal('POISONED'));
  v.view(0, 2).overwrite((xs) => void xs.fill(5));
  await borrower.run((_kit, _args, { array }) => void array.fill(666));
  expect(contents(v)).toEqual([5, 5, 2, 3]);
});

test('the end of a borrowing thread ends its loans', async () => {
  const [v, held] = [counting(2), signal()];
  const { path } = await published({ v });
  const borrower = spawn(
    async ({ ipc, raise }, { path, held }) => {
      await (await ipc.connect(path)).borrow('v', 'write', { end: 1 });
      raise(held);
    },
    { path, held },
  );
  await borrower.until(held);
  await borrower.worker.terminate();
  await expect(v.getAsync(0)).rejects.toEqual(refusal('POISONED'));
  expect(v.get(1)).toBe(1);
});

test('close refuses new loans, and waits for those that are running', async () => {
  const v = counting(2);
  const server = await published({ v });
  const peer = await connected(server);
  const loan = await peer.borrow('v', 'write');
  const waiting = peer.borrow('v', 'read').catch((error) => error);
  await expect(server.close({ timeoutMs: 20 })).rejects.toEqual(refusal('TIMEOUT'));
  expect(await waiting).toEqual(refusal('DISCONNECTED'));
  for (const call of [() => peer.borrow('v', 'read'), () => connect(server.path), () => server.add('w', v)])
    await expect(call()).rejects.toEqual(refusal('DISCONNECTED'));
  loan.vector.fill(4);
  await Promise.all([server.close(), loan.release()]);
  expect(contents(v)).toEqual([4, 4]);
});

test("a peer's close releases its loans", async () => {
  const v = UVec.zeros('int32', 1);
  const peer = await connected(await published({ v }));
  (await peer.borrow('v', 'write')).vector.fill(3);
  const waiting = peer.borrow('v', 'write').catch((error) => error);
  await peer.close();
  expect([await waiting, v.get(0)]).toEqual([refusal('DISCONNECTED'), 3]);
});

test.each(['await server.close()', 'process.exit()'])(
  'after %s the process ends, and leaves no socket',
  async (ending) => {
    const path = socketPath();
    const outcome = await runScript(`import { UVec } from 'uvec';
    import { connect, publish } from 'uvec/ipc';
    const server = await publish(${JSON.stringify(path)}, { v: UVec.zeros('int8', 1) });
    await (await (await connect(server.path)).borrow('v', 'read')).release();
    ${ending};`);
    expect([outcome, existsSync(path)]).toEqual([{ status: 0, stdout: '', stderr: '' }, false]);
  },
);
