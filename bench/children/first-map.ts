// Prints the microseconds from a new expression to its first result. The arguments are the device, and `process` for the
// first expression of the process, or `next` for the slowest of three further ones.
import assert from 'node:assert/strict';
import { type Device, synchronize, UVec } from 'uvec';
import { map } from 'uvec/ops';
import { since } from '../trial.js';

const [device, which] = process.argv.slice(2) as [Device, string];
const [x, y] = [3, 1].map((value) => UVec.from(new Float32Array(1024).fill(value), { device }));
synchronize(device);

function timeOf(fn: (elements: { x: number; y: number }) => number): number {
  const started = performance.now();
  const result = map({ x, y }, fn).toTypedArray();
  const time = since(started);
  assert(result.every((value) => Math.abs(value - fn({ x: 3, y: 1 })) < 1e-5));
  return time;
}

const first = timeOf(({ x, y }) => (x - y) * 2 + 1);
const further = [
  timeOf(({ x, y }) => Math.sqrt((x - 1) ** 2 + y * y)),
  timeOf(({ x, y }) => (x / (1 + Math.exp(-x))) * y),
  timeOf(({ x }) => 0.5 * x * (1 + Math.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))),
];
console.log(which === 'process' ? first : Math.max(...further));
