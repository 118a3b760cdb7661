// Checked by `npm run typecheck`, never run.
import { array, DevicePtr, DeviceSpan, helper, kernel, pointer, span, struct, UVec } from 'uvec';
import { expectTypeOf } from 'vitest';

const x = UVec.zeros('float32', 4);
const y = UVec.zeros('int32', 4);

const scale = kernel({
  name: 'scale',
  params: { a: 'float32', x: { read: 'float32' }, y: { write: 'int32' }, n: 'uint64' },
  source: '',
  cpu({ a, x, y, n }) {
    expectTypeOf(a).toEqualTypeOf<number>();
    expectTypeOf(n).toEqualTypeOf<bigint>();
    expectTypeOf(y).toExtend<Int32Array>();
    y[0] = a * x[0];
    // @ts-expect-error the array of a read parameter is read-only
    x[0] = 1;
  },
});

const raw = kernel({
  name: 'raw',
  params: { at: pointer('float32'), out: span('int32') },
  ptx: '',
  cpu({ at, out }, { memory }) {
    expectTypeOf(at).toExtend<DevicePtr<'float32'>>();
    expectTypeOf(memory(out)).toExtend<Int32Array>();
  },
});

export function launches() {
  const options = { threads: 4 };
  scale.launch({ a: 2, x, y, n: 4n }, options);
  scale.launch({ a: 2, x: x.readonly(), y, n: 4 }, { device: 'emu:0', grid: [2, 2], block: 32, sharedBytes: 16 });
  expectTypeOf(scale.launchAsync({ a: 2, x, y, n: 4 }, options)).toEqualTypeOf<Promise<void>>();
  expectTypeOf(scale.compile('cuda:0')).toExtend<Promise<unknown>>();

  // @ts-expect-error an argument is missing
  scale.launch({ a: 2, x, y }, options);
  // @ts-expect-error the element types differ
  scale.launch({ a: 2, x: y, y, n: 4 }, options);
  // @ts-expect-error read-only
  scale.launch({ a: 2, x, y: y.readonly(), n: 4 }, options);
  // @ts-expect-error a vector is no scalar
  scale.launch({ a: x, x, y, n: 4 }, options);
  // @ts-expect-error a grid needs a block
  scale.launch({ a: 2, x, y, n: 4 }, { grid: 1 });
}

export function rawLaunches() {
  const out = DeviceSpan.from(DevicePtr.null('int32'), 0, { writable: true });
  raw.launch({ at: DevicePtr.null('float32'), out }, { threads: 1 });
  // @ts-expect-error the element types differ
  raw.launch({ at: DevicePtr.null('int32'), out }, { threads: 1 });
}

export const activate = kernel({
  name: 'activate',
  params: { a: 'float32', x: { read: 'float16' }, y: { write: 'float32' }, shape: struct({ width: 'int32' }) },
  helpers: { softplus: (v: number) => Math.log(1 + Math.exp(v)) },
  each(i, { a, x, y, shape }, { softplus, fromFloat16 }) {
    expectTypeOf([i, a, shape.width]).toEqualTypeOf<number[]>();
    expectTypeOf(softplus).toEqualTypeOf<(v: number) => number>();
    y[i] += a * softplus(fromFloat16(x[i]));
    // @ts-expect-error the array of a read parameter is read-only
    x[i] = 1;
  },
});

export const withoutHelpers = kernel({
  name: 'withoutHelpers',
  params: { y: { write: 'bfloat16' } },
  each(i, { y }, helpers) {
    y[i] = helpers.toBfloat16(i);
    // @ts-expect-error there is no such helper
    helpers.softplus(1);
  },
});

enum Mode {
  Plain,
  Doubled,
}
const P = 0xffffffff00000001n;
const multiply = helper(
  (a: bigint, b: bigint) => (a * b) % P,
  () => [P],
);
const Body = struct({ position: array('float32', 3), id: 'uint64' });

export const everything = kernel({
  name: 'everything',
  params: { big: { write: 'uint64' }, n: 'int64', ps: { write: Body }, qs: { read: Body }, body: Body },
  uses: () => [Mode, multiply, { size: 4 }, [1, 2]],
  each(i, { big, n, ps, qs, body }, { random, normal, parallelFor, parallelSum, parallelMin, parallelMax }) {
    expectTypeOf(multiply).toEqualTypeOf<(a: bigint, b: bigint) => bigint>();
    expectTypeOf([big[i], n, ps[i].id, body.id]).toEqualTypeOf<bigint[]>();
    expectTypeOf([ps[i].position[0], qs.length, random(1, i), normal(1, i)]).toEqualTypeOf<number[]>();
    for (let k = i; k < ps.length; k += 2) ps[k] = qs[Mode.Doubled];
    const [first] = qs[i].position;
    ps[i].position = [first, parallelSum(3, (j) => j), parallelMin(3, (j) => j) + parallelMax(3, (j) => j)];
    ps[i] = body;
    parallelFor(3, (j) => expectTypeOf(j).toEqualTypeOf<number>());
    // @ts-expect-error a number is no bigint
    big[i] = 1;
    // @ts-expect-error a bigint is no count
    parallelFor(n, () => {});
    // @ts-expect-error a sum takes numbers
    parallelSum(3, (j) => big[j]);
    // @ts-expect-error the records of a read parameter are read-only
    qs[i].position[0] = 1;
    // @ts-expect-error likewise
    qs[i] = ps[i];
    // @ts-expect-error an argument by value cannot be changed
    body.position[0] = 1;
    // @ts-expect-error there is no such member
    ps[i].mass = 1;
    // @ts-expect-error a kernel's records have no methods
    ps.get(0);
  },
});

export function shapes() {
  const volume = kernel({
    name: 'volume',
    params: { out: { write: 'float32' } },
    each([z, y, x], { out }) {
      expectTypeOf([z, y, x]).toEqualTypeOf<number[]>();
      out[x] = z + y;
    },
  });
  volume.launch({ out: x }, { threads: [1, 2, 2] });

  // @ts-expect-error a vector goes in params
  kernel({ name: 'k', params: {}, uses: () => [x], each() {} });
  // @ts-expect-error a kernel has no strings
  kernel({ name: 'k', params: {}, uses: () => ['text'], each() {} });
  // @ts-expect-error a pointer has no bounds
  kernel({ name: 'k', params: { at: pointer('float32') }, each() {} });
}

export function forEitherType<T extends 'float32' | 'float64'>(dtype: T) {
  return kernel({
    name: 'generic',
    params: { from: { read: dtype }, to: { write: dtype } },
    each(i, { from, to }) {
      to[i] = from[i] * 2;
    },
  });
}

const first = (values: number[]) => values[0];

// The first parameter has a type of its own, which must not get in the way of what is done with a number.
export const withNumbers = kernel({
  name: 'withNumbers',
  params: { x: { read: 'float32' }, big: { write: 'int64' }, ps: { write: Body }, taps: array('int8', 2) },
  each(i, { x, big, ps, taps }) {
    let [k, sum, wide, p] = [i, x[i], big[i], ps[i]];
    k = x[k] > 0 ? -k : k % 2;
    sum = sum === 0 ? first(taps) + first(p.position) : Math.max(sum, x[i]);
    sum += [1, 2][i] ?? 0;
    wide = -BigInt(big[i]) * 2n - wide;
    p = ps[i + 1];
    const pair = [i, x[i]];
    pair[i] = 0.5;
    const { position } = ps[i];
    position[i] = sum + p.position[k];
    big[i]++;
    switch (x[i]) {
      case 1:
        big[i] = multiply(big[i], BigInt(i) + wide);
    }
    // @ts-expect-error an argument by value cannot be changed
    taps[i] = 1;
    // @ts-expect-error it is no bigint
    big[i] = i;
  },
});
