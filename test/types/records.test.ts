import { array, DevicePtr, kernel, pointer, span, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { inWorker } from '../support/threads.js';

const Particle = struct({ tag: 'uint8', position: array('float32', 3), life: struct({ age: 'int16', id: 'uint64' }) });
const particle = (n: number) => ({
  tag: n,
  position: [n, n + 0.5, -1],
  life: { age: -1 - n, id: 2n ** 63n + BigInt(n) },
});

const nudge = kernel({
  name: 'nudge',
  params: { extra: 'uint8', by: Particle, scale: array('float32', 3), all: { write: Particle } },
  source: `struct Life { short age; unsigned long long id; };
  struct Particle { unsigned char tag; float position[3]; Life life; };
  struct Three { float at[3]; };
  extern "C" __global__ void nudge(unsigned char extra, Particle by, Three scale, Particle* all) {
    Particle& p = all[threadIdx.x];
    p.tag += extra + by.tag;
    for (int i = 0; i < 3; i++) p.position[i] += by.position[i] * scale.at[i];
    p.life = by.life;
  }`,
  cpu({ extra, by, scale, all }) {
    for (let index = 0; index < all.length; index++) {
      const { tag, position } = all.get(index);
      const moved = position.map((x, i) => x + by.position[i] * scale[i]);
      all.set(index, { tag: tag + extra + by.tag, position: moved, life: by.life });
    }
  },
});

test('types that cannot exist are refused', () => {
  expect(() => struct({})).toThrow(refusal('ARGUMENT'));
  expect(() => struct({ 'no name': 'int8' })).toThrow(refusal('ARGUMENT'));
  expect(() => struct({ a: 'int24' as never })).toThrow(refusal('DTYPE'));
  expect(() => array('int8', 0)).toThrow(refusal('RANGE'));
  expect(() => array('float64', 2 ** 20)).toThrow(refusal('LIMIT'));
});

test('a member named __proto__ is refused, or works like any other', () => {
  const named = <V>(value: V) => Object.fromEntries([['__proto__', value]]);
  let type: ReturnType<typeof struct>;
  try {
    type = struct(named('int32' as const));
  } catch (error) {
    return expect(error).toEqual(refusal('ARGUMENT'));
  }
  expect(Object.entries(UVec.scalar(type, named(7) as never).get(0))).toEqual([['__proto__', 7]]);
});

test('types are the same if their members are', () => {
  const v = UVec.zeros(struct({ a: 'int32', b: 'int32' }), 1);
  expect(v.equals(UVec.zeros(struct({ a: 'int32', b: 'int32' }), 1))).toBe(true);
  for (const other of [struct({ b: 'int32', a: 'int32' }), array('int32', 2), 'int64'] as const) {
    expect(() => v.copyFrom(UVec.zeros(other, 1) as never)).toThrow(refusal('DTYPE'));
    expect(() => UVec.attach(v.share(), other as never)).toThrow(refusal('DTYPE'));
  }
});

test('the host array has length, get, set and bytes', () => {
  const v = UVec.zeros(struct({ a: 'uint8', b: 'uint16' }), 3);
  v.view(1).write((records) => {
    records.set(1, { a: 1, b: 0x302 });
    expect(() => records.set(1, { a: 9, b: -1 })).toThrow(refusal('DTYPE'));
    for (const index of [-1, 2, 0.5]) expect(() => records.get(index)).toThrow(refusal('RANGE'));
    expect([records.length, records.get(1), [...records.bytes]]).toEqual([
      2,
      { a: 1, b: 0x302 },
      [0, 0, 0, 0, 1, 0, 2, 3],
    ]);
  });
});

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test('records are set, filled, copied, appended and read', async () => {
      const v = await call(UVec, 'from', [0, 1, 2].map(particle), { dtype: Particle, device });
      await call(v, 'set', 0, particle(5));
      await call(v, 'append', [particle(6)]);
      await call(v, 'append', await call(v.view(0, 2), 'toTypedArray'));
      await call(v.view(2, 3), 'fill', particle(7));
      await call(v.view(4, 5), 'copyFrom', UVec.scalar(Particle, particle(8), { device }));
      await call(v, 'resize', 7);
      const expected = [...[5, 1, 7, 6, 8, 1].map(particle), { tag: 0, position: [0, 0, 0], life: { age: 0, id: 0n } }];
      expect([v.validOn(), await call(v, 'get', 3), [...v]]).toEqual([[device], particle(6), expected]);
      expect(await call(v, 'read', (records: Iterable<unknown>) => [...records])).toEqual(expected);
    });

    test('a record that does not fit is refused whole', async () => {
      const v = UVec.scalar(Particle, particle(1), { device });
      const set = (change: object) => call(v, 'set', 0, { ...particle(2), ...change });
      await expect(set({ life: { age: 1 } })).rejects.toThrow(/^ERR_UVEC_DTYPE.*\bid\b/);
      await expect(set({ tag: 300 })).rejects.toEqual(refusal('DTYPE'));
      await expect(set({ position: [1, 2] })).rejects.toEqual(refusal('LENGTH'));
      expect(v.get(0)).toEqual(particle(1));
    });

    test('a kernel takes records by value and as elements', async () => {
      const all = UVec.from([particle(0), particle(1)], { dtype: Particle });
      await call(nudge, 'launch', { extra: 10, by: particle(2), scale: [1, 2, 3], all }, { device, grid: 1, block: 2 });
      const { life } = particle(2);
      expect([...all]).toEqual([
        { tag: 12, position: [2, 5.5, -4], life },
        { tag: 13, position: [3, 6.5, -4], life },
      ]);
    });
  });

  test('pointers and spans are elements, and keep their target type', () => {
    const at = DevicePtr.from(2n ** 63n + 32n, Particle);
    const v = UVec.full(pointer(Particle), 2, at, { device });
    expect(v.get(1).offset(1).address).toBe(at.address + 32n);
    expect(() => v.set(0, at.cast('int32') as never)).toThrow(refusal('DTYPE'));
    expect(UVec.zeros(span('int32'), 1, { device }).get(0)).toMatchObject({ length: 0, ptr: { isNull: true } });
  });

  test('records and their types cross threads', async () => {
    const v = UVec.from([particle(1), particle(2)], { dtype: Particle, device });
    const handle = await inWorker(
      ({ UVec }, { handle, type }) => {
        const records = UVec.attach(handle, type);
        records.append([{ ...records.get(0), tag: 9 }]);
        return records.clone().transfer();
      },
      { handle: v.share(), type: Particle },
    );
    const twin = UVec.attach(handle, Particle);
    expect([twin.dtype, twin.get(2), twin.equals(v)]).toEqual([Particle, { ...particle(1), tag: 9 }, true]);
  });
});
