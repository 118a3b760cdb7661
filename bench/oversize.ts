// Transforms a host vector that is larger than the GPU, chunk by chunk, and checks every element.
//
//   npm run bench:oversize -- [GIBIBYTES] [DEVICE]
import assert from 'node:assert/strict';
import { type Device, defaultDevice, memoryStats, setMemoryLimit, synchronize, UVec } from 'uvec';
import { addToAll } from './kernels.js';
import { ELEMENT_BYTES, GiB, MiB } from './sizes.js';

const length = (128 * MiB) / ELEMENT_BYTES;
/** Chunks get different amounts, so that one in the place of another shows. */
const AMOUNTS = [1, 2, 3, 4, 5, 6, 7];

const [gibibytes = '100', device = defaultDevice()] = process.argv.slice(2) as [string?, Device?];
assert(/^[1-9]\d*$/.test(gibibytes), `the size must be a whole number of GiB, not '${gibibytes}'`);

function timed(work: string, fn: () => void): void {
  const started = performance.now();
  fn();
  console.log(`${work}: ${((performance.now() - started) / 1000).toFixed(1)} s`);
}

function counting(first: number): UVec<'uint32'> {
  const values = new Uint32Array(length);
  for (let i = 0; i < length; i++) values[i] = first + i;
  return UVec.from(values);
}

setMemoryLimit(device, Infinity, { spill: true });
const vector = UVec.uninitialized('uint32', (Number(gibibytes) * GiB) / ELEMENT_BYTES);
const chunks = vector.chunks(length);
const amountOf = (index: number): number => AMOUNTS[index % AMOUNTS.length];

timed(`fill ${gibibytes} GiB on the host`, () => {
  const start = counting(0);
  for (const chunk of chunks) chunk.copyFrom(start);
});
timed(`transform it on ${device}`, () => {
  for (const [index, elements] of chunks.entries()) {
    addToAll.launch({ elements, length, amount: amountOf(index) }, { device, threads: length });
  }
  synchronize(device);
});
console.log(`at most ${(memoryStats(device).peakBytes / GiB).toFixed(1)} GiB were on ${device}`);
timed('bring it back, and check every element on the host', () => {
  const expected = AMOUNTS.map(counting);
  vector.evict(device);
  for (const [index, chunk] of chunks.entries())
    assert(chunk.equals(expected[amountOf(index) - 1]), `chunk ${index} is wrong`);
});
