// Checked by `npm run typecheck`, never run.
import { access, accessAsync, accessOn, DevicePtr, DeviceSpan, type Lease, UVec } from 'uvec';
import { expectTypeOf } from 'vitest';

const x = UVec.zeros('float32', 4);
const y = UVec.zeros('int64', 4);

export function callbacks() {
  expectTypeOf(x.read((xs) => xs[0])).toEqualTypeOf<number>();
  expectTypeOf(y.write((ys) => ys[0])).toEqualTypeOf<bigint>();
  expectTypeOf(x.readAsync((xs) => xs[0])).toEqualTypeOf<Promise<number>>();
  expectTypeOf(y.writeAsync(async (ys) => ys[0])).toEqualTypeOf<Promise<bigint>>();
  x.overwrite((xs) => {
    expectTypeOf(xs).toExtend<Float32Array>();
    xs[0] = 1;
  });
  x.read((xs) => {
    // @ts-expect-error the array of a read lease is read-only
    xs[0] = 1;
  });
}

export function waits(signal: AbortSignal) {
  x.read(() => {}, { timeoutMs: 5 });
  x.readAsync(() => {}, { timeoutMs: 5, signal });
  // @ts-expect-error a blocked thread cannot see a signal
  x.read(() => {}, { signal });
}

export function severalVectors() {
  const result = access({ x: { read: x.readonly() }, y: { write: y } }, (arrays) => {
    expectTypeOf(arrays.y).toExtend<BigInt64Array>();
    arrays.y[0] = 1n;
    // @ts-expect-error the array of a read lease is read-only
    arrays.x[0] = 1;
    // @ts-expect-error it was not asked for
    arrays.z;
    return arrays.x[0];
  });
  expectTypeOf(result).toEqualTypeOf<number>();
  expectTypeOf(accessAsync({ y: { overwrite: y } }, async ({ y }) => y[0])).toEqualTypeOf<Promise<bigint>>();

  accessOn('cuda:0', { x: { read: x }, y: { write: y } }, (spans, { stream }) => {
    expectTypeOf(spans.x).toExtend<DeviceSpan<'float32'>>();
    expectTypeOf(spans.y).toExtend<DeviceSpan<'int64'>>();
    expectTypeOf(stream).toExtend<bigint | undefined>();
  });

  // @ts-expect-error read-only
  access({ x: { write: x.readonly() } }, () => {});
}

export function leases() {
  const lease = x.lease('write');
  expectTypeOf(lease).toExtend<Lease>();
  expectTypeOf(lease).toExtend<Disposable>();
  expectTypeOf(lease.array).toExtend<Float32Array | undefined>();
  expectTypeOf(lease.ptr).toEqualTypeOf<DevicePtr<'float32'>>();
  expectTypeOf(lease.span).toExtend<DeviceSpan<'float32'>>();
  expectTypeOf(x.leaseAsync('read')).resolves.toExtend<Lease>();
  // @ts-expect-error no such mode
  x.lease('modify');
}

export function pointers() {
  const ptr = DevicePtr.from(0x1000n, 'float32');
  expectTypeOf(ptr.address).toEqualTypeOf<bigint>();
  expectTypeOf(ptr.offset(1)).toEqualTypeOf<DevicePtr<'float32'>>();
  expectTypeOf(ptr.cast('uint8')).toEqualTypeOf<DevicePtr<'uint8'>>();
  expectTypeOf(DeviceSpan.from(ptr, 4, { writable: true }).view(0, 2)).toExtend<DeviceSpan<'float32'>>();
}
