// What the project's own tests and commands reach inside the bundle. The package does not export it.
export { allocate } from './coherence/allocate.js';
export { COPY_LOCKS, words } from './coherence/board.js';
export { NO_RECORD } from './coherence/claim.js';
export { lock, unlock } from './coherence/locks.js';
export { readAgain } from './coherence/shortcuts.js';
export { findAddon } from './device/addon.js';
export { auditAsyncCalls } from './device/blocking-audit.js';
export { deviceNumber } from './device/devices.js';
export { native, results } from './device/native.js';
export { run, runAsync, Wait } from './device/steps.js';
export { REGION } from './vector/region.js';
