import { DevicePtr, DeviceSpan, kernel, pointer, span, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { number, poke } from '../support/kernels.js';
import { contents, range } from '../support/vectors.js';

const at = (address: bigint) => DevicePtr.from(address, 'float32');

const Job = struct({ factor: 'uint8', values: span('float32'), bias: 'uint16', total: pointer('float32') });

const runJobs = kernel({
  name: 'run_jobs',
  params: { jobs: { read: Job } },
  source: `struct Floats { float* data; unsigned long long length; };
  struct Job { unsigned char factor; Floats values; unsigned short bias; float* total; };
  extern "C" __global__ void run_jobs(const Job* jobs) {
    Job job = jobs[threadIdx.x];
    float total = job.bias;
    for (unsigned long long i = 0; i < job.values.length; i++) total += job.factor * job.values.data[i];
    *job.total = total;
  }`,
  cpu({ jobs }, { memory }) {
    for (const { factor, values, bias, total } of jobs) {
      memory(DeviceSpan.from(total, 1))[0] = memory(values).reduce((sum, x) => sum + factor * x, bias);
    }
  },
});

test('a struct with a span is laid out as the CUDA compiler does', () => {
  const type = struct({ a: 'uint8', b: span('float32'), c: 'uint16' });
  expect(type).toMatchObject({ size: 32, alignment: 8, offsets: { a: 0, b: 8, c: 24 } });
  expect(DevicePtr.from(0x1000n, type).offset(2).address).toBe(0x1040n);
});

describe('DevicePtr', () => {
  test('has an address, which may be null', () => {
    expect(at(0x1000n)).toMatchObject({ address: 0x1000n, isNull: false });
    expect(DevicePtr.null('float32')).toMatchObject({ address: 0n, isNull: true });
  });

  test.each([
    [0x1000n, 3, 0x100cn],
    [0x1000n, -1, 0xffcn],
    [0x1000n, 2 ** 32, 0x4_0000_1000n],
    [0n, -1, 2n ** 64n - 4n],
    [2n ** 64n - 4n, 2, 4n],
  ])('%s moved by %i elements is %s', (address, elements, expected) => {
    expect(at(address).offset(elements).address).toBe(expected);
  });

  test('cast keeps the address and changes the stride', () => {
    expect(at(0x1000n).cast('uint8').offset(1).address).toBe(0x1001n);
    expect(at(0x1000n).cast('float64').offset(1).address).toBe(0x1008n);
  });

  test('compares by unsigned address', () => {
    const [low, high] = [at(0x1000n), at(2n ** 63n)];
    expect([low.equals(at(0x1000n)), low.equals(high)]).toEqual([true, false]);
    expect([low.compare(high), low.compare(at(0x1000n)), high.compare(low)].map(Math.sign)).toEqual([-1, 0, 1]);
  });

  test('prints as hex', () => {
    expect(String(at(0xabc0n))).toMatch(/0x0*abc0/);
  });

  test('refuses what is no address and no offset', () => {
    const refused = refusal('ARGUMENT', 'RANGE');
    for (const address of [-4n, 2n ** 64n, 'here']) expect(() => at(address as bigint)).toThrow(refused);
    expect(() => at(0x1000n).offset(0.5)).toThrow(refused);
  });
});

describe('DeviceSpan', () => {
  const ten = (address = 0x1000n) => DeviceSpan.from(at(address), 10, { writable: true });

  test('view narrows it', () => {
    const part = ten().view(2, 5);
    expect(part.ptr.address).toBe(0x1008n);
    expect(part).toMatchObject({ length: 3, byteLength: 12, writable: true });
    expect(ten().view(10, 10).length).toBe(0);
  });

  test.each([
    [5, 2],
    [0, 11],
    [-1, 2],
    [0.5, 2],
  ])('view(%d, %d) is out of range', (begin, end) => {
    expect(() => ten().view(begin, end)).toThrow(refusal('RANGE'));
  });

  test('readonly gives a span whose views stay so', () => {
    const whole = ten();
    expect([whole.readonly().writable, whole.readonly().view(0, 1).writable, whole.writable]).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('compares by address, then by length', () => {
    const whole = ten();
    const others = [ten(), ten(0x2000n), whole.view(0, 9)];
    expect(others.map((other) => whole.equals(other))).toEqual([true, false, false]);
    expect(others.map((other) => Math.sign(whole.compare(other)))).toEqual([0, -1, 1]);
  });
});

describe.each(allDevices)('on %s', (device) => {
  test('a kernel writes one element through an offset pointer', () => {
    const v = UVec.zeros('float32', 1024, { device });
    const lease = v.lease('write', { device });
    poke.launch({ at: lease.ptr.offset(512), value: 42 }, { device, grid: 1, block: 1 });
    lease.release();
    expect(contents(v)).toEqual(range(0, 1024).map((i) => (i === 512 ? 42 : 0)));
  });

  test('a kernel writes through part of a span', () => {
    const v = UVec.full('int32', 6, 9, { device });
    const lease = v.lease('write', { device });
    number.launch({ out: lease.span.view(2, 5) }, { device, threads: 6 });
    lease.release();
    expect(contents(v)).toEqual([9, 9, 0, 1, 2, 9]);
  });

  test.each(forms)('a kernel follows a span in a struct in a vector, %s', async (_, call) => {
    const [numbers, totals] = [UVec.from(Float32Array.of(1, 2, 3, 4, 5)), UVec.zeros('float32', 3)];
    const [source, target] = [numbers.lease('read', { device }), totals.lease('write', { device })];
    const parts = [source.span.view(0, 2), source.span.view(2, 5), source.span.view(5, 5)];
    const records = parts.map((values, i) => ({ factor: i + 1, values, bias: 1000, total: target.ptr.offset(i) }));
    const jobs = UVec.from(records, { dtype: Job });
    await call(runJobs, 'launch', { jobs }, { device, grid: 1, block: 3 });
    source.release();
    target.release();
    expect(contents(totals)).toEqual([1003, 1024, 1000]);
    expect([jobs.get(1).values.equals(parts[1]), jobs.get(1).total.equals(records[1].total)]).toEqual([true, true]);
  });

  test.each(forms)('floats are never copied into an int32 vector as bits, %s', async (_, call) => {
    const v = UVec.full('int32', 2, 9, { device });
    await expect(call(v, 'copyFrom', Float32Array.of(1, 2))).rejects.toEqual(refusal('DTYPE'));
    expect(contents(v)).toEqual([9, 9]);
  });

  test('a launch checks the kind and type of pointers', () => {
    const launch = (at: unknown) => () => poke.launch({ at: at as never, value: 1 }, { device, threads: 0 });
    expect(launch(DevicePtr.null('int32'))).toThrow(refusal('DTYPE'));
    expect(launch(UVec.zeros('float32', 1))).toThrow(refusal('ARGUMENT'));
  });
});
