export type { ChunkInput } from './chunks.js';
export { type MapChunksOptions, UVecPool } from './pool.js';
export type { RunOptions } from './run.js';
export { type Task, task } from './task.js';
