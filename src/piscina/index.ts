export type { ChunkInput } from './chunks.js';
export { type MapChunksOptions, type RunOptions, UVecPool } from './pool.js';
export { type Task, task } from './task.js';
