import { type Device, type DType, kernel, UVec } from 'uvec';
import { describe, expect, test, vi } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, copy, saxpy } from '../support/kernels.js';
import { contents, counting, NO_COPIES } from '../support/vectors.js';

const floats = (values: number[], device: Device = 'cpu') => UVec.from(Float32Array.from(values), { device });

const INCREMENT_PTX = `.version 7.0
.target sm_52
.address_size 64

.visible .entry increment(.param .u64 x, .param .u32 n)
{
  .reg .pred %past;
  .reg .b32 %i, %block, %width, %thread, %count, %value;
  .reg .b64 %base, %offset;

  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %i, %block, %width, %thread;
  ld.param.u32 %count, [n];
  setp.ge.u32 %past, %i, %count;
  @%past ret;
  ld.param.u64 %base, [x];
  cvta.to.global.u64 %base, %base;
  mul.wide.u32 %offset, %i, 4;
  add.u64 %base, %base, %offset;
  ld.global.u32 %value, [%base];
  add.s32 %value, %value, 1;
  st.global.u32 [%base], %value;
  ret;
}
`;

const increment = kernel({
  name: 'increment',
  params: { x: { write: 'int32' }, n: 'uint32' },
  ptx: INCREMENT_PTX,
  cpu({ x, n }) {
    for (let i = 0; i < n; i++) x[i]++;
  },
});

const measure = kernel({
  name: 'measure',
  params: { tag: 'uint8', x: { read: 'int32', as: 'span' }, y: { write: 'int32', as: 'span' } },
  source: `template <typename T> struct Span { T* data; unsigned long long length; };
  extern "C" __global__ void measure(unsigned char tag, Span<const int> x, Span<int> y) {
    y.data[0] = tag;
    y.data[1] = x.data[x.length - 1];
    y.data[y.length - 1] = (int)x.length;
  }`,
  cpu({ tag, x, y }) {
    y[0] = tag;
    y[1] = x[x.length - 1];
    y[y.length - 1] = x.length;
  },
});

const scalars: [DType, cType: string, number | bigint][] = [
  ['int8', 'signed char', -128],
  ['uint8', 'unsigned char', 255],
  ['int16', 'short', -32768],
  ['uint16', 'unsigned short', 65535],
  ['int32', 'int', -(2 ** 31)],
  ['uint32', 'unsigned int', 2 ** 32 - 1],
  ['int64', 'long long', -(2n ** 63n) + 1n],
  ['uint64', 'unsigned long long', 2n ** 64n - 1n],
  ['float32', 'float', -1.5],
  ['float64', 'double', Math.PI],
];

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('a launch, %s', (_, call) => {
    test('brings its operands there, and leaves what it reads valid', async () => {
      const [x, y] = [floats([1, 2, 3]), floats([10, 20, 30], 'emu:1')];
      await call(saxpy, 'launch', { n: 3, y, x: x.readonly(), a: 2 }, { device, threads: 3 });
      expect(x.validOn()).toEqual([...new Set(['cpu', device])]);
      expect(y.validOn()).toEqual([device]);
      expect(y.read((xs) => [...xs])).toEqual([12, 24, 36]);
    });

    test('does not copy in what it overwrites', async () => {
      const y = counting(5);
      await call(copy, 'launch', { x: counting(9).view(6), y: y.view(1, 4), n: 3 }, { device, threads: 3 });
      expect(y.transfers().toDevice).toEqual(NO_COPIES);
      expect(contents(y)).toEqual([0, 6, 7, 8, 4]);
    });

    test('takes one range twice, to read and to write or overwrite', async () => {
      const x = floats([1, 2, 3]);
      await call(saxpy, 'launch', { a: 2, x, y: x, n: 3 }, { device, threads: 3 });
      expect(contents(x)).toEqual([3, 6, 9]);
      const v = counting(3, 'emu:1');
      await call(copy, 'launch', { x: v, y: v.view(0), n: 3 }, { device, threads: 3 });
      expect(contents(v)).toEqual([0, 1, 2]);
    });

    test.each([
      { threads: 1000 },
      { grid: 8, block: 128 },
      { grid: [8], block: [128] },
      { grid: [8, 1, 1], block: [128, 1, 1], sharedBytes: 64 },
    ])('covers 1,000 elements with %j', async (shape) => {
      const x = UVec.zeros('int32', 1000, { device });
      await call(add, 'launch', { x, amount: 1, n: 1000 }, { device, ...shape });
      expect(contents(x)).toEqual(Array(1000).fill(1));
    });

    test.each([
      {},
      { threads: -1 },
      { threads: 1.5 },
      { threads: '2' },
      { threads: 2, grid: 1, block: 2 },
      { grid: 1 },
      { block: 2 },
      { grid: 1, block: 0 },
      { grid: [], block: 2 },
      { grid: [1, 1, 1, 1], block: 2 },
      { grid: 1, block: [2, -1] },
      { threads: 2, sharedBytes: -1 },
    ])('refuses the shape %j', async (shape) => {
      const x = counting(2, device);
      const launched = call(add, 'launch', { x, amount: 1, n: 2 }, { device, ...shape });
      await expect(launched).rejects.toEqual(refusal('ARGUMENT'));
      expect(contents(x)).toEqual([0, 1]);
    });

    test.each([
      ['a missing vector', () => ({ x: undefined }), ['ARGUMENT']],
      ['a typed array for a vector', () => ({ x: new Int32Array(2) }), ['ARGUMENT']],
      ['a vector of another type', () => ({ x: floats([1, 2]) }), ['DTYPE']],
      ['a missing scalar', () => ({ n: undefined }), ['ARGUMENT', 'DTYPE']],
      ['a vector for a scalar', () => ({ n: counting(1) }), ['ARGUMENT', 'DTYPE']],
      ['a scalar that does not fit', () => ({ n: 2 ** 31 }), ['DTYPE']],
    ])('refuses %s, and overwrites nothing', async (_, wrong, codes) => {
      const y = counting(2);
      const launched = call(copy, 'launch', { x: counting(2), y, n: 2, ...wrong() }, { device, threads: 2 });
      await expect(launched).rejects.toEqual(refusal(...codes));
      expect(y.write((xs) => [...xs])).toEqual([0, 1]);
    });
  });

  test('a PTX kernel runs, with or without compiling it first', async () => {
    const x = counting(300);
    increment.launch({ x, n: 299 }, { device, threads: 299 });
    await increment.compile(device);
    increment.launch({ x, n: 299 }, { device, threads: 299 });
    expect([x.get(0), x.get(298), x.get(299)]).toEqual([2, 300, 299]);
  });

  test('a vector passed as a span brings its length', () => {
    const y = UVec.full('int32', 6, -1);
    measure.launch({ tag: 200, x: counting(20).view(3, 10), y: y.view(1, 5) }, { device, grid: 1, block: 1 });
    expect(contents(y)).toEqual([-1, 200, 9, -1, 7, -1]);
  });

  test.each(scalars)('a scalar of %s arrives as %s', (dtype, cType, value) => {
    const store = kernel({
      name: 'store',
      params: { padding: 'uint8', value: dtype, out: { overwrite: dtype } },
      source: `extern "C" __global__ void store(unsigned char, ${cType} value, ${cType}* out) { *out = value; }`,
      cpu({ value, out }) {
        out[0] = value;
      },
    });
    const out = UVec.zeros(dtype, 1);
    store.launch({ padding: 1, value, out }, { device, grid: 1, block: 1 });
    expect(out.get(0)).toBe(value);
  });
});

describe.each(['cpu', 'emu:0'] as const)('the cpu function, on %s', (device) => {
  const touch = {
    name: 'touch',
    params: { x: { write: 'int32' } },
    source: 'extern "C" __global__ void touch(int*) {}',
  } as const;

  test('runs once per launch, on a typed array of the view', () => {
    const cpu = vi.fn(({ x }) => [...x]);
    kernel({ ...touch, cpu }).launch({ x: counting(9).view(2, 4) }, { device, grid: 4, block: 32 });
    expect(cpu).toHaveBeenCalledOnce();
    expect(cpu).toHaveReturnedWith([2, 3]);
  });

  test.each(forms)('may throw, which ends the leases, %s', async (_, call) => {
    const failure = new Error('the kernel failed');
    const cpu = () => {
      throw failure;
    };
    const x = counting(2);
    await expect(call(kernel({ ...touch, cpu }), 'launch', { x }, { device, threads: 2 })).rejects.toBe(failure);
    expect(x.overwrite(() => 'granted')).toBe('granted');
  });

  test.each(forms)('is needed, %s', async (_, call) => {
    const launched = call(kernel(touch), 'launch', { x: counting(2) }, { device, threads: 2 });
    await expect(launched).rejects.toEqual(refusal('DEVICE'));
  });
});

test.each([
  ['no name', { name: undefined }],
  ['no params', { params: undefined }],
  ['an unknown scalar type', { params: { n: 'int' } }],
  ['an unknown mode', { params: { x: { modify: 'int32' } } }],
  ['two modes', { params: { x: { read: 'int32', write: 'int32' } } }],
  ['an unknown way to pass a vector', { params: { x: { read: 'int32', as: 'array' } } }],
  ['a cpu that is no function', { cpu: 7 }],
])('a kernel with %s is refused', (_, wrong) => {
  const definition = { name: 'idle', params: {}, source: 'extern "C" __global__ void idle() {}', ...wrong };
  expect(() => kernel(definition as never)).toThrow(refusal('ARGUMENT', 'DTYPE'));
});

test('launch and compile refuse an unknown device', async () => {
  const device = 'cuda:99';
  expect(() => add.launch({ x: counting(1), amount: 1, n: 1 }, { device, threads: 1 })).toThrow(refusal('DEVICE'));
  await expect(add.compile(device)).rejects.toEqual(refusal('DEVICE'));
});
