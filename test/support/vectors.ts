import { type Device, type DType, type ReadonlyUVec, UVec } from 'uvec';
import { onTestFinished } from 'vitest';
import { copyOn } from './kernels.js';

export const NO_COPIES = { count: 0, bytes: 0 };
export const NO_TRANSFERS = { toHost: NO_COPIES, toDevice: NO_COPIES };

export function range(begin: number, end: number): number[] {
  return Array.from({ length: end - begin }, (_, i) => begin + i);
}

export function sum(xs: Iterable<number>): number {
  let total = 0;
  for (const x of xs) total += x;
  return total;
}

export function ints(values: number[], device: Device = 'cpu'): UVec<'int32'> {
  return UVec.from(Int32Array.from(values), { device });
}

/** The int32 values 0 to `length - 1`, valid on `device` only. */
export function counting(length: number, device: Device = 'cpu'): UVec<'int32'> {
  return ints(range(0, length), device);
}

/** The elements, without changing where they are valid. */
export function contents<T extends DType>(v: ReadonlyUVec<T>): (number | bigint)[] {
  return [...v.toTypedArray()];
}

/** The elements as a kernel on `device` sees them. */
export function seenOn(device: Device, v: ReadonlyUVec<'int32'>): number[] {
  const seen = UVec.uninitialized('int32', v.length, { device });
  try {
    copyOn(device, v, seen);
    return [...seen.toTypedArray()];
  } finally {
    seen.dispose();
  }
}

/** Disposes the vector when the test ends, so that the collector cannot change a later test's statistics. */
export function owned<V extends { dispose(): void }>(v: V): V {
  onTestFinished(() => v.dispose());
  return v;
}
