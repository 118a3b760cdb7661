// Prints the microseconds from a process's first product to its result. The arguments are the device, and the operation.
import assert from 'node:assert/strict';
import { type Device, synchronize, Tensor } from 'uvec';
import { matmul, nearest } from 'uvec/ops';
import { since } from '../trial.js';

const [device, name] = process.argv.slice(2) as [Device, string];
const [a, b] = [256, 4096].map((rows) => Tensor.full('float16', [rows, 384], 1, { device }));
synchronize(device);

const started = performance.now();
const result =
  name === 'matmul' ? matmul(a, b.transpose(), { dtype: 'float32' }) : nearest(a, b, 10, { metric: 'dot' }).scores;
assert.equal(result.get(255, 9), 384);
console.log(since(started));
