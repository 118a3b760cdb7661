// `uvec/safetensors`: the files in which models' weights are published.
export type { LoadManyOptions as LoadOptions, Progress, Tensors } from './io/loader.js';
export { type Loaded, load } from './io/safetensors/load.js';
export { type SaveOptions, save } from './io/safetensors/save.js';
export type { SaveTarget } from './io/saver.js';
export type { LoadSource } from './io/source.js';
