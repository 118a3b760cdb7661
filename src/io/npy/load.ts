// From a .npy file to a tensor.
import type { Tensor } from '../../tensor/tensor.js';
import type { ScalarType } from '../../types/dtypes.js';
import { type LoadOptions as AnyLoadOptions, LOAD_OPTIONS, Loader } from '../loader.js';
import type { LoadSource } from '../source.js';
import type { NpyType } from './dtypes.js';
import { readHeader } from './header.js';

export interface LoadOptions<T extends ScalarType = NpyType> extends AnyLoadOptions<T> {}

/** Reads a .npy file into a new vector. The tensor's `vector` is its owner. */
export function load<T extends ScalarType = NpyType>(source: LoadSource, options?: LoadOptions<T>): Promise<Tensor<T>> {
  return Loader.run(source, options, LOAD_OPTIONS, async (loader) => {
    const { input, content } = await loader.source.open(loader.call);
    const header = await readHeader(input, loader.typeWanted());
    loader.admit(header);
    loader.checkTotal();
    const tensor = await loader.take(loader.source.fileName, header, input);
    // A file may go on, since NumPy appends one array to another.
    if (!content) await input.checkEnded();
    return tensor as unknown as Tensor<T>;
  });
}
