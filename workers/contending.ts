// The task of bench/benchmarks/contention.ts.
export { contend as default } from '../bench/contending.js';
