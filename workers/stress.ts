// The task of the stress harness.
export { default } from '../stress/worker.js';
