// Prints the mean microseconds of launches 2 to 1,000 of this process. Its argument is the device.
import assert from 'node:assert/strict';
import { type Device, synchronize, UVec } from 'uvec';
import { addFirst } from '../kernels.js';
import { PAGE } from '../sizes.js';

const LAUNCHES = 1000;
const device = process.argv[2] as Device;
const [x, sum] = [UVec.full('uint32', PAGE, 1, { device }), UVec.zeros('uint32', PAGE, { device })];
addFirst.launch({ x, sum }, { grid: 1, block: 1 });
synchronize(device);

const started = performance.now();
for (let i = 1; i < LAUNCHES; i++) addFirst.launch({ x, sum }, { grid: 1, block: 1 });
synchronize(device);
const time = (performance.now() - started) * 1000;
assert.equal(sum.get(0), LAUNCHES);
console.log(time / (LAUNCHES - 1));
