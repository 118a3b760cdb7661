// What the project's own tests and commands reach inside the bundle. The package does not export it.

export { deviceNumber } from './device/devices.js';
export { rehearseWhile } from './device/rehearsals.js';
export { loadCompiler } from './kernel/each-definition.js';
export { gpuOf } from './kernel/targets.js';
export { NO_RECORD } from './lease/claim.js';
export { COPY_LOCKS, words } from './lease/control-block.js';
export { tryFastRead } from './lease/fast-paths.js';
export { lock, unlock } from './lease/locks.js';
export { findAddon } from './native/addon.js';
export { native } from './native/calls.js';
export { generated, MOST_KERNELS } from './ops/generated.js';
export { OperationPlan } from './ops/operation-plan.js';
export { forced } from './ops/products/product.js';
export { allocate } from './run/allocate.js';
export { REGION } from './vector/region.js';
export { auditAsyncCalls } from './wait/blocking-audit.js';
export { run, runAsync, Wait } from './wait/steps.js';
