// An embedding search whose matrix stays on the GPU, while some workers query it and others append and update rows.
// Nothing here locks: a search sees each append and each update whole or not at all, even as the matrix moves to grow.
//
// The matrix has a keepOn copy on the host, so searches go on there if the GPU faults. `--lose-gpu` shows that.
import { parseArgs } from 'node:util';
import { defaultDevice } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { BATCH, DIMENSIONS, rowsFor, shelvesFor } from './embeddings.js';
import { loseGpu } from './lose-gpu.js';

const ROWS = 2048;
const ROUNDS = ROWS / 2 / BATCH;

const { values: flags } = parseArgs({ options: { 'lose-gpu': { type: 'boolean' } } });
const device = process.env.UVEC_DEVICE || defaultDevice() !== 'cpu' ? defaultDevice() : 'emu:0';
console.log(`Device: ${device}${device.startsWith('emu') ? ' (emulated)' : ''}`);

// Row n starts as document n. There is no spare capacity, so the appends must move the matrix.
const matrix = rowsFor(0, ROWS, device);
const shelves = shelvesFor(ROWS, 2 * ROWS);
for (const vector of [matrix, shelves]) vector.keepOn('cpu');
const pool = new UVecPool<typeof import('../../workers/search.js')>({
  filename: new URL('../../workers/search.js', import.meta.url).href,
  minThreads: 4,
  maxThreads: 4,
});

async function report(batches: Promise<number>[], circumstance: string): Promise<void> {
  const correct = (await Promise.all(batches)).reduce((sum, count) => sum + count);
  const asked = batches.length * BATCH;
  console.log(`${correct} of ${asked} searches found the right row${circumstance}`);
  if (correct !== asked) process.exitCode = 1;
}

// Queries ask for the first half of the rows, and updates replace the second, so every right answer is known.
const batch = { device, matrix, shelves, count: BATCH };
const tasks: Promise<number>[] = [];
for (let round = 0; round < ROUNDS; round++) {
  const at = round * BATCH;
  tasks.push(
    pool.run({ ...batch, document: at, row: at }, { name: 'query' }),
    pool.run({ ...batch, document: ROWS + at }, { name: 'append' }),
    pool.run({ ...batch, document: 2 * ROWS + at, row: ROWS / 2 + at }, { name: 'update' }),
  );
}
await report(tasks, '');
console.log(`Matrix: ${ROWS} rows grew to ${matrix.length / DIMENSIONS}, and ${ROUNDS * BATCH} were updated`);

if (flags['lose-gpu']) {
  for (const vector of [matrix, shelves]) await vector.prefetch('cpu'); // a write whose copy is still under way would be lost with the GPU
  console.log((await loseGpu(device)).message);
  // These are the rows that were updated on the GPU.
  const again = Array.from({ length: ROUNDS }, (_, round) => {
    const at = round * BATCH;
    return pool.run({ ...batch, document: 2 * ROWS + at, row: ROWS / 2 + at }, { name: 'query' });
  });
  await report(again, ` with the matrix on ${matrix.validOn()}`);
}

await pool.close();
matrix.dispose();
shelves.dispose();
