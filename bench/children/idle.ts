// Prints the growth of resident memory for each idle vector, less its contents. Its argument is their number.
// As many are made beforehand, so that what grows only once, such as V8's young generation, is not counted.
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { memoryStats, UVec } from 'uvec';
import { collectGarbage } from '../garbage.js';

async function residentBytes(): Promise<number> {
  collectGarbage();
  await setImmediate(); // finalizers
  collectGarbage();
  return process.memoryUsage.rss();
}

const count = Number(process.argv[2]);
const sample = UVec.zeros('uint32', 4);
const vectors: UVec<'uint32'>[] = Array(2 * count).fill(sample);

function make(first: number): Promise<number> {
  for (let i = first; i < first + count; i++) vectors[i] = UVec.full('uint32', sample.length, i);
  return residentBytes();
}

const before = await make(0);
const after = await make(count);

assert.equal(memoryStats('cpu').mirrors, 2 * count + 1);
for (let i = 0; i < count; i += 97) assert.equal(vectors[i].get(0), i);
process.stdout.write(`${(after - before) / count - sample.byteLength}\n`, () => process.exit());
