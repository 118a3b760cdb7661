import { parentPort, workerData } from 'node:worker_threads';
import task from './task.js';

parentPort.postMessage(await task(workerData));
