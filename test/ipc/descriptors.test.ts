// Publishers and borrowers give back the file descriptors that they no longer need.
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { allDevices } from '../support/devices.js';
import { connected, descriptorsOf, published, socketPath, startBorrower, startProcess } from '../support/processes.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

const COUNT = 40;

describe.each(allDevices)('on %s', (device) => {
  test('a borrower keeps none for its loans, whether they are running, released or given up', async () => {
    const vectors = range(0, COUNT).map((index) => owned(ints([index], device)));
    const borrower = await startBorrower(await published({ ...vectors, first: owned(ints([0], device)) }));
    await borrower.run(async (_, device, { peer }) => {
      (await peer.borrow('first', 'read', { device })).vector.get(0);
    }, device);
    const before = descriptorsOf(borrower.pid).length;
    const seen = await borrower.run(
      async (_, { device, count }, { peer }) => {
        const seen = [];
        for (let name = 0; name < count; name += 2) {
          await peer.borrow(`${name + 1}`, 'read', { device, dtype: 'int8' }).catch(({ code }) => seen.push(code));
          await (await peer.borrow(`${name}`, 'read', { device })).release();
          seen.push((await peer.borrow(`${name}`, 'write', { device })).vector.get(0));
        }
        return seen;
      },
      { device, count: COUNT },
    );
    expect(seen).toEqual(range(0, COUNT / 2).flatMap((half) => ['ERR_UVEC_DTYPE', 2 * half]));
    expect(descriptorsOf(borrower.pid).length - before).toBeLessThan(COUNT / 4);
  });

  test('a vector that is no longer published holds none, and can be published again', async () => {
    const vectors = range(0, COUNT).map((index) => owned(ints([index], device)));
    const server = await published({ first: owned(ints([0], device)) });
    const peer = await connected(server);
    const before = descriptorsOf(process.pid).length;
    for (const added of [100, 200]) {
      for (const [index, v] of vectors.entries()) {
        await server.add('v', v);
        const loan = await peer.borrow('v', 'write', { device });
        loan.vector.fill(index + added);
        await loan.release();
      }
      await server.remove('v');
      expect(descriptorsOf(process.pid).length - before).toBeLessThan(COUNT / 4);
      expect(vectors.flatMap(contents)).toEqual(range(added, added + COUNT));
    }
  });
});

test.each(['cpu', 'emu:0'])('a publish on %s that runs out gives all of them back', async (device) => {
  const publisher = startProcess({}, 128);
  await publisher.run(({ UVec }, device, state) => {
    state.vectors = Array.from({ length: 200 }, (_, index) => UVec.full('int32', 2, index, { device }));
  }, device);
  const before = descriptorsOf(publisher.pid).length;
  await expect(
    publisher.run(({ ipc }, path, { vectors }) => ipc.publish(path, { ...vectors }), socketPath()),
  ).rejects.toThrow(/ERR_UVEC_LIMIT.*ulimit -n/);
  expect(descriptorsOf(publisher.pid).length - before).toBeLessThan(5);
  const chunked = await publisher.run((_kit, _args, { vectors }) => vectors.map((v) => v.intoChunks(1)[1].get(0)));
  expect(chunked).toEqual(range(0, 200));
});

test('however few are left, publish either works or names the limit', async () => {
  const outcomes = await startProcess({}, 128).run(async ({ ipc, UVec, load }, path) => {
    const { closeSync, openSync } = load('node:fs');
    const takeAll = () => {
      const taken = [];
      try {
        for (;;) taken.push(openSync('/dev/null'));
      } catch {
        return taken;
      }
    };
    const v = UVec.zeros('int32', 1);
    await (await ipc.publish(path, { v })).close();
    const outcomes = [];
    const taken = takeAll();
    for (let free = 0; outcomes.at(-1) !== 'published'; free++) {
      for (const each of taken.splice(0, free)) closeSync(each);
      const outcome = await ipc.publish(path, { v }).then(
        (server) => server.close().then(() => 'published'),
        ({ code, message }) => (code === 'ERR_UVEC_LIMIT' ? code : message),
      );
      outcomes.push(outcome);
      taken.push(...takeAll());
    }
    return outcomes;
  }, socketPath());
  expect(outcomes).toEqual([...outcomes.slice(1).map(() => 'ERR_UVEC_LIMIT'), 'published']);
});

describe('a peer that is dropped', () => {
  test('is closed long before the server has no connection left', { timeout: 120_000 }, async () => {
    const { path } = await published({ v: counting(1) });
    const borrower = startProcess();
    await borrower.run(async ({ ipc }, path) => {
      for (let count = 0; count < 1100; count++) await (await (await ipc.connect(path)).borrow('v', 'read')).release();
    }, path);
    expect(descriptorsOf(borrower.pid).length).toBeLessThan(512);
  });

  test('stays open while it has a request or a loan', async () => {
    const outcome = await inChild(async ({ ipc, UVec }, path) => {
      const collect = async () => {
        for (let round = 0; round < 5; round++) await new Promise((resolve) => setImmediate(resolve, globalThis.gc()));
      };
      const v = UVec.zeros('int32', 1);
      const server = await ipc.publish(path, { v });
      const lease = v.lease('write');
      const borrowed = ipc.connect(path).then(async (peer) => (await peer.borrow('v', 'write')).vector);
      await (await ipc.connect(path)).list();
      await collect();
      lease.release();
      const vector = await borrowed;
      await collect();
      await (await ipc.connect(path)).list();
      vector.fill(7);
      console.log(JSON.stringify({ result: server.loans().length }));
      process.exit(); // the loan would keep the process alive
    }, socketPath());
    expect(outcome).toBe(1);
  });
});
