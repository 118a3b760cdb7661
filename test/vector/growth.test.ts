import { memoryStats, UVec } from 'uvec';
import { configure, failNext } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { raise, signal } from '../support/signals.js';
import { slowCopy, slowFill } from '../support/slow.js';
import { holdInWorker, inWorker, inWorkers, spawn } from '../support/threads.js';
import { contents, counting, ints, NO_TRANSFERS, owned, range, seenOn } from '../support/vectors.js';

type Ints = UVec<'int32'>;

const roomy = (device: (typeof allDevices)[number]) => UVec.from(Int32Array.of(0, 1, 2, 3), { device, capacity: 16 });

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('resize keeps the elements, zeroes the rest, and stays where it is', async () => {
      const v = counting(4, device);
      await call(v, 'resize', 5);
      expect(v).toMatchObject({ length: 5, capacity: 6 });
      await call(v, 'resize', 20);
      expect(contents(v)).toEqual([0, 1, 2, 3, ...Array(16).fill(0)]);
      await call(v, 'resize', 2);
      expect(v).toMatchObject({ length: 2, byteLength: 8, capacity: 20 });
      expect([v.validOn(), v.transfers()]).toEqual([[device], NO_TRANSFERS]);
    });

    test.each([2, 4, 9])('resize to %i without preserving gives zeros', async (length) => {
      const v = counting(4, device);
      await call(v, 'resize', length, { preserve: false });
      expect([v.validOn(), contents(v)]).toEqual([[device], Array(length).fill(0)]);
    });

    test.each([6, 40])('resize to %i without zeroing keeps the elements, and all can be read', async (length) => {
      const v = roomy(device);
      await call(v, 'resize', length, { zero: false });
      expect(v.validOn()).toEqual([device]);
      expect(v.read((xs) => [xs.length, ...xs.subarray(0, 4)])).toEqual([length, 0, 1, 2, 3]);
    });

    test('reserve, clear and shrinkToFit change the capacity or the length, not both', async () => {
      const v = counting(4, device);
      await call(v, 'reserve', 100);
      await call(v, 'reserve', 1);
      expect([v.capacity, contents(v)]).toEqual([100, range(0, 4)]);
      await call(v, 'shrinkToFit');
      expect([v.capacity, contents(v)]).toEqual([4, range(0, 4)]);
      await call(v, 'clear');
      expect(v).toMatchObject({ length: 0, capacity: 4 });
      await call(v, 'shrinkToFit');
      expect(v.capacity).toBe(0);
      await call(v, 'append', [7]);
      expect([v.validOn(), contents(v)]).toEqual([[device], [7]]);
    });

    test('append takes arrays, vectors and itself, and gives the start index', async () => {
      const v = counting(0, device);
      const starts: number[] = [];
      for (const source of [Int32Array.of(1), [2], new Set([3]), [], ints([4], 'emu:1').readonly(), v]) {
        starts.push(await call(v, 'append', source));
      }
      starts.push(await call(v, 'append', v.view(1, 3)));
      expect(starts).toEqual([0, 1, 2, 3, 3, 4, 8]);
      expect([v.validOn(), contents(v)]).toEqual([[device], [1, 2, 3, 4, 1, 2, 3, 4, 2, 3]]);
    });

    test('a refused change leaves the vector as it was', async () => {
      const v = counting(2, device);
      for (const source of [new Float32Array(1), UVec.zeros('uint32', 1), [1, 1.5]]) {
        await expect(call(v, 'append', source)).rejects.toEqual(refusal('DTYPE'));
      }
      await expect(call(v, 'swap', UVec.zeros('uint32', 2))).rejects.toEqual(refusal('DTYPE'));
      await expect(call(v, 'swap', counting(2).view(0, 1))).rejects.toEqual(refusal('ARGUMENT'));
      await expect(call(v, 'swap', counting(2).readonly())).rejects.toEqual(refusal('READONLY'));
      await expect(call(v, 'resize', -1)).rejects.toEqual(refusal('RANGE'));
      await expect(call(v, 'reserve', 2 ** 50)).rejects.toEqual(refusal('LIMIT'));
      expect([v.capacity, contents(v)]).toEqual([2, [0, 1]]);
    });

    test('views keep their range, and whole objects follow the length', async () => {
      const v = counting(4, device);
      const [tail, attached, reader] = [v.view(2), UVec.attach(v.share()), v.readonly()];
      for (const each of [tail, attached, reader]) each.read(() => {});
      await call(attached, 'append', range(4, 1000));
      v.set(2, 9);
      expect([v.length, reader.length, reader.read((xs) => xs[999])]).toEqual([1000, 1000, 999]);
      expect(tail.read((xs) => [...xs])).toEqual([9, 3]);
      await call(v, 'resize', 3);
      await expect(call(tail, 'read', () => {})).rejects.toEqual(refusal('RANGE'));
      expect(reader.read((xs) => [...xs])).toEqual([0, 1, 9]);
      await call(v, 'resize', 4);
      expect(tail.read((xs) => [...xs])).toEqual([9, 0]);
    });

    test('swap moves no data, and views and handles follow the vector', async () => {
      const [a, b] = [ints([1, 2, 3], device), ints([7, 8], 'emu:1')];
      const [head, handle] = [a.view(0, 1), a.share()];
      const address = (v: Ints) => {
        const lease = v.lease('read', { device });
        lease.release();
        return lease.ptr.address;
      };
      const before = address(a);
      await call(a, 'swap', b);
      await call(a, 'swap', a);
      expect([a.validOn(), b.validOn(), address(b)]).toEqual([['emu:1'], [device], before]);
      expect([head, UVec.attach(handle), b].map(contents)).toEqual([[7], [7, 8], [1, 2, 3]]);
      a.dispose();
      expect(contents(b)).toEqual([1, 2, 3]);
    });
  });

  test('a thread that has read the vector sees it after it has moved', async () => {
    const v = counting(4, device);
    const [ready, moved] = [signal(), signal()];
    const thread = spawn(
      ({ UVec, raise, waitFor }, { handles, ready, moved }) => {
        const objects = handles.map((handle) => UVec.attach(handle));
        const look = () => objects.map((each) => each.read((xs) => [...xs].join(' ')));
        return [1, 2].flatMap((round) => {
          look();
          raise(ready);
          waitFor(moved, round);
          return look();
        });
      },
      { handles: [v.share(), v.view(1, 3).share()], ready, moved },
    );
    for (const [index, move] of [() => v.append([4, 5]), () => v.swap(ints([7, 8, 9], device))].entries()) {
      await thread.until(ready, index + 1);
      move();
      raise(moved);
    }
    expect(await thread.result).toEqual(['0 1 2 3 4 5', '1 2', '7 8 9', '8 9']);
  });

  test("only an append within the capacity goes ahead of another thread's lease", async () => {
    const v = roomy(device);
    const holder = await holdInWorker(v, 'read', device);
    const once = { timeoutMs: 0 };
    for (const [, call] of forms) {
      await call(v, 'append', [v.length], { timeoutMs: 10_000 });
      await expect(call(v, 'append', range(0, 20), once)).rejects.toEqual(refusal('TIMEOUT'));
      await expect(call(v, 'resize', 1, once)).rejects.toEqual(refusal('TIMEOUT'));
      await expect(call(v, 'reserve', 99, once)).rejects.toEqual(refusal('TIMEOUT'));
      await expect(call(counting(1), 'swap', v, once)).rejects.toEqual(refusal('TIMEOUT'));
    }
    const growing = v.appendAsync(range(6, 30));
    expect(v).toMatchObject({ length: 6, capacity: 16 });
    await holder.release();
    expect([await growing, contents(v)]).toEqual([6, range(0, 30)]);
  });

  test("under this thread's own lease, append has the capacity and no more", () => {
    const v = roomy(device);
    v.read((xs) => {
      v.append([4]);
      expect(() => v.append(range(0, 20))).toThrow(refusal('DEADLOCK'));
      expect(() => v.clear()).toThrow(refusal('DEADLOCK'));
      expect([...xs]).toEqual(range(0, 4));
    });
    expect(contents(v)).toEqual(range(0, 5));
  });

  test('async appends that are made at once each get their own place', async () => {
    const v = counting(0, device);
    const starts = await Promise.all(range(0, 40).map((i) => v.appendAsync([i, i])));
    const all = contents(v);
    expect(all).toHaveLength(80);
    expect(starts.map((start) => all.slice(start, start + 2))).toEqual(range(0, 40).map((i) => [i, i]));
  });

  test('8 threads append rows while others read: each is there once, whole', async () => {
    const v = owned(counting(0, device));
    const shape = { appenders: 8, rows: 40, width: 5 };
    const results = await inWorkers(
      shape.appenders + 2,
      async ({ UVec, meet, raise, isRaised }, { handle, index, start, done, appenders, rows, width }) => {
        const v = UVec.attach(handle);
        const whole = (xs: Readonly<Int32Array>) =>
          xs.length % width === 0 && xs.every((x, i) => x > 0 && x === xs[i - (i % width)]);
        const starts: number[] = [];
        meet(start, appenders + 2);
        if (index >= appenders) {
          while (!isRaised(done, appenders)) {
            if (!(index % 2 ? v.read(whole) : whole(await v.toTypedArrayAsync()))) throw new Error('a torn row');
          }
          return starts;
        }
        for (let row = 0; row < rows; row++) {
          const values = new Int32Array(width).fill(1 + index * rows + row);
          starts.push(index % 2 ? v.append(values) : await v.appendAsync(values));
        }
        raise(done);
        return starts;
      },
      { handle: v.share(), start: signal(), done: signal(), ...shape },
    );
    const all = contents(v);
    const count = shape.appenders * shape.rows;
    expect(all).toHaveLength(count * shape.width);
    expect(results.flat().map((start) => all.slice(start, start + shape.width))).toEqual(
      range(1, count + 1).map((id) => Array(shape.width).fill(id)),
    );
  });

  test('two threads that swap a pair in opposite orders never deadlock', async () => {
    const [a, b] = [ints([1], device), ints([2, 2], device)];
    await inWorkers(
      2,
      ({ UVec, meet }, { handles, index, start }) => {
        const [first, second] = [UVec.attach(handles[index]), UVec.attach(handles[1 - index])];
        meet(start, 2);
        for (let i = 0; i < 500 + index; i++) first.swap(second);
      },
      { handles: [a.share(), b.share()], start: signal() },
    );
    expect([contents(a), contents(b)]).toEqual([[2, 2], [1]]);
  });

  test('what a thread has grown outlives it', async () => {
    const v = counting(2, device);
    await inWorker(({ UVec }, handle) => UVec.attach(handle).resize(100_000), v.share());
    expect([v.length, v.get(1), v.get(99_999)]).toEqual([100_000, 1, 0]);
  });
});

describe.each(forms)('%s', (_, call) => {
  test.each<[string, () => unknown[]]>([
    ['resize', () => [1]],
    ['reserve', () => [9]],
    ['append', () => [[1]]],
    ['clear', () => []],
    ['shrinkToFit', () => []],
    ['swap', () => [counting(1)]],
  ])('%s needs a whole, writable, living vector', async (method, args) => {
    const v = counting(2);
    await expect(call(v.view(0), method, ...args())).rejects.toEqual(refusal('ARGUMENT'));
    await expect(call(v.readonly(), method, ...args())).rejects.toEqual(refusal('READONLY'));
    const attached = UVec.attach(v.share());
    v.dispose();
    await expect(call(attached, method, ...args())).rejects.toEqual(refusal('DISPOSED'));
  });

  test('poison moves with its range', async () => {
    const v = counting(4);
    v.view(1, 2).lease('write').abort();
    await call(v, 'resize', 100);
    expect(() => v.get(1)).toThrow(refusal('POISONED'));
    expect(v.get(3)).toBe(3);
  });

  test.each([3, 100])('poison that is cut off does not come back at length %i', async (length) => {
    const v = counting(4);
    v.view(2).lease('write').abort();
    await call(v, 'resize', 2);
    await call(v, 'resize', length);
    expect(contents(v)).toEqual([0, 1, ...Array(length - 2).fill(0)]);
  });

  test.each([
    ['resize', 1 << 26],
    ['reserve', 1 << 26],
  ])('%s that runs out of memory leaves the length and contents', async (method, length) => {
    const v = owned(counting(4, 'emu:2'));
    configure('emu:2', { memoryBytes: 1 << 26 });
    await expect(call(v, method, length)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
    expect([v.capacity, contents(v)]).toEqual([4, range(0, 4)]);
    expect(memoryStats('emu:2')).toMatchObject({ usedBytes: 16, mirrors: 1 });
  });

  test.each([4, 16])('an append whose copy fails adds nothing, at capacity %i', async (capacity) => {
    const v = owned(UVec.from(Int32Array.of(0, 1, 2, 3), { device: 'emu:2', capacity }));
    failNext('emu:2', 'copy');
    await expect(call(v, 'append', [9])).rejects.toEqual(refusal('DRIVER'));
    expect(memoryStats('emu:2').mirrors).toBe(1);
    expect([await call(v, 'append', [4]), contents(v)]).toEqual([4, range(0, 5)]);
  });

  describe.each(accelerators)('on %s', (device) => {
    test('growth comes after a queued write', async () => {
      const v = counting(4, device);
      slowFill(device, v, 7);
      await call(v, 'resize', 7);
      expect(contents(v)).toEqual([7, 7, 7, 7, 0, 0, 0]);
    });

    test.each([4, 100])('a queued read sees the elements that were there before a resize to %i', async (length) => {
      const [v, seen] = [counting(4, device), ints([9, 9, 9, 9], device)];
      slowCopy(device, v, seen);
      await call(v, 'clear');
      await call(v, 'resize', length);
      UVec.full('int32', 4, 5, { device });
      expect(contents(seen)).toEqual(range(0, 4));
    });

    test('queued work follows the memory through a swap', async () => {
      const [a, b] = [counting(2, device), counting(3)];
      slowFill(device, a, 7);
      await call(a, 'swap', b);
      expect(b.read((xs) => [...xs])).toEqual([7, 7]);
    });

    test('growth keeps parts that are valid in different places', async () => {
      const v = counting(6);
      v.view(1, 3).fill(7, { device });
      v.view(4, 5).fill(8, { device: 'emu:1' });
      await call(v, 'resize', 10);
      expect(v.transfers()).toEqual(NO_TRANSFERS);
      for (const each of allDevices) expect(seenOn(each, v)).toEqual([0, 7, 7, 3, 8, 5, 0, 0, 0, 0]);
    });
  });
});
