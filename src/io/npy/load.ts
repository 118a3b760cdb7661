// From a .npy file to a tensor.
import type { FileHandle } from 'node:fs/promises';
import { basename } from 'node:path';
import { type Device, deviceNumber } from '../../device/devices.js';
import { checkOptions } from '../../errors/checks.js';
import { inContext } from '../../errors/error.js';
import { now } from '../../native/clock.js';
import { owningTensor, type Tensor } from '../../tensor/tensor.js';
import { checkSameType, elementLayout } from '../../types/elements.js';
import { checkKeepOn } from '../../vector/keep-on.js';
import { checkLabel } from '../../vector/label.js';
import { type AsyncWaitOptions, Wait } from '../../wait/steps.js';
import { checkPath, readInto, withFile } from '../files.js';
import { fillSlices, uninitializedAsync } from '../slices.js';
import type { NpyType } from './dtypes.js';
import { type Header, readHeader } from './header.js';

export interface LoadOptions<T extends NpyType = NpyType> extends AsyncWaitOptions {
  /** `'cpu'` by default. Memory is taken on that device only. */
  device?: Device;
  /** The type that the file must hold. Nothing is converted. */
  dtype?: T;
  /** The vector's. The file's name by default. */
  label?: string;
  /** Keep a standing copy on this device. See `UVec.keepOn`. */
  keepOn?: Device | null;
}

function swapBytes(bytes: Buffer, size: number): void {
  if (size === 2) bytes.swap16();
  if (size === 4) bytes.swap32();
  if (size === 8) bytes.swap64();
}

async function readElements(
  file: FileHandle,
  header: Header,
  { device, label, keepOn }: { device: Device; label: string; keepOn: Device | null },
  wait: Wait,
): Promise<Tensor> {
  const { dtype, bigEndian, geometry, dataOffset } = header;
  const vector = await uninitializedAsync(dtype, geometry.count, device, wait);
  try {
    vector.label = label;
    await fillSlices(vector, device, wait, async (bytes, at) => {
      await readInto(file, bytes, dataOffset + at);
      if (bigEndian) swapBytes(bytes, elementLayout(dtype).size);
    });
    if (keepOn !== null) await vector.keepOnAsync(keepOn, wait.options);
    return owningTensor(vector, geometry);
  } catch (error) {
    vector.dispose();
    throw error;
  }
}

/** Reads a .npy file into a new vector. The tensor's `vector` is its owner. */
export async function load<T extends NpyType = NpyType>(
  path: string | URL,
  options?: LoadOptions<T>,
): Promise<Tensor<T>> {
  const name = checkPath(path);
  const {
    stream,
    device = stream?.device ?? 'cpu',
    dtype,
    label = basename(name),
    keepOn = null,
    signal,
  } = checkOptions(options);
  checkLabel(label);
  const wanted = dtype === undefined ? undefined : elementLayout(dtype);
  deviceNumber(device);
  checkKeepOn(keepOn);
  const wait = Wait.from(options, false);
  const start = now();
  try {
    return await withFile(name, async (file, fileBytes) => {
      const header = await readHeader((position, length) => readInto(file, Buffer.alloc(length), position), fileBytes);
      if (wanted) checkSameType(elementLayout(header.dtype), wanted, 'the file');
      wait.extend(now() - start);
      wait.signal?.throwIfAborted();
      return (await readElements(file, header, { device, label, keepOn }, wait)) as unknown as Tensor<T>;
    });
  } catch (error) {
    throw error === signal?.reason ? error : inContext(error, `cannot load ${name}`);
  }
}
