// The short ways must keep the rules of the long ones. Above all, a thread's second write of a range.
import { synchronize, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { describe, expect, test, vi } from 'vitest';
import { accelerators } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { inWorker, inWorkers, spawn } from '../support/threads.js';
import { contents, counting, ints, owned, seenOn } from '../support/vectors.js';

const written = (v: UVec<'int32'>) => {
  v.write(() => {});
  return v;
};
const seenByWrite = (v: UVec<'int32'>) => v.write((xs) => [...xs], { timeoutMs: 0 });

test.each(['read', 'write'] as const)('it waits for a %s lease, and not for one beside it', (mode) => {
  const v = counting(4);
  const [left, right] = v.splitAt(2).map(written);
  const lease = v.view(1, 2).lease(mode);
  expect(() => seenByWrite(left)).toThrow(refusal('DEADLOCK'));
  expect(seenByWrite(right)).toEqual([2, 3]);
  lease.release();
  expect(seenByWrite(left)).toEqual([0, 1]);
});

test('it excludes a reader that has been there before', () => {
  const v = written(counting(2));
  const reader = v.readonly();
  reader.read(() => {});
  v.write(() => expect(() => reader.read(() => {})).toThrow(refusal('DEADLOCK')));
});

test('threads lose no update', async () => {
  const v = UVec.zeros('int32', 1);
  await inWorkers(
    3,
    ({ UVec, meet }, { handle, start }) => {
      const attached = UVec.attach(handle);
      meet(start, 3);
      for (let round = 0; round < 20_000; round++) attached.write((xs) => xs[0]++);
    },
    { handle: v.share(), start: signal() },
  );
  expect(v.get(0)).toBe(60_000);
});

describe.each(accelerators)('with %s', (device) => {
  test('it makes the other mirror stale, and sees what was written there', () => {
    const v = owned(written(counting(2)));
    expect(seenOn(device, v)).toEqual([0, 1]);
    v.write((xs) => xs.fill(5));
    addOn(device, v, 1);
    expect(seenByWrite(v)).toEqual([6, 6]);
  });

  test('it follows a host mirror that was freed and made again', async () => {
    const v = owned(written(counting(2)));
    await v.prefetch(device);
    v.evict('cpu');
    const squatter = ints([8, 9]);
    v.view(0).write(() => {});
    expect(seenByWrite(v)).toEqual([0, 1]);
    expect(contents(squatter)).toEqual([8, 9]);
  });
});

test.each<[string, (v: UVec<'int32'>) => unknown, number[]]>([
  ['an append', (v) => v.append([7]), [0, 1, 7]],
  ['a shortening', (v) => v.resize(1), [0]],
  ['a move', (v) => v.reserve(4096), [0, 1]],
  ['a swap', (v) => v.swap(ints([8, 9])), [8, 9]],
])('it sees %s', (_, change, expected) => {
  const v = counting(2);
  v.reserve(4);
  change(written(v));
  expect(seenByWrite(v)).toEqual(expected);
});

test('it is refused a range that is cut off, poisoned or disposed, and an async function', () => {
  const v = counting(4);
  const [left, right] = v.splitAt(2).map(written);
  expect(() => left.write(async (xs) => xs.fill(9))).toThrow(refusal('ARGUMENT'));
  v.resize(2);
  expect(() => seenByWrite(right)).toThrow(refusal('RANGE'));
  expect(seenByWrite(left)).toEqual([0, 1]);
  v.lease('write').abort();
  expect(() => seenByWrite(left)).toThrow(refusal('POISONED'));
  v.clearPoison();
  written(left);
  v.dispose();
  written(counting(2)); // in the same slot
  expect(() => seenByWrite(left)).toThrow(refusal('DISPOSED'));
});

test("its thread's end poisons it", async () => {
  const v = counting(2);
  const inside = signal();
  const thread = spawn(
    ({ UVec, raise, signal, waitFor }, { handle, inside }) => {
      const attached = UVec.attach(handle);
      attached.write(() => {});
      attached.write(() => {
        raise(inside);
        waitFor(signal());
      });
    },
    { handle: v.share(), inside },
  );
  await thread.until(inside);
  await thread.worker.terminate();
  expect(() => contents(v)).toThrow(refusal('POISONED'));
});

test('the handle of a disposed vector never names a later one', async () => {
  const v = counting(2);
  const handle = v.share();
  v.dispose();
  counting(2).dispose();
  const later = [ints([5]), ints([6])];
  expect(() => UVec.attach(handle)).toThrow(refusal('DISPOSED'));
  const handles = later.map((each) => each.share());
  expect(await inWorker(({ UVec }, all) => all.map((each) => UVec.attach(each).get(0)), handles)).toEqual([5, 6]);
});

test("a small prefetch does not get ahead of its thread's other work", () => {
  const [near, far] = [counting(4), UVec.zeros('int32', 4, { device: 'emu:0' })];
  synchronize('emu:0');
  configure('emu:0', { copyDelayMs: 1000 });
  near.prefetch('emu:0');
  expect(() => add.launch({ x: far, amount: 1, n: 4 }, { device: 'emu:0', threads: 4, timeoutMs: 500 })).not.toThrow();
});

describe('a range that a thread has written again and again', () => {
  const biased = (v: UVec<'int32'>) => written(written(written(v)));

  test('is lost to a reader of any part of it, who then sees each later write', async () => {
    const v = biased(counting(4));
    const reader = v.view(1, 2);
    for (let value = 0; value < 3; value++) {
      v.write((xs) => xs.fill(value));
      reader.read(() => expect(() => v.write(() => {})).toThrow(refusal('DEADLOCK')));
      expect(reader.read((xs) => xs[0])).toBe(value);
    }
  });

  test('can be read by others while it reads, and then not written until they are done', () => {
    const v = biased(counting(2));
    const lease = v.read(() => v.view(0).lease('read'));
    expect(() => v.write(() => {})).toThrow(refusal('DEADLOCK'));
    lease.release();
    v.read(() => expect(() => v.view(0).write(() => {})).toThrow(refusal('DEADLOCK')));
  });

  test('is not confused with the ranges that it writes next, however many', () => {
    const chunks = counting(20).chunks(1).map(biased);
    const lease = chunks[0].view(0).lease('read');
    for (const chunk of chunks.slice(1))
      chunk.write(() => expect(() => chunks[0].write(() => {})).toThrow(refusal('DEADLOCK')));
    lease.release();
  });

  test('is not poisoned by its end between two writes', async () => {
    const v = counting(1);
    await inWorker(({ UVec }, handle) => {
      const attached = UVec.attach(handle);
      for (let i = 0; i < 5; i++) attached.write((xs) => xs[0]++);
    }, v.share());
    expect(v.get(0)).toBe(5);
  });

  test('is given up to every waiter, though the thread never pauses', async () => {
    const [v, served] = [UVec.zeros('int32', 2), signal()];
    const torn = await inWorkers(
      6,
      ({ UVec, isRaised, raise }, { handle, served, index }) => {
        const attached = UVec.attach(handle);
        let torn = 0;
        // Each goes on until all have had their turns, so one that was starved would keep the others going for ever.
        for (let round = 1; !isRaised(served, 6); round++) {
          if (index % 2 === 0 || round % 3 === 0) attached.write((xs) => xs.fill(xs[0] + 1));
          else torn += attached.read((xs) => xs[1] - xs[0]);
          if (round === 2000) raise(served);
        }
        return torn;
      },
      { handle: v.share(), served },
    );
    expect(torn).toEqual([0, 0, 0, 0, 0, 0]);
  });
});

test('a repeated read sees a write that comes just before it publishes its record', () => {
  const v = counting(1);
  const writer = v.view(0);
  v.read(() => {});
  const publishing = vi.spyOn(Atomics, 'store').mockImplementationOnce((...args) => {
    publishing.mockRestore();
    writer.fill(7, { device: 'emu:0' });
    return Atomics.store(...args);
  });
  expect(v.read((xs) => xs[0])).toBe(7);
});
