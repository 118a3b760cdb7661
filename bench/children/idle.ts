// Prints the growth of resident memory for each idle vector, less its contents. Its argument is their number.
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
const vectors: UVec<'uint32'>[] = Array(count).fill(sample);

const before = await residentBytes();
for (let i = 0; i < count; i++) vectors[i] = UVec.full('uint32', sample.length, i);
const after = await residentBytes();

assert.equal(memoryStats('cpu').mirrors, count + 1);
for (let i = 0; i < count; i += 97) assert.equal(vectors[i].get(0), i);
process.stdout.write(`${(after - before) / count - sample.byteLength}\n`, () => process.exit());
