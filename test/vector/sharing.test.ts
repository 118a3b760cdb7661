import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { signal } from '../support/signals.js';
import { inWorker, inWorkers, startPool } from '../support/threads.js';
import { contents, counting, NO_TRANSFERS, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('a handle survives postMessage, and attaching moves nothing', () => {
    const v = counting(3, device);
    const { port1, port2 } = new MessageChannel();
    port1.postMessage(v.share());
    const attached = UVec.attach(receiveMessageOnPort(port2)?.message, 'int32');
    port1.close();
    expect(attached).toMatchObject({ dtype: 'int32', length: 3, isOwner: false, disposed: false });
    expect(attached.validOn()).toEqual([device]);
    expect(v.transfers()).toEqual(NO_TRANSFERS);
    attached.set(0, 9);
    expect(contents(v)).toEqual([9, 1, 2]);
  });

  test('the handle of a view keeps its range and type in a worker', async () => {
    const v = counting(6, device);
    const seen = await inWorker(({ UVec }, handle) => {
      const part = UVec.attach(handle);
      part.write((xs) => xs.reverse());
      return { dtype: part.dtype, begin: part.begin, length: part.length };
    }, v.reinterpret('uint32').view(2, 5).share());
    expect(seen).toEqual({ dtype: 'uint32', begin: 2, length: 3 });
    expect(contents(v)).toEqual([0, 1, 4, 3, 2, 5]);
  });

  test('piscina workers launch on their own chunks, then all read the whole', async () => {
    const run = startPool(2);
    const v = counting(100, device);
    await Promise.all(
      v.chunks(15).map((chunk) =>
        run(({ UVec, addOn }, { handle, device }) => addOn(device, UVec.attach(handle), 1000), {
          handle: chunk.share(),
          device,
        }),
      ),
    );
    const handle = v.readonly().share();
    const seen = await Promise.all(
      range(0, 4).map(() => run(({ UVec }, handle) => UVec.attach(handle).read((xs) => [...xs]), handle)),
    );
    expect(seen).toEqual(Array(4).fill(range(1000, 1100)));
    expect(v.transfers().toHost.bytes).toBe(device === 'cpu' ? 0 : 400);
  });

  test('a vector outlives the worker that made it', async () => {
    const handle = await inWorker(({ UVec }, device) => UVec.full('int32', 3, 7, { device }).share(), device);
    expect(UVec.attach(handle).read((xs) => [...xs])).toEqual([7, 7, 7]);
  });

  test('a worker transfers a vector to its parent', async () => {
    const handle = await inWorker(({ UVec }, device) => UVec.full('int32', 2, 7, { device }).transfer(), device);
    const v = UVec.attach(handle);
    expect(v.isOwner).toBe(true);
    expect(contents(v)).toEqual([7, 7]);
  });
});

test('after a transfer, only the new owner frees the vector', () => {
  const v = counting(2);
  const handle = v.transfer();
  const [first, second] = [UVec.attach(structuredClone(handle)), UVec.attach(structuredClone(handle))];
  expect([v.isOwner, first.isOwner, second.isOwner]).toEqual([false, true, false]);
  v.dispose();
  expect(contents(second)).toEqual([0, 1]);
  first.dispose();
  expect(() => second.get(0)).toThrow(refusal('DISPOSED'));
});

test('of the threads that race to attach a transfer, one becomes the owner', async () => {
  const owners = await inWorkers(
    4,
    ({ UVec, meet }, { handle, start }) => {
      meet(start, 4);
      return UVec.attach(handle).isOwner;
    },
    { handle: counting(1).transfer(), start: signal() },
  );
  expect(owners.filter(Boolean)).toHaveLength(1);
});

test('attach checks the element type', () => {
  expect(() => UVec.attach(counting(1).share() as never, 'float32')).toThrow(refusal('DTYPE'));
});

test.each([
  ['undefined', () => undefined],
  ['null', () => null],
  ['a number', () => 7],
  ['an empty object', () => ({})],
  ['a SharedArrayBuffer', () => new SharedArrayBuffer(64)],
  [
    'a handle that went through JSON',
    () => JSON.parse(JSON.stringify(counting(1).share(), (_, x) => (typeof x === 'bigint' ? Number(x) : x))),
  ],
])('attach refuses %s', (_, notHandle) => {
  expect(() => UVec.attach(notHandle())).toThrow(refusal('ARGUMENT'));
});
