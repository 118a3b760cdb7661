import fc from 'fast-check';
import * as uvec from 'uvec';
import { accessOn, array, copyPointers, copyRanges, type Device, struct, UVec } from 'uvec';
import { configure, failNext, reset } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { BRIEF_MS } from '../support/slow.js';
import { contents, counting, ints, NO_TRANSFERS, owned, range, seenOn } from '../support/vectors.js';

type Span = [from: number, to: number, length: number];

function columns(spans: Span[]): Record<'sourceBegins' | 'targetBegins' | 'lengths', number[]> {
  const [sourceBegins, targetBegins, lengths] = [0, 1, 2].map((field) => spans.map((span) => span[field]));
  return { sourceBegins, targetBegins, lengths };
}

function noise(bytes: number): Uint8Array {
  return new Uint8Array(bytes).map((_, i) => Math.imul(i + 1, 0x9e3779b1) >>> 25);
}

/** Copies elements of `size` bytes between vectors that end with the last range, and compares with a plain loop. */
function expectExact(device: Device, spans: Span[], size = 1, checkOverlap = true): void {
  const extent = (side: 0 | 1): number => spans.reduce((end, span) => Math.max(end, span[side] + span[2]), 0) * size;
  const input = noise(extent(0));
  const expected = new Uint8Array(extent(1)).fill(255);
  const vectors = [owned(UVec.from(input, { device })), owned(UVec.from(expected, { device }))];
  const [source, target] = vectors.map((vector) => vector.reinterpret(array('uint8', size)));
  copyRanges({ source, target, ...columns(spans), device, checkOverlap });
  for (const [from, to, length] of spans) {
    for (let i = 0; i < length * size; i++) expected[to * size + i] = input[from * size + i];
  }
  expect(Buffer.compare(vectors[1].toTypedArray(), expected)).toBe(0);
}

/** Targets one after another, each after a gap. */
function packed(items: [from: number, gap: number, length: number][]): Span[] {
  let end = 0;
  return items.map(([from, gap, length]) => {
    end += gap + length;
    return [from, end - length, length];
  });
}

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('copies the ranges and leaves the rest', async () => {
      const values = range(0, 100).map((i) => (i % 9) - 4);
      const [source, target] = [ints(values), ints(Array(100).fill(99))];
      const begins = [1, 5, 80];
      const batch = { sourceBegins: begins, targetBegins: begins, lengths: [0, 67, 19] };
      await call(uvec, 'copyRanges', { source: source.readonly(), target, ...batch, device, timeoutMs: 20_000 });
      expect(target.validOn()).toEqual([device]);
      const expected = values.map((value, i) => ((i >= 5 && i <= 71) || (i >= 80 && i <= 98) ? value : 99));
      expect(contents(target)).toEqual(expected);
      expect(seenOn('emu:1', target)).toEqual(expected);
    });

    test.each([
      ['uint32', Uint32Array.of(0, 2 ** 32 - 1), Uint32Array.of(1, 2)],
      ['uint64', BigUint64Array.of(0n, 2n ** 64n - 1n), BigUint64Array.of(1n, 2n)],
      ['a length in bytes', BigUint64Array.of(0n, 1n), BigUint64Array.of(1n, 2n ** 62n)],
      ['a begin in bytes', BigUint64Array.of(0n, 2n ** 62n), BigUint64Array.of(1n, 1n)],
    ])('refuses a range that wraps around %s', async (_, begins, lengths) => {
      const [source, target] = [counting(4), ints([9, 9, 9, 9])];
      for (const side of ['sourceBegins', 'targetBegins']) {
        const batch = { sourceBegins: [0, 1], targetBegins: [0, 1], lengths, [side]: UVec.from(begins, { device }) };
        await expect(call(uvec, 'copyRanges', { source, target, ...batch, device })).rejects.toEqual(refusal('RANGE'));
      }
      expect(contents(target)).toEqual([9, 9, 9, 9]);
    });

    test('copyPointers copies between leased vectors', async () => {
      const [a, b, target] = [counting(6), ints([7, 8]), ints([0, 0, 0, 0, 0, 0])];
      const leases = [a.lease('read', { device }), b.lease('read', { device }), target.lease('write', { device })];
      const [first, second, to] = leases.map(({ ptr }) => ptr);
      const targets = UVec.from(BigUint64Array.of(to.offset(3).address, to.address, 0n), { device });
      const sources = [first.offset(2), second.address, 0];
      await call(uvec, 'copyPointers', { sources, targets, lengths: [3, 2, 0], dtype: 'int32', device });
      for (const lease of leases) lease.release();
      expect(contents(target)).toEqual([7, 8, 0, 2, 3, 4]);
    });
  });

  test('copyPointers refuses a null address, and writes nothing', () => {
    const v = counting(4);
    const lease = v.lease('write', { device });
    const batch = { sources: [lease.ptr, 0n], targets: [lease.ptr.offset(1), lease.ptr.offset(2)], lengths: [1, 1] };
    expect(() => copyPointers({ ...batch, dtype: 'int32', device })).toThrow(refusal('RANGE'));
    lease.release();
    expect(contents(v)).toEqual([0, 1, 2, 3]);
  });

  test('takes no ranges, only empty ranges, and sources that overlap', () => {
    expectExact(device, []);
    expectExact(device, packed(range(0, 3).map((i) => [i, i, 0])));
    expectExact(device, packed(range(0, 3).map((i) => [i, 1, 50])));
  });

  test.each([1, 15, 33, 64, 65, 79, 96, 700, 16_384, 24_570])(
    'is exact at every misalignment of %i bytes',
    (length) => {
      const stride = 16 * Math.ceil(length / 16) + 32;
      const spans = range(0, 256).map((i): Span => [i % 16, i * stride + (i >> 4), length]);
      expectExact(device, spans);
    },
  );

  test('shares out huge ranges, among small ones', () => {
    expectExact(device, packed(range(0, 3000).map((i) => [i, i % 3, i % 1400 === 7 ? 3_000_001 : i % 200])));
  });

  test('copies large ranges that repeat one target', () => {
    expectExact(device, Array(40).fill([3, 5, 50_000]), 1, false);
  });

  test('agrees with a plain loop', () => {
    const length = fc.oneof(fc.nat(70), fc.nat(70), fc.nat(1500), fc.nat(20_000));
    const items = fc.array(fc.tuple(fc.nat(5000), fc.nat(20), length), { maxLength: 70, size: 'max' });
    const property = fc.property(
      items,
      fc.constantFrom(1, 2, 3, 4, 8, 12, 16),
      fc.boolean(),
      (drawn, size, checkOverlap) => expectExact(device, packed(drawn).reverse(), size, checkOverlap),
    );
    fc.assert(property, { seed: 5, numRuns: 40 });
  });

  test('names the first range that is out of bounds of a view', () => {
    const target = UVec.zeros('int32', 20);
    const spans = range(0, 200_000).map((i): Span => [0, i >= 70_001 && i % 2 ? 9 : 0, 2]);
    const batch = { source: counting(5), target: target.view(5, 15), ...columns(spans), device };
    const error = thrownBy(() => copyRanges({ ...batch, lengths: UVec.from(Uint32Array.from(batch.lengths)) }));
    expect(error).toEqual(refusal('RANGE'));
    expect(error.message).toMatch(/range 70001 .* 10 in the target.*targetBegins\[70001\] is 9, lengths\[70001\] is 2/);
    expect(contents(target)).toEqual(Array(20).fill(0));
  });

  test('checkOverlap refuses targets that share an element', () => {
    const target = UVec.zeros('int32', 100);
    const batch = { sourceBegins: [1, 1], targetBegins: [64, 0], lengths: [3, 65], checkOverlap: true };
    expect(() => copyRanges({ source: counting(100), target, ...batch, device })).toThrow(refusal('RANGE'));
    expect(contents(target)).toEqual(Array(100).fill(0));
  });

  test('reads a source that overlaps the target as it was', () => {
    const v = counting(6);
    copyRanges({ source: v, target: v.view(1), sourceBegins: [0, 1], targetBegins: [0, 2], lengths: [2, 3], device });
    expect(contents(v)).toEqual([0, 0, 1, 1, 2, 3]);
  });

  test('keeps the verdicts of batches in flight apart', async () => {
    const [source, target] = [counting(8, device), ints(Array(8).fill(9), device)];
    const calls = range(0, 8).map((i) => uvec.copyRangesAsync({ source, target, ...columns([[i, i, i % 3 ? 1 : 9]]) }));
    const refused = (await Promise.allSettled(calls)).map(({ status }) => status === 'rejected');
    expect(refused).toEqual(range(0, 8).map((i) => i % 3 === 0));
    expect(contents(target)).toEqual([9, 1, 2, 9, 4, 5, 9, 7]);
  });

  test('copies structs', () => {
    const dtype = struct({ id: 'uint8', weight: 'float64' });
    const [source, target] = [UVec.zeros(dtype, 3), UVec.zeros(dtype, 3)];
    source.set(2, { id: 7, weight: 0.5 });
    copyRanges({ source, target, sourceBegins: [1], targetBegins: [0], lengths: [2], device });
    expect(range(0, 3).map((i) => target.get(i).weight)).toEqual([0, 0.5, 0]);
  });
});

test.each(accelerators)('follows the data to %s, where the descriptors stay', (device) => {
  const [source, target] = [counting(4, device), ints([9, 9, 9, 9], device)];
  const twos = UVec.from(Uint32Array.of(2), { device });
  copyRanges({ source, target, sourceBegins: twos, targetBegins: [0], lengths: twos });
  for (const vector of [source, target, twos]) expect(vector.transfers()).toEqual(NO_TRANSFERS);
  expect(contents(target)).toEqual([2, 3, 9, 9]);
});

test.each(['cpu', 'emu:0'] as const)('copyPointers refuses addresses that are not memory of %s', (device) => {
  const lease = counting(4).lease('write', { device });
  onTestFinished(() => lease.release());
  const batch = { sources: [lease.ptr], targets: [lease.ptr.offset(2)], lengths: [1], dtype: 'int32', device } as const;
  for (const change of [{ sources: [4096] }, { targets: [4096] }, { lengths: [2 ** 40] }]) {
    expect(() => copyPointers({ ...batch, ...change })).toThrow(refusal('RANGE'));
  }
});

test('a call that times out behind other work copies nothing', () => {
  const device = 'emu:2';
  const batch = { source: counting(2, device), target: ints([9, 9], device), ...columns([[0, 0, 2]]) };
  onTestFinished(() => reset(device));
  configure(device, { kernelDelayMs: 300 });
  UVec.uninitialized('int32', 4, { device }).fill(1, { device });
  expect(() => copyRanges({ ...batch, timeoutMs: 1 })).toThrow(refusal('TIMEOUT'));
  expect(contents(batch.target)).toEqual([9, 9]);
});

describe.each(forms)('when emu:0 fails, %s', (_, call) => {
  const device = 'emu:0';
  function batch() {
    const [zero, two] = [0, 2].map((value) => UVec.full('uint32', 1, value, { device }));
    const vectors = { source: counting(2, device), target: ints([9, 9], device) };
    return { ...vectors, sourceBegins: zero, targetBegins: zero, lengths: two };
  }

  test.each([0, 1, 2, 3])('a refusal of launch %i leaves the target as it was', async (after) => {
    const options = { ...batch(), checkOverlap: true };
    failNext(device, 'launch', { after });
    await expect(call(uvec, 'copyRanges', options)).rejects.toEqual(refusal('DRIVER'));
    expect(contents(options.target)).toEqual([9, 9]);
  });

  test('a batch that has run is not reported as refused', async () => {
    const options = batch();
    failNext(device, 'copy');
    await call(uvec, 'copyRanges', options);
    expect(contents(options.target)).toEqual([0, 1]);
  });

  test('an error says so if the outcome stays unknown', async () => {
    const options = batch();
    for (let fault = 0; fault < 8; fault++) failNext(device, 'copy');
    await expect(call(uvec, 'copyRanges', options)).rejects.toThrow(/^ERR_UVEC_DRIVER: the ranges have been copied/);
    expect(contents(options.target)).toEqual([0, 1]);
  });
});

test.each(['fill', 'dispose'])('an error shows no descriptor that %s has changed since', async (change) => {
  const device = 'emu:0';
  const [zero, lengths] = [0, 9].map((value) => UVec.full('uint32', 1, value, { device }));
  const vectors = { source: counting(2, device), target: ints([9, 9], device) };
  const batch = { ...vectors, sourceBegins: zero, targetBegins: zero, lengths };
  await expect(uvec.copyRangesAsync(batch)).rejects.toThrow('lengths[0] is 9');
  configure(device, { kernelDelayMs: BRIEF_MS });
  const refused = uvec.copyRangesAsync(batch);
  lengths[change](1);
  await expect(refused).rejects.toThrow(/^ERR_UVEC_RANGE.*targetBegins\[0\] is 0, lengths\[0\] is no longer known/);
});

test('copyPointers refuses pointers to another type', () => {
  const lease = counting(4).lease('write');
  onTestFinished(() => lease.release());
  const batch = { targets: [lease.ptr.offset(2).address], lengths: [1], dtype: 'float64', device: 'cpu' };
  for (const sources of [[lease.ptr], UVec.full(uvec.pointer('int32'), 1, lease.ptr)]) {
    expect(() => copyPointers({ ...batch, sources })).toThrow(refusal('DTYPE'));
  }
});

test('refuses wrong arguments', () => {
  const [source, target] = [UVec.zeros('uint32', 4), UVec.zeros('uint32', 4)];
  const wrong: [object, string][] = [
    [{ source: counting(4) }, 'DTYPE'],
    [{ source: [1] }, 'ARGUMENT'],
    [{ target: target.readonly() }, 'READONLY'],
    [{ lengths: counting(1) }, 'DTYPE'],
    [{ lengths: [1, 1] }, 'LENGTH'],
    [{ lengths: [-1] }, 'RANGE'],
    [{ lengths: [0.5] }, 'RANGE'],
    [{ lengths: [2n ** 64n] }, 'RANGE'],
    [{ lengths: ['1'] }, 'ARGUMENT'],
    [{ lengths: 1 }, 'ARGUMENT'],
    [{ lengths: target.view(3) }, 'ARGUMENT'],
    [{ checkOverlap: 1 }, 'ARGUMENT'],
    [{ device: 'tpu' }, 'DEVICE'],
  ];
  for (const [change, code] of wrong) {
    expect(() => copyRanges({ source, target, ...columns([[0, 0, 1]]), ...change })).toThrow(refusal(code));
  }
});

for (const device of gpus) {
  test(`copies more large ranges than ${device} can list`, () => {
    const spans = range(0, 40_000).map((i): Span => [3, (i % 50) * 17_001, 17_000]);
    const [source, target] = [UVec.from(noise(17_003), { device }), UVec.zeros('uint8', 50 * 17_001, { device })];
    copyRanges({ source, target, ...columns(spans) });
    const period = Buffer.concat([noise(17_003).subarray(3), Buffer.alloc(1)]);
    expect(Buffer.compare(target.toTypedArray(), Buffer.alloc(target.length, period))).toBe(0);
  });

  test(`copyPointers copies a huge range among more large ones than ${device} can list`, () => {
    const [count, large, huge] = [33_000, 65_601, 20_000_003];
    const source = owned(UVec.from(noise(huge), { device }));
    const target = owned(UVec.zeros('uint8', count * large + huge + 1, { device }));
    accessOn(device, { from: { read: source }, to: { write: target } }, ({ from, to }) => {
      const indices = range(0, count + 1);
      copyPointers({
        sources: indices.map(() => from.ptr),
        targets: indices.map((i) => to.ptr.offset(i * large)),
        lengths: indices.map((i) => (i < count ? large : huge)),
        dtype: 'uint8',
        device,
      });
    });
    const rows = owned(source.tensor([count, large], { strides: [0, 1] }).contiguous().vector);
    const [first, rest] = target.splitAt(count * large);
    expect([first.equals(rows), rest.view(0, huge).equals(source), rest.get(huge)]).toEqual([true, true, 0]);
  });

  test(`reaches past 4 GiB on ${device}`, () => {
    const far = 2 ** 32;
    const [source, target] = [1, 2].map((value) => {
      const vector = owned(UVec.uninitialized('uint8', far + 2 ** 20, { device }));
      vector.fill(value, { device });
      return vector;
    });
    const input = noise(1000);
    source.view(far + 3, far + 1003).copyFrom(input, { device });
    const batch = { sourceBegins: [far + 3, 0], targetBegins: [far + 5000, 1], lengths: [1000, far + 1003] };
    copyRanges({ source, target, ...batch });
    for (const begin of [far + 4, far + 5000]) expect(contents(target.view(begin, begin + 1000))).toEqual([...input]);
    expect([0, 1, far, far + 1004].map((index) => target.get(index))).toEqual([2, 1, 1, 2]);
  });
}
