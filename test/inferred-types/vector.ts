// Checked by `npm run typecheck`, never run.
import {
  type Device,
  type DType,
  defaultDevice,
  type Handle,
  type ReadonlyHandle,
  type ReadonlyUVec,
  UVec,
} from 'uvec';
import { expectTypeOf } from 'vitest';

const floats = UVec.zeros('float32', 4);
const longs = UVec.zeros('int64', 4);
const halves = UVec.zeros('float16', 4);

export function creation() {
  expectTypeOf(floats).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.dtype).toEqualTypeOf<'float32'>();
  expectTypeOf(UVec.full('uint8', 4, 1, { device: defaultDevice() })).toEqualTypeOf<UVec<'uint8'>>();
  expectTypeOf(UVec.uninitialized('bfloat16', 4)).toEqualTypeOf<UVec<'bfloat16'>>();
  expectTypeOf(UVec.scalar('uint64', 1n)).toEqualTypeOf<UVec<'uint64'>>();
  expectTypeOf(UVec.from(new Float64Array(1))).toEqualTypeOf<UVec<'float64'>>();
  expectTypeOf(UVec.from(new Uint16Array(1))).toEqualTypeOf<UVec<'uint16'>>();
  expectTypeOf(UVec.from(new BigInt64Array(1))).toEqualTypeOf<UVec<'int64'>>();
  expectTypeOf(UVec.from(Buffer.alloc(1))).toEqualTypeOf<UVec<'uint8'>>();
  expectTypeOf(UVec.from([1, 2], { dtype: 'int16' })).toEqualTypeOf<UVec<'int16'>>();
  expectTypeOf(UVec.fromAsync(new Int32Array(1))).toEqualTypeOf<Promise<UVec<'int32'>>>();
  expectTypeOf<'cpu' | 'cuda' | 'cuda:1' | 'emu:3'>().toExtend<Device>();
  expectTypeOf<'int8' | 'bfloat16'>().toExtend<DType>();

  // @ts-expect-error no such element type
  UVec.zeros('float', 4);
  // @ts-expect-error no such device
  UVec.zeros('float32', 4, { device: 'gpu' });
  // @ts-expect-error a plain array has no element type of its own
  UVec.from([1, 2]);
  // @ts-expect-error only 64-bit integers take a bigint
  UVec.full('float32', 4, 1n);
}

export function hostArrays() {
  expectTypeOf(UVec.zeros('int8', 1).toTypedArray()).toExtend<Int8Array>();
  expectTypeOf(UVec.zeros('uint8', 1).toTypedArray()).toExtend<Uint8Array>();
  expectTypeOf(UVec.zeros('int16', 1).toTypedArray()).toExtend<Int16Array>();
  expectTypeOf(UVec.zeros('uint16', 1).toTypedArray()).toExtend<Uint16Array>();
  expectTypeOf(UVec.zeros('int32', 1).toTypedArray()).toExtend<Int32Array>();
  expectTypeOf(UVec.zeros('uint32', 1).toTypedArray()).toExtend<Uint32Array>();
  expectTypeOf(UVec.zeros('int64', 1).toTypedArray()).toExtend<BigInt64Array>();
  expectTypeOf(UVec.zeros('uint64', 1).toTypedArray()).toExtend<BigUint64Array>();
  expectTypeOf(UVec.zeros('float16', 1).toTypedArray()).toExtend<Uint16Array>();
  expectTypeOf(UVec.zeros('bfloat16', 1).toTypedArray()).toExtend<Uint16Array>();
  expectTypeOf(UVec.zeros('float32', 1).toTypedArray()).toExtend<Float32Array>();
  expectTypeOf(UVec.zeros('float64', 1).toTypedArray()).toExtend<Float64Array>();
}

export function elements() {
  expectTypeOf(floats.get(0)).toEqualTypeOf<number>();
  expectTypeOf(halves.get(0)).toEqualTypeOf<number>();
  expectTypeOf(longs.get(0)).toEqualTypeOf<bigint>();
  expectTypeOf(longs.getAsync(0)).toEqualTypeOf<Promise<bigint>>();
  longs.set(0, 1n);
  longs.fill(1);
  floats.copyFrom(new Float32Array(4));
  floats.copyFrom(floats.readonly());

  // @ts-expect-error only 64-bit integers take a bigint
  floats.set(0, 1n);
  // @ts-expect-error the element types differ
  floats.copyFrom(new Int32Array(4));
  // @ts-expect-error the element types differ
  floats.copyFrom(halves);
  // @ts-expect-error the element types differ
  floats.copyTo(new Float64Array(4));
}

export function views() {
  expectTypeOf(floats.view(1)).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.splitAt(1)[1]).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.split(2)[0]).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.chunks(2)[0]).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.chunksExact(2).remainder).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(floats.reinterpret('uint8')).toEqualTypeOf<UVec<'uint8'>>();
  expectTypeOf(floats).toExtend<Disposable>();
}

export function readonlyVectors() {
  const reader = floats.readonly();
  expectTypeOf(reader).toEqualTypeOf<ReadonlyUVec<'float32'>>();
  expectTypeOf(floats).toExtend<ReadonlyUVec<'float32'>>();
  expectTypeOf(reader).not.toExtend<UVec<'float32'>>();
  expectTypeOf(reader.view(1)).toEqualTypeOf<ReadonlyUVec<'float32'>>();
  expectTypeOf(reader.chunks(2)[0]).toEqualTypeOf<ReadonlyUVec<'float32'>>();
  expectTypeOf(reader.reinterpret('uint8')).toEqualTypeOf<ReadonlyUVec<'uint8'>>();

  // @ts-expect-error read-only
  reader.write(() => {});
  // @ts-expect-error read-only
  reader.overwriteAsync(() => {});
  // @ts-expect-error read-only
  reader.set(0, 1);
  // @ts-expect-error read-only
  reader.fill(1);
  // @ts-expect-error read-only
  reader.copyFrom(floats);
  // @ts-expect-error read-only
  reader.lease('write');
}

export function handles() {
  expectTypeOf(floats.share()).toEqualTypeOf<Handle<'float32'>>();
  expectTypeOf(floats.transfer()).toEqualTypeOf<Handle<'float32'>>();
  expectTypeOf(floats.readonly().share()).toEqualTypeOf<ReadonlyHandle<'float32'>>();
  expectTypeOf(UVec.attach(floats.share())).toEqualTypeOf<UVec<'float32'>>();
  expectTypeOf(UVec.attach(floats.readonly().share())).toEqualTypeOf<ReadonlyUVec<'float32'>>();
  expectTypeOf<ReadonlyHandle<'float32'>>().not.toExtend<Handle<'float32'>>();
  expectTypeOf<Handle<'int32'>>().not.toExtend<Handle<'float32'>>();
}
