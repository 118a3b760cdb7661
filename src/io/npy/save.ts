// From a vector or a tensor to a .npy file.

import { show } from '../../errors/checks.js';
import { fail, inContext, isError } from '../../errors/error.js';
import { now } from '../../native/clock.js';
import { type ReadonlyTensor, Tensor } from '../../tensor/tensor.js';
import type { ReadonlyUVec } from '../../vector/uvec.js';
import { UVec } from '../../vector/uvec.js';
import { type AsyncWaitOptions, Wait } from '../../wait/steps.js';
import { checkPath, replaceFile } from '../files.js';
import { readSlices } from '../slices.js';
import { descrOf, type NpyType } from './dtypes.js';
import { formatHeader } from './header.js';

type Source = UVec | Tensor;

/**
 * A private row-major copy, where the data is or else on the host. A lease on the source itself would last as long as
 * the disk takes, and a blocking write by this thread could never get past it.
 */
async function snapshotOf(source: Source, wait: AsyncWaitOptions): Promise<Tensor> {
  try {
    if (source instanceof Tensor) {
      return await source.contiguousAsync({ ...wait, device: source.vector.validOn()[0] });
    }
    const clone = await source.cloneAsync(wait);
    return clone.tensor([clone.length]);
  } catch (error) {
    if (!isError(error, 'OUT_OF_MEMORY')) throw error;
    const tensor = source instanceof Tensor ? source : source.tensor([source.length]);
    return tensor.contiguousAsync({ ...wait, device: 'cpu' });
  }
}

async function write(path: string, source: Source, wait: Wait): Promise<void> {
  const { dtype, label } = source instanceof Tensor ? source.vector : source;
  const descr = descrOf(dtype);
  const { vector, shape } = await snapshotOf(source, wait.options);
  try {
    vector.label = label;
    const start = now();
    await replaceFile(path, async (file) => {
      await file.writeFile(formatHeader(descr, shape));
      wait.extend(now() - start);
      await readSlices(vector, wait, async (bytes) => {
        for (let at = 0; at < bytes.length; ) at += (await file.write(bytes, at)).bytesWritten;
      });
    });
  } finally {
    vector.dispose();
  }
}

/** Writes the elements as they are at one moment, and replaces the file atomically. */
export async function save<T extends NpyType>(
  path: string | URL,
  source: ReadonlyUVec<T> | ReadonlyTensor<T>,
  options?: AsyncWaitOptions,
): Promise<void> {
  const name = checkPath(path);
  if (!(source instanceof UVec || source instanceof Tensor)) {
    fail('ARGUMENT', `what is saved must be a UVec or a Tensor, not ${show(source)}.`);
  }
  const wait = Wait.from(options, false);
  try {
    await write(name, source as Source, wait);
  } catch (error) {
    throw error === wait.signal?.reason ? error : inContext(error, `cannot save ${name}`);
  }
}
