// Prints the microseconds from defining an `each` kernel to having its first result. The argument is the device.
import assert from 'node:assert/strict';
import { type Device, kernel, synchronize, UVec } from 'uvec';
import { since } from '../trial.js';

const device = process.argv[2] as Device;
const [x, y] = [3, 1].map((value) => UVec.from(new Float32Array(1024).fill(value), { device }));
synchronize(device);

const started = performance.now();
const saxpy = kernel({
  name: 'saxpy',
  params: { a: 'float32', x: { read: 'float32' }, y: { write: 'float32' } },
  each(i, { a, x, y }) {
    y[i] += a * x[i];
  },
});
saxpy.launch({ a: 2, x, y }, { device, threads: x.length });
const result = y.toTypedArray();
const time = since(started);

assert(result.every((value) => value === 7));
console.log(time);
