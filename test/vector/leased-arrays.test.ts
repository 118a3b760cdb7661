// The arrays of leases: those of reads refuse to be changed, and none leaves with a callback's result.
import { inspect } from 'node:util';
import { access, kernel, type RecordArray, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { forms, refusal } from '../support/expect.js';
import { contents, ints, owned } from '../support/vectors.js';

const Point = struct({ x: 'int32' });
const isShared = (array: ArrayBufferView): boolean => array.buffer instanceof SharedArrayBuffer;

const WRITES: Record<string, (xs: Int32Array) => unknown> = {
  sort: (xs) => xs.sort(),
  reverse: (xs) => xs.reverse(),
  fill: (xs) => xs.fill(0),
  set: (xs) => xs.set([0]),
  copyWithin: (xs) => xs.copyWithin(0, 1),
  copyTo: (xs) => ints([...xs].fill(0)).copyTo(xs),
};

describe.each(Object.entries(WRITES))('%s is refused', (_, write) => {
  test.each<[string, (v: UVec<'int32'>, use: (xs: Int32Array) => unknown) => unknown]>([
    ['read', (v, use) => v.read(use)],
    ['a read after a write and a read', (v, use) => [v.write(() => {}), v.read(() => {}), v.read(use)]],
    ['readAsync', (v, use) => v.readAsync(use)],
    ['a subarray of a subarray', (v, use) => v.read((xs) => use(xs.subarray(1).subarray(0, 2)))],
    ['access', (v, use) => access({ v: { read: v } }, ({ v }) => use(v))],
    [
      'a lease',
      (v, use) => {
        const lease = v.lease('read');
        try {
          use(lease.array as Int32Array);
        } finally {
          lease.release();
        }
      },
    ],
    ...(['cpu', 'emu:0'] as const).map(
      (device): [string, (v: UVec<'int32'>, use: (xs: Int32Array) => unknown) => unknown] => [
        `a cpu function on ${device}`,
        (v, use) =>
          kernel({ name: 'k', params: { v: { read: 'int32' } }, cpu: ({ v }) => void use(v) }).launch(
            { v },
            { device, threads: 1 },
          ),
      ],
    ),
  ])('in %s', async (_, read) => {
    const v = owned(ints([3, 2, 1]));
    await expect(async () => read(v, write)).rejects.toEqual(refusal('READONLY'));
    expect(contents(v)).toEqual([3, 2, 1]);
    v.write(write);
    expect(contents(v)).not.toEqual([3, 2, 1]);
  });
});

test('records and their bytes cannot be set under a read lease', () => {
  owned(UVec.zeros(Point, 2)).read((points) => {
    expect(() => (points as RecordArray<typeof Point>).set(0, { x: 1 })).toThrow(refusal('READONLY'));
    expect(() => points.bytes.fill(1)).toThrow(refusal('READONLY'));
  });
});

test("a read lease's array is otherwise an ordinary one, and its copies can be changed", () => {
  const plain = Int32Array.of(3, 1, 2, 5);
  owned(UVec.from(plain)).read((xs) => {
    expect([xs instanceof Int32Array, xs.constructor, inspect(xs)]).toEqual([true, Int32Array, inspect(plain)]);
    for (const copy of [xs.slice(), xs.map((x) => x), xs.filter(Boolean), xs.toSorted()])
      expect(copy.sort()).toEqual(Int32Array.of(1, 2, 3, 5));
    const indices = [undefined, 0, 1, 2.5, -1, -9, 9, Number.NaN, Number.POSITIVE_INFINITY];
    for (const begin of indices)
      for (const end of indices) expect(xs.subarray(begin, end)).toEqual(plain.subarray(begin, end));
  });
});

describe.each(forms)('the result of a %s callback', (_, call) => {
  test('is a copy of an array that was read, also on the path without a lock', async () => {
    const v = ints([1, 2, 3]);
    const results = [];
    for (let turn = 0; turn < 3; turn++) results.push(await call(v, 'read', (xs: Int32Array) => xs.subarray(1)));
    v.dispose();
    for (const result of results) expect([isShared(result), ...result.reverse()]).toEqual([false, 3, 2]);
  });

  test.each(['write', 'overwrite'])('is undefined for the array of %s, which keeps what was written', async (mode) => {
    const [v, empty] = [owned(ints([1, 2])), owned(ints([]))];
    for (let turn = 0; turn < 3; turn++) expect(await call(v, mode, (xs: Int32Array) => xs.fill(3))).toBeUndefined();
    expect(await call(empty, mode, (xs: Int32Array) => xs)).toBeUndefined();
    expect(await call(v, mode, (xs: Int32Array) => xs.slice())).toEqual(Int32Array.of(3, 3));
  });

  test('has copies inside objects and arrays, however they nest', async () => {
    const v = ints([1, 2]);
    const result = await call(v, 'read', (xs: Int32Array) => {
      const ring: Record<string, unknown> = { xs };
      ring.self = ring;
      let chain: object = { xs };
      for (let depth = 0; depth < 50_000; depth++) chain = { chain };
      const frozen = Object.freeze({ list: Object.freeze([xs, xs]) });
      return { rows: [[xs.subarray(1)]], sparse: Object.assign([], { 4e9: xs }), ring, chain, frozen };
    });
    v.dispose();
    let { chain } = result;
    while (chain.chain) chain = chain.chain;
    expect(result.rows).toEqual([[Int32Array.of(2)]]);
    for (const array of [result.sparse[4e9], result.ring.self.xs, chain.xs, ...result.frozen.list])
      expect(array).toEqual(Int32Array.of(1, 2));
  });

  test('has copies under the names of an array, under symbols, and in properties that are not enumerable', async () => {
    const [v, key] = [UVec.from(Int32Array.of(1, 2)), Symbol()];
    const [named, ...keyed] = await call(v, 'read', (xs) => [
      Object.freeze(Object.assign([0], { xs })),
      Object.assign([0], { [key]: xs }),
      { [key]: xs },
      Object.defineProperty({}, key, { value: xs }),
    ]);
    v.fill(3);
    for (const array of [named.xs, ...keyed.map((each) => each[key])]) expect(array).toEqual(Int32Array.of(1, 2));
  });

  test('has copies of other views of the memory, and of records', async () => {
    const v = UVec.from([{ x: 258 }], { dtype: Point });
    const [points, view, buffer] = await call(v, 'read', (all: RecordArray<typeof Point>) => {
      const range = [all.bytes.buffer, all.bytes.byteOffset, 4] as const;
      return [all, new DataView(...range), Buffer.from(...range)];
    });
    v.dispose();
    expect([points.get(0), view.getInt32(0, true), buffer.toString('hex')]).toEqual([{ x: 258 }, 258, '02010000']);
  });

  test('is the same object if it has no such array, and no getter is called', async () => {
    const result = {
      own: Int32Array.of(1),
      nested: { deep: [] },
      get lazy(): never {
        throw new Error('the getter was called');
      },
    };
    expect((await call(owned(ints([1])), 'read', () => result)) === result).toBe(true);
  });
});

test('an async callback may return its array after an await', async () => {
  const v = ints([1, 2]);
  const { xs } = await v.readAsync(async (xs) => ({ xs: await xs }));
  v.dispose();
  expect(xs).toEqual(Int32Array.of(1, 2));
});

test('access treats each array by its own mode, and an inner lease leaves those of an outer one alone', () => {
  const [x, y] = [owned(ints([1])), owned(ints([2]))];
  expect(access({ x: { read: x }, y: { write: y } }, (arrays) => arrays)).toEqual({
    x: Int32Array.of(1),
    y: undefined,
  });
  y.write((ys) => expect(x.read(() => ys)).toBe(ys));
});
