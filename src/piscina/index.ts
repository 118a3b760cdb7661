// First, so that an application that has bundled uvec is told so before piscina fails in its own way.
import '../native/calls.js';

export type { ChunkInput } from './chunks.js';
export { type MapChunksOptions, UVecPool } from './pool.js';
export type { RunOptions } from './run.js';
export { type Task, task } from './task.js';
