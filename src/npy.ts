// `uvec/npy`: NumPy's files.
export type { NpyType } from './io/npy/dtypes.js';
export { type LoadOptions, load } from './io/npy/load.js';
export { save } from './io/npy/save.js';
