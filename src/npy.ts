// `uvec/npy`: NumPy's files.
export type { Progress, Tensors } from './io/loader.js';
export type { NpyType } from './io/npy/dtypes.js';
export { type LoadOptions, load } from './io/npy/load.js';
export { type LoadArchiveOptions, loadArchive } from './io/npy/load-archive.js';
export { save } from './io/npy/save.js';
export { type SaveArchiveOptions, saveArchive } from './io/npy/save-archive.js';
export type { SaveTarget } from './io/saver.js';
export type { LoadSource } from './io/source.js';
