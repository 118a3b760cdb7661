// What only a real GPU shows: the compiler, launch shapes, and other users of the driver.
import * as uvec from 'uvec';
import { accessOn, type DeviceSpan, kernel, UVec } from 'uvec';
import { beforeAll, describe, expect, test } from 'vitest';
import { gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { compileAll } from '../support/kit.js';
import { slowFill } from '../support/slow.js';
import { contents, counting, range } from '../support/vectors.js';

const withSignature = (signature: string, body = '') =>
  kernel({
    name: 'scale',
    params: { a: 'float32', x: { read: 'float32' }, y: { write: 'float32' } },
    source: `extern "C" __global__ void scale(${signature}) { ${body} }`,
  });

const SIGNATURE = 'float a, const float* x, float* y';

const shape = kernel({
  name: 'shape',
  params: { out: { overwrite: 'uint32' } },
  source: `extern "C" __global__ void shape(unsigned* out) {
    out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
    out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    out[6] = bytes;
  }`,
});

const reverse = kernel({
  name: 'reverse',
  params: { x: { write: 'int32' } },
  source: `extern "C" __global__ void reverse(int* x) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
  }`,
});

async function openDriver() {
  const { default: koffi } = await import('koffi');
  const library = koffi.load('libcuda.so.1');
  return {
    memset: library.func('int cuMemsetD32Async(uint64_t target, uint32_t value, size_t count, uint64_t stream)'),
    copy: library.func('int cuMemcpyDtoDAsync_v2(uint64_t target, uint64_t source, size_t bytes, uint64_t stream)'),
    getContext: library.func('int cuCtxGetCurrent(void* context)'),
    setContext: library.func('int cuCtxSetCurrent(uint64_t context)'),
    retainPrimary: library.func('int cuDevicePrimaryCtxRetain(void* context, int device)'),
  };
}

test('defining a kernel compiles nothing', () => {
  expect(() => withSignature('this is not C')).not.toThrow();
});

describe.each(gpus)('on %s', (device) => {
  let driver: Awaited<ReturnType<typeof openDriver>>;

  beforeAll(async () => {
    driver = await openDriver();
    await compileAll(device);
  });

  describe('compiling', () => {
    test.each([SIGNATURE, 'const float a, const float* __restrict__ x, float* __restrict__ y'])(
      'accepts (%s)',
      async (signature) => {
        const scale = withSignature(signature, '*y = a * *x;');
        await scale.compile(device);
        const y = UVec.scalar('float32', 0);
        scale.launch({ a: 2, x: UVec.scalar('float32', 3), y }, { device, grid: 1, block: 1 });
        expect(y.get(0)).toBe(6);
      },
    );

    test.each([
      ['a read through a pointer that is not const', 'float a, float* x, float* y'],
      ['another scalar type', 'double a, const float* x, float* y'],
      ['another scalar type of the same size', 'int a, const float* x, float* y'],
      ['another element type', 'float a, const int* x, float* y'],
      ['a scalar for a pointer', 'float a, const float* x, unsigned long long y'],
      ['too few parameters', 'float a, const float* x'],
      ['too many parameters', `${SIGNATURE}, int n`],
    ])('refuses %s', async (_, signature) => {
      await expect(withSignature(signature).compile(device)).rejects.toEqual(refusal('COMPILE'));
    });

    test('refuses a bare pointer where a span is passed', async () => {
      const source = 'extern "C" __global__ void take(const int* x) {}';
      const take = kernel({ name: 'take', params: { x: { read: 'int32', as: 'span' } }, source });
      await expect(take.compile(device)).rejects.toEqual(refusal('COMPILE'));
    });

    test('refuses a name that the source does not define', async () => {
      const absent = kernel({ name: 'absent', params: {}, source: 'extern "C" __global__ void other() {}' });
      await expect(absent.compile(device)).rejects.toEqual(refusal('COMPILE'));
    });

    test('refuses broken PTX', async () => {
      const broken = kernel({ name: 'broken', params: {}, ptx: '.version 7.0\nnot an instruction' });
      await expect(broken.compile(device)).rejects.toEqual(refusal('COMPILE', 'DRIVER'));
    });

    test.each(forms)("fails a launch with the compiler's log, %s", async (_, call) => {
      const y = UVec.scalar('float32', 5);
      const broken = withSignature(SIGNATURE, '*y = undeclared_name;');
      const launched = call(broken, 'launch', { a: 1, x: y, y }, { device, threads: 1 });
      await expect(launched).rejects.toEqual(refusal('COMPILE'));
      await expect(launched).rejects.toThrow('undeclared_name');
      expect(y.write((xs) => xs[0])).toBe(5);
    });
  });

  describe('the launch shape', () => {
    function shapeOf(options: object): number[] {
      const out = UVec.zeros('uint32', 7, { device });
      shape.launch({ out }, { device, ...options } as never);
      return [...out.toTypedArray()];
    }

    test.each([
      [{ grid: 3, block: 64 }, [3, 1, 1, 64, 1, 1, 0]],
      [{ grid: [2, 3], block: [4, 5] }, [2, 3, 1, 4, 5, 1, 0]],
      [{ grid: [2, 3, 4], block: [5, 6, 7], sharedBytes: 1024 }, [2, 3, 4, 5, 6, 7, 1024]],
    ])('%j reaches the kernel', (options, expected) => {
      expect(shapeOf(options)).toEqual(expected);
    });

    test.each([1, 256, 100_001])('of %i threads is rounded up to whole blocks', (threads) => {
      const [blocks, , , width] = shapeOf({ threads });
      expect(blocks).toBe(Math.ceil(threads / width));
    });

    test('of no threads runs nothing', () => {
      const x = counting(2, device);
      add.launch({ x, amount: 1, n: 2 }, { device, threads: 0 });
      expect(contents(x)).toEqual([0, 1]);
    });

    test('gives the kernel shared memory', () => {
      const x = counting(256);
      reverse.launch({ x }, { device, grid: 1, block: 256, sharedBytes: 1024 });
      expect(contents(x)).toEqual(range(0, 256).reverse());
    });

    test.each([
      { grid: 1, block: 2048 },
      { grid: [1, 70_000], block: 1 },
      { grid: 1, block: 1, sharedBytes: 1 << 24 },
    ])('%j is more than the GPU allows, and does no harm', (options) => {
      const x = counting(2);
      const launch = () => add.launch({ x, amount: 1, n: 2 }, { device, ...options } as never);
      expect(launch).toThrow(refusal('ARGUMENT', 'DRIVER'));
      addOn(device, x, 10);
      expect(contents(x)).toEqual([10, 11]);
    });
  });

  describe('another user of the driver', () => {
    type Spans = Record<string, DeviceSpan<'int32'>>;

    test.each(forms)('has its work on the stream ordered like a kernel, %s', async (_, call) => {
      const [x, y] = [counting(4, device), counting(6)];
      slowFill(device, x, 7);
      const requests = { x: { read: x }, y: { write: y } };
      const statuses = await call(
        uvec,
        'accessOn',
        device,
        requests,
        (spans: Spans, { stream }: { stream: bigint }) => [
          driver.copy(spans.y.ptr.address, spans.x.ptr.address, spans.x.byteLength, stream),
          driver.memset(spans.y.ptr.offset(5).address, 42, 1, stream),
        ],
      );
      x.fill(9, { device: 'cpu' });
      expect(statuses).toEqual([0, 0]);
      expect(y.read((xs) => [...xs])).toEqual([7, 7, 7, 7, 4, 42]);
    });

    test('queues work on the stream of a lease', () => {
      const v = counting(3);
      const lease = v.lease('overwrite', { device });
      const status = driver.memset(lease.ptr.address, 42, 3, lease.stream);
      lease.release();
      expect(status).toBe(0);
      expect(v.read((xs) => [...xs])).toEqual([42, 42, 42]);
    });

    test('finds the primary context current, whatever was current before', () => {
      const [primary, current] = [new BigUint64Array(1), new BigUint64Array(1)];
      const v = counting(1, device);
      expect(driver.retainPrimary(primary, 0)).toBe(0);
      expect(driver.setContext(0)).toBe(0);
      accessOn(device, { v: { read: v } }, () => driver.getContext(current));
      expect(current).toEqual(primary);
    });

    test('may unbind the context between calls', () => {
      const v = counting(2);
      driver.setContext(0);
      addOn(device, v, 1);
      driver.setContext(0);
      expect(v.read((xs) => [...xs])).toEqual([1, 2]);
    });
  });
});
