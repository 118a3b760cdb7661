// The thread of bench/benchmarks/recovery.ts that takes a write lease and keeps it until it is terminated.
import { parentPort, workerData } from 'node:worker_threads';
import { type Handle, UVec } from 'uvec';

UVec.attach(workerData as Handle).write(() => {
  parentPort?.postMessage('held');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});
