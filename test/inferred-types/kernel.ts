// Checked by `npm run typecheck`, never run.
import { DevicePtr, DeviceSpan, kernel, pointer, span, struct, UVec } from 'uvec';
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
