// An idle thread for bench/benchmarks/host-access.ts: it has read the vector, and keeps it attached.
import { parentPort, workerData } from 'node:worker_threads';
import { type Handle, UVec } from 'uvec';

const vector = UVec.attach(workerData as Handle<'uint32'>);
parentPort?.on('message', () => vector.dispose()); // keeps both the thread and the attachment alive
parentPort?.postMessage(vector.read((elements) => elements[0]));
