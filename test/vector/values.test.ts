// Cloning, comparing, hashing, iterating and printing.
import { inspect } from 'node:util';
import { array, type Device, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { LONG_MS, slowFill } from '../support/slow.js';
import { holdInWorker } from '../support/threads.js';
import { contents, counting, ints, NO_TRANSFERS, range, seenOn } from '../support/vectors.js';

const noise = (length: number) => new Uint8Array(length).map((_, i) => Math.imul(i + 1, 2654435761) >>> 24);

/** A view of `bytes` that begins `offset` bytes into its vector, between other bytes. */
function shifted(bytes: Uint8Array, offset: number, device: Device): UVec<'uint8'> {
  const all = new Uint8Array(offset + bytes.length + 9).fill(offset + 1);
  all.set(bytes, offset);
  return UVec.from(all, { device }).view(offset, offset + bytes.length);
}

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('a clone of a read-only view is an independent, writable owner', async () => {
      const v = counting(6, device);
      const twin = await call(v.view(2, 5).readonly(), 'clone');
      expect(twin).toMatchObject({ isOwner: true, begin: 0, length: 3 });
      expect([twin.validOn(), twin.transfers(), v.transfers()]).toEqual([[device], NO_TRANSFERS, NO_TRANSFERS]);
      twin.set(0, 9);
      expect(contents(v)).toEqual(range(0, 6));
      v.dispose();
      expect(contents(twin)).toEqual([9, 3, 4]);
    });

    test('vectors in one place are compared and hashed there', async () => {
      const [a, b] = [counting(1000, device), counting(1000, device)];
      expect([await call(a, 'equals', b), await call(a, 'equals', a)]).toEqual([true, true]);
      expect(await call(a, 'hash')).toBe(counting(1000).hash());
      b.set(999, 0);
      expect(await call(a, 'equals', b)).toBe(false);
      for (const v of [a, b]) expect([v.validOn(), v.transfers()]).toEqual([[device], NO_TRANSFERS]);
    });

    test('vectors in different places are compared', async () => {
      for (const other of [...allDevices, 'emu:1'] as const) {
        expect(await call(ints([1, 2], device), 'equals', ints([1, 2], other))).toBe(true);
        expect(await call(ints([1, 2], device), 'equals', ints([2, 1], other))).toBe(false);
      }
    });

    test('equality is by type and by bits', async () => {
      const one = (value: number) => UVec.scalar('float32', value, { device });
      expect(await call(one(Number.NaN), 'equals', one(Number.NaN))).toBe(true);
      expect(await call(one(0), 'equals', one(-0))).toBe(false);
      expect(await call(one(0), 'equals', ints([0], device))).toBe(false);
      await expect(call(one(0), 'equals', new Float32Array(1))).rejects.toEqual(refusal('ARGUMENT'));
    });

    test('a poisoned range is not cloned, compared or hashed', async () => {
      const v = counting(4, device);
      v.view(1, 2).lease('write', { device }).abort();
      await expect(call(v, 'clone')).rejects.toEqual(refusal('POISONED'));
      await expect(call(v, 'hash')).rejects.toEqual(refusal('POISONED'));
      await expect(call(counting(4), 'equals', v)).rejects.toEqual(refusal('POISONED'));
    });
  });

  test.each([1, 7, 8, 9, 17, 70_001])('%i bytes are equal and hash alike at every alignment', (length) => {
    const bytes = noise(length);
    const [reference, hash] = [shifted(bytes, 0, device), UVec.from(bytes).hash()];
    for (const offset of range(0, 9)) {
      const v = shifted(bytes, offset, device);
      expect([v.equals(reference), reference.equals(v), v.hash()]).toEqual([true, true, hash]);
      for (const index of [0, length >> 1, length - 1]) {
        v.set(index, bytes[index] ^ 0x80);
        expect([v.equals(reference), v.hash() === hash]).toEqual([false, false]);
        v.set(index, bytes[index]);
      }
    }
  });

  test('the hash tells apart orders, and runs of zeros', () => {
    const lists = [[], [0], [0, 0], [0, 0, 0], [1, 2], [2, 1], [1, 0, 2, 0], [2, 0, 1, 0], [0, 0, 1, 0], [1, 0, 0, 0]];
    expect(new Set(lists.map((list) => ints(list, device).hash())).size).toBe(lists.length);
  });

  test.each([
    ['4', struct({ a: 'uint8', b: 'uint16' }), [1]],
    ['6', struct({ a: 'uint8', b: 'uint16', c: 'uint8' }), [1, 5]],
    ['12', array(struct({ a: 'uint16', b: 'uint8' }), 3), [3, 7, 11]],
    ['16', struct({ a: 'uint8', b: 'float64' }), range(1, 8)],
  ])('padding in elements of %s bytes does not count, and every other byte does', (_, type, padding) => {
    const bytes = noise(12 * type.size);
    const records = (each: Uint8Array, on: Device) => UVec.from(each, { device: on }).reinterpret(type).view(1);
    const dirty = bytes.map((byte, i) => (padding.includes(i % type.size) ? ~byte : byte));
    const [clean, hash] = [records(bytes, device), records(bytes, 'cpu').hash()];
    expect([records(dirty, device).equals(clean), records(dirty, device).hash()]).toEqual([true, hash]);
    for (const at of range(0, type.size)) {
      const index = 11 * type.size + at;
      const changed = records(bytes.with(index, ~bytes[index]), device);
      expect([changed.equals(clean), changed.hash() === hash]).toEqual([padding.includes(at), padding.includes(at)]);
    }
  });

  test('iteration gives every element and changes nothing', () => {
    const v = counting(5000, device);
    expect([...v]).toEqual(range(0, 5000));
    expect([...v.view(3, 6).readonly()]).toEqual([3, 4, 5]);
    expect([...UVec.full('float16', 2, 1.5, { device }), ...UVec.scalar('int64', 7, { device })]).toEqual([
      1.5,
      1.5,
      7n,
    ]);
    expect([v.validOn(), v.transfers()]).toEqual([[device], NO_TRANSFERS]);
  });

  test.each<[string, (v: UVec<'int32'>) => unknown, number[]]>([
    ['a write', (v) => v.set(21, -1), [-1, ...range(22, 40)]],
    ['an append', (v) => v.append([40]), range(21, 41)],
    ['a shortening', (v) => v.resize(23), [21, 22]],
    ['a swap', (v) => v.swap(ints(range(100, 123))), [121, 122]],
  ])('iteration holds no lease, and sees %s made on the way', (_, change, rest) => {
    const v = counting(40, device);
    const seen: number[] = [];
    for (const x of v) if (seen.push(x) === 21) change(v);
    expect(seen).toEqual([...range(0, 21), ...rest]);
  });

  test('iteration stops with an error at poison, or when the owner disposes', () => {
    const v = counting(40, device);
    v.view(30, 31).lease('write', { device }).abort();
    const seen: number[] = [];
    expect(() => {
      for (const x of v) seen.push(x);
    }).toThrow(refusal('POISONED'));
    expect(seen).toEqual(range(0, 30));
    const iterator = v.view(0, 30)[Symbol.iterator]();
    for (const _ of range(0, 10)) iterator.next();
    v.dispose();
    expect(() => iterator.next()).toThrow(refusal('DISPOSED'));
  });

  test('printing shows the type, length, place and first elements, and changes nothing', async () => {
    const v = counting(100, device);
    const printed = (each: unknown) => expect.poll(() => inspect(each), { timeout: 10_000 });
    await printed(v).toBe(`UVec<int32>(100) on ${device} [0, 1, 2, 3, 4, 5, 6, 7, … 92 more]`);
    await printed(UVec.scalar(struct({ id: 'uint64' }), { id: 3 }, { device })).toContain('[{ id: 3n }]');
    await printed(counting(0, device)).toMatch(/^UVec<int32>\(0\).*\[\]$/);
    expect([v.validOn(), v.transfers()]).toEqual([[device], NO_TRANSFERS]);
  });

  test('printing neither waits for a writer nor throws', async () => {
    const v = counting(4, device);
    const tail = v.view(2);
    const holder = await holdInWorker(v, 'write', device);
    expect(inspect(v)).toContain('<busy>');
    await holder.release();
    expect(v.write(() => inspect(v))).toContain('<busy>');
    v.resize(1);
    expect(inspect(tail)).toContain('<range>');
    v.lease('write').abort();
    expect(inspect(v)).toContain('<poisoned>');
    v.dispose();
    for (const each of [v, tail]) expect(inspect(each)).toContain('<disposed>');
  });
});

describe.each(accelerators)('with %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('a clone is valid wherever its source is, part by part', async () => {
      const v = counting(6);
      await v.prefetch(device);
      v.view(0, 2).fill(7, { device });
      v.view(4).fill(8, { device: 'cpu' });
      const before = v.transfers();
      const twin: UVec<'int32'> = await call(v, 'clone');
      expect(twin.chunks(2).map((part) => part.validOn())).toEqual([[device], ['cpu', device], ['cpu']]);
      expect([twin.transfers(), v.transfers()]).toEqual([NO_TRANSFERS, before]);
      for (const each of allDevices) expect(seenOn(each, twin)).toEqual([7, 7, 2, 3, 8, 8]);
    });

    test('clone, equals and hash come after a queued write, and before a later one', async () => {
      const [v, sevens] = [counting(4, device), ints([7, 7, 7, 7], device)];
      slowFill(device, v, 7);
      const twin = await call(v, 'clone');
      expect([await call(v, 'equals', sevens), await call(twin, 'hash')]).toEqual([true, ints([7, 7, 7, 7]).hash()]);
      v.fill(1);
      expect(contents(twin)).toEqual([7, 7, 7, 7]);
    });
  });

  test('printing and cloning a scalar do not wait for queued work', () => {
    const v = counting(4, device);
    v.view(0, 1).clone().get(0);
    slowFill(device, v, 7, LONG_MS);
    const scalar = v.view(1, 2).clone({ timeoutMs: 0 });
    expect(inspect(v)).toBe(`UVec<int32>(4) on ${device} <busy>`);
    expect([scalar.validOn(), scalar.get(0), scalar.transfers()]).toEqual([[device], 7, NO_TRANSFERS]);
  });
});

test('JSON describes a vector without its elements, and never throws', () => {
  const v = UVec.zeros('int32', 4, { device: 'emu:0', label: 'a "b"' });
  const [view, described] = [v.view(2), (value) => JSON.parse(JSON.stringify({ value })).value];
  expect(described(v)).toEqual({ dtype: 'int32', length: 4, label: 'a "b"', validOn: ['emu:0'] });
  v.resize(1);
  expect(described(view)).toEqual({ dtype: 'int32', length: 2, label: 'a "b"', validOn: [] });
  v.dispose();
  expect([described(v), described(view)]).toEqual([{ disposed: true }, { disposed: true }]);
});
