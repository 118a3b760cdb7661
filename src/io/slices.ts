// Passing the bytes of a private vector through the host, a slice at a time. No host mirror is made for one on a GPU.

import type { Device } from '../device/devices.js';
import { now } from '../native/clock.js';
import type { DType } from '../types/dtypes.js';
import { uninitializedSteps } from '../vector/create.js';
import { UVec } from '../vector/uvec.js';
import { runAsync, type Wait } from '../wait/steps.js';

/** Whole elements of any scalar type, and few enough to swap their bytes in a millisecond or two. */
const SLICE_BYTES = 2 ** 22;

/** `bytes` is good until the promise settles. `at` is where they lie in the vector. */
type Visit = (bytes: Buffer, at: number) => Promise<unknown>;

function asBuffer({ buffer, byteOffset, byteLength }: Readonly<Uint8Array>): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** A timeout covers the waits for leases and queued work, and not the time that the file system takes. */
async function outsideTimeout<R>(wait: Wait, work: () => Promise<R>): Promise<R> {
  const start = now();
  const result = await work();
  wait.extend(now() - start);
  wait.signal?.throwIfAborted();
  return result;
}

/** As `UVec.uninitialized`, but it does not block while a GPU starts or makes room. */
export async function uninitializedAsync<T extends DType>(
  dtype: T,
  length: number,
  device: Device,
  wait: Wait,
): Promise<UVec<T>> {
  return new UVec(await runAsync(() => uninitializedSteps(dtype, length, { device }, wait)));
}

/** `onHost` is the slice itself, or if the vector is `staged`, as much of a host vector that all slices share. */
async function eachSlice(
  vector: UVec,
  staged: boolean,
  wait: Wait,
  step: (slice: UVec<'uint8'>, onHost: UVec<'uint8'>) => Promise<void>,
): Promise<void> {
  const bytes = vector.reinterpret('uint8');
  const stage = staged
    ? await uninitializedAsync('uint8', Math.min(bytes.length, SLICE_BYTES), 'cpu', wait)
    : undefined;
  try {
    for (const slice of bytes.chunks(SLICE_BYTES)) await step(slice, stage?.view(0, slice.length) ?? slice);
    await stage?.overwriteAsync(() => {}, wait.options); // waits for the last copy, so that its memory is free on return
  } finally {
    stage?.dispose();
  }
}

/** `fill` sets every byte of each slice, in order. The vector is then valid on `device`. */
export function fillSlices(vector: UVec, device: Device, wait: Wait, fill: Visit): Promise<void> {
  return eachSlice(vector, device !== 'cpu', wait, async (slice, onHost) => {
    await onHost.overwriteAsync(
      (bytes) => outsideTimeout(wait, () => fill(asBuffer(bytes), slice.begin)),
      wait.options,
    );
    if (onHost !== slice) await slice.copyFromAsync(onHost, { device, ...wait.options });
  });
}

/** `read` is given each slice, in order. */
export function readSlices(vector: UVec, wait: Wait, read: Visit): Promise<void> {
  return eachSlice(vector, !vector.validOn().includes('cpu'), wait, async (slice, onHost) => {
    if (onHost !== slice) await onHost.copyFromAsync(slice, { device: 'cpu', ...wait.options });
    await onHost.readAsync((bytes) => outsideTimeout(wait, () => read(asBuffer(bytes), slice.begin)), wait.options);
  });
}
