// Overwrite loans. Their memory may be stale, so only what the borrower has written may become the vector's contents.
import { copyRanges, copyTensor, record, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { gather, scatter, select } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { refusal } from '../support/expect.js';
import { copyOn } from '../support/kernels.js';
import { connected, published } from '../support/processes.js';
import { inWorker } from '../support/threads.js';
import { contents, ints, range, seenOn } from '../support/vectors.js';

const [STALE, CURRENT, WRITTEN] = [1, 2, 3];

/** Each element, or 'poisoned'. */
function elementsOf(v: UVec<'int32'>) {
  return range(0, v.length).map((index) => {
    try {
      return v.get(index);
    } catch (error) {
      expect(error).toEqual(refusal('POISONED'));
      return 'poisoned';
    }
  });
}

describe.each(allDevices)('on %s', (device) => {
  /** A loan of all but the first element of a vector whose mirror on the device is stale. */
  async function lendStale(length: number) {
    const v = UVec.full('int32', length, STALE, { device });
    const peer = await connected(await published({ v }));
    v.fill(CURRENT, { device: 'emu:1' });
    return { v, peer, loan: await peer.borrow('v', 'overwrite', { device, begin: 1 }) };
  }

  describe.each([
    ["the peer's close", ({ peer }) => peer.close(), 'poisoned'],
    ["the peer's disposal", ({ peer }) => peer[Symbol.asyncDispose](), 'poisoned'],
    ["the loan's disposal", ({ loan }) => loan[Symbol.asyncDispose](), 'poisoned'],
    ['release', ({ loan }) => loan.release(), CURRENT],
  ])('after %s', (_, end, unwritten) => {
    test('a loan that was only read brings no stale contents back', async () => {
      const lent = await lendStale(3);
      lent.loan.vector.read(() => {});
      seenOn('emu:2', lent.loan.vector);
      await end(lent);
      expect(elementsOf(lent.v)).toEqual([CURRENT, unwritten, unwritten]);
      lent.v.clearPoison();
      expect(contents(lent.v)).toEqual([CURRENT, CURRENT, CURRENT]);
    });

    test('whatever has written a part, that part is kept', async () => {
      const writers = [
        (part) => part.set(0, WRITTEN),
        (part) => part.fill(WRITTEN),
        (part) => part.fill(WRITTEN, { device: 'emu:2' }),
        (part) => part.write((xs) => void xs.fill(WRITTEN)),
        (part) => part.overwriteAsync((xs) => void xs.fill(WRITTEN)),
        (part) => part.copyFrom(Int32Array.of(WRITTEN)),
        (part) => copyOn(device, ints([WRITTEN]), part),
        (part) => record(device, () => part.fill(WRITTEN)).run(),
        (part) =>
          inWorker(({ UVec }, [handle, value]) => void UVec.attach(handle).fill(value), [part.share(), WRITTEN]),
      ];
      const lent = await lendStale(1 + 2 * writers.length);
      for (const [index, write] of writers.entries()) await write(lent.loan.vector.view(2 * index, 2 * index + 1));
      await end(lent);
      expect(elementsOf(lent.v)).toEqual([CURRENT, ...writers.flatMap(() => [WRITTEN, unwritten])]);
    });

    test('a loan that was written whole by the short way is kept', async () => {
      const lent = await lendStale(3);
      lent.loan.vector.read(() => {});
      lent.loan.vector.write((xs) => void xs.fill(WRITTEN));
      await end(lent);
      expect(contents(lent.v)).toEqual([CURRENT, WRITTEN, WRITTEN]);
    });
  });

  describe.each<[string, (part: UVec<'int32'>) => unknown]>([
    ['scatter', (part) => scatter(part, ints([0]), ints([WRITTEN]))],
    ['select', (part) => select(ints([WRITTEN]), ints([1]), { out: part })],
    ['a copy with gaps', (part) => copyTensor(ints([WRITTEN, 0]).tensor([2]), part.tensor([2], { strides: [2] }))],
    [
      'an each kernel',
      (y) => fromText({ y: { overwrite: 'int32' } }, `y[i] = ${WRITTEN};`).launch({ y }, { threads: 1 }),
    ],
  ])('a target that %s sets in part', (_, write) => {
    test('is poisoned by close, and handed over by release', async () => {
      const [closed, released] = [await lendStale(4), await lendStale(4)];
      for (const { loan } of [closed, released]) write(loan.vector);
      await Promise.all([closed.peer.close(), released.loan.release()]);
      expect([elementsOf(closed.v), released.v.get(1)]).toEqual([[CURRENT, ...Array(3).fill('poisoned')], WRITTEN]);
    });
  });

  test.each<[string, (target: UVec<'int32'>) => unknown]>([
    ['gather', (out) => gather(ints([WRITTEN]), ints([0, 9]), { out })],
    ['scatter', (target) => scatter(target, ints([9]), ints([WRITTEN]))],
    ['select', (out) => select(ints([1, 2, 3]), ints([1, 1, 1]), { out })],
    [
      'copyRanges',
      (target) => copyRanges({ source: ints([WRITTEN]), target, sourceBegins: [0], targetBegins: [9], lengths: [1] }),
    ],
  ])('a refused %s does not count as a write', async (_, write) => {
    const { v, loan } = await lendStale(3);
    expect(() => write(loan.vector)).toThrow(/ERR_UVEC_(RANGE|LENGTH)/);
    await loan.release();
    expect(contents(v)).toEqual([CURRENT, CURRENT, CURRENT]);
  });

  test('more scattered writes than one request holds are kept, even if the release is given up', async () => {
    const { v, loan } = await lendStale(2001);
    for (let index = 0; index < 2000; index += 2) loan.vector.set(index, WRITTEN);
    await loan.vector.prefetch(device);
    const controller = new AbortController();
    const released = loan
      .release({ signal: controller.signal })
      .catch((error) => expect(error.name).toBe('AbortError'));
    while (!loan.released) await new Promise(setImmediate);
    controller.abort();
    await released;
    expect([...(await v.toTypedArrayAsync())]).toEqual(range(0, 2001).map((index) => (index % 2 ? WRITTEN : CURRENT)));
  });

  test('a loan in a new mirror shows nothing of other vectors', async () => {
    const v = UVec.full('int32', 64, CURRENT, { device: 'emu:1' });
    const peer = await connected(await published({ v }));
    for (const other of range(0, 32).map(() => UVec.full('int32', 64, 666, { device }))) other.dispose();
    const loan = await peer.borrow('v', 'overwrite', { device });
    expect(contents(loan.vector)).toEqual(Array(64).fill(0));
  });
});

test('a refused each kernel leaves a poisoned vector the same on every device', async () => {
  const y = ints([CURRENT, CURRENT]);
  const peer = await connected(await published({ y }));
  await y.prefetch('emu:0');
  await peer.borrow('y', 'overwrite');
  await peer.close();
  const setFirst = fromText({ y: { overwrite: 'int32' } }, `y[i] = ${WRITTEN};`);
  failNext('emu:0', 'launch');
  expect(() => setFirst.launch({ y }, { threads: 1, device: 'emu:0' })).toThrow(refusal('DRIVER'));
  y.clearPoison();
  expect([seenOn('emu:0', y), contents(y)]).toEqual(Array(2).fill([CURRENT, CURRENT]));
});

test("closing an overwrite loan of a tensor with gaps poisons none of the vector's other elements", async () => {
  const v = UVec.full('int32', 3, CURRENT);
  const peer = await connected(await published({ ends: v.tensor([2], { strides: [2] }) }));
  const { vector } = await peer.borrow('ends', 'overwrite');
  for (const index of [0, 2]) vector.set(index, WRITTEN);
  await peer.close();
  expect(contents(v)).toEqual([WRITTEN, CURRENT, WRITTEN]);
});
