// What the project's own tests and commands reach inside the bundle. The package does not export it.

export { VERDICT_BYTES } from './copy/workspace.js';
export { DEVICE_COUNT, deviceNumber, FIRST_CUDA, FIRST_EMULATED, HOST } from './device/devices.js';
export { NO_RECORD, OVERWRITE, READ, WRITE } from './lease/claim.js';
export * from './lease/control-block.js';
export { tryFastRead } from './lease/fast-paths.js';
export { lock, unlock } from './lease/locks.js';
export { findAddon } from './native/addon.js';
export { BUSY, CROWDED_ARENA, DONE, native, OPERAND_NUMBERS, STALE } from './native/calls.js';
export { BUFFER, EXPOSED, UNFINISHED } from './residency/new-storage.js';
export { allocate } from './run/allocate.js';
export { REGION } from './vector/region.js';
export { auditAsyncCalls } from './wait/blocking-audit.js';
export { run, runAsync, Wait } from './wait/steps.js';
