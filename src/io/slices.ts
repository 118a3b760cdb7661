// Passing the bytes of a private vector through the host, a slice at a time. No host mirror is made for one on a GPU.
import type { Device } from '../device/devices.js';
import type { DType } from '../types/dtypes.js';
import { UVec } from '../vector/uvec.js';

/** Whole elements of any scalar type, and few enough to swap their bytes in a millisecond or two. */
const SLICE_BYTES = 2 ** 22;

/** `bytes` is good until the promise settles. `at` is where they lie in the vector. */
type Visit = (bytes: Buffer, at: number) => Promise<unknown>;

function asBuffer({ buffer, byteOffset, byteLength }: Readonly<Uint8Array>): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** As `UVec.uninitialized`, but it does not block while a GPU starts or makes room. */
export async function uninitializedAsync<T extends DType>(dtype: T, length: number, device: Device): Promise<UVec<T>> {
  const vector = await UVec.fromAsync([], { dtype, device, capacity: length });
  try {
    await vector.resizeAsync(length, { zero: false, device });
    return vector;
  } catch (error) {
    vector.dispose();
    throw error;
  }
}

/** `onHost` is the slice itself, or if the vector is `staged`, as much of a host vector that all slices share. */
async function eachSlice(
  vector: UVec,
  staged: boolean,
  step: (slice: UVec<'uint8'>, onHost: UVec<'uint8'>) => Promise<void>,
): Promise<void> {
  const bytes = vector.reinterpret('uint8');
  const stage = staged ? await uninitializedAsync('uint8', Math.min(bytes.length, SLICE_BYTES), 'cpu') : undefined;
  try {
    for (const slice of bytes.chunks(SLICE_BYTES)) await step(slice, stage?.view(0, slice.length) ?? slice);
    await stage?.overwriteAsync(() => {}); // waits for the last copy, so that its memory is free on return
  } finally {
    stage?.dispose();
  }
}

/** `fill` sets every byte of each slice, in order. The vector is then valid on `device`. */
export function fillSlices(vector: UVec, device: Device, fill: Visit): Promise<void> {
  return eachSlice(vector, device !== 'cpu', async (slice, onHost) => {
    await onHost.overwriteAsync((bytes) => fill(asBuffer(bytes), slice.begin));
    if (onHost !== slice) await slice.copyFromAsync(onHost, { device });
  });
}

/** `read` is given each slice, in order. */
export function readSlices(vector: UVec, read: Visit): Promise<void> {
  return eachSlice(vector, !vector.validOn().includes('cpu'), async (slice, onHost) => {
    if (onHost !== slice) await onHost.copyFromAsync(slice, { device: 'cpu' });
    await onHost.readAsync((bytes) => read(asBuffer(bytes), slice.begin));
  });
}
