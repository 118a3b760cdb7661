// An embedding search whose matrix stays on the GPU, while some workers query it and others append and update rows.
// Nothing here locks: a search sees each append and each update whole or not at all, even as the matrix moves to grow.
import { defaultDevice, UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { DIMENSIONS, embed } from './embeddings.js';

const ROWS = 2048;
const BATCH = 32;
const ROUNDS = ROWS / 2 / BATCH;

const device = process.env.UVEC_DEVICE || defaultDevice() !== 'cpu' ? defaultDevice() : 'emu:0';
console.log(`Device: ${device}${device.startsWith('emu') ? ' (emulated)' : ''}`);

// Row n starts as document n. There is no spare capacity, so the appends must move the matrix.
const matrix = UVec.from(embed(0, ROWS), { device });
const pool = new UVecPool<typeof import('../../workers/search.js')>({
  filename: new URL('../../workers/search.js', import.meta.url).href,
  minThreads: 4,
  maxThreads: 4,
});

// Queries ask for the first half of the rows, and updates replace the second, so every right answer is known.
const batch = { device, matrix, count: BATCH };
const tasks: Promise<number>[] = [];
for (let round = 0; round < ROUNDS; round++) {
  const at = round * BATCH;
  tasks.push(
    pool.run({ ...batch, document: at, row: at }, { name: 'query' }),
    pool.run({ ...batch, document: ROWS + at }, { name: 'append' }),
    pool.run({ ...batch, document: 2 * ROWS + at, row: ROWS / 2 + at }, { name: 'update' }),
  );
}
const correct = (await Promise.all(tasks)).reduce((sum, count) => sum + count);
const asked = tasks.length * BATCH;

console.log(`Matrix: ${ROWS} rows grew to ${matrix.length / DIMENSIONS}, and ${ROUNDS * BATCH} were updated`);
console.log(`${correct} of ${asked} searches found the right row`);
const { bytes } = matrix.transfers().toHost;
const stayed = bytes === 0 && !matrix.validOn().includes('cpu');
console.log(`The matrix ${stayed ? 'never crossed to' : 'is on'} the host: ${bytes} bytes downloaded`);
if (correct !== asked) process.exitCode = 1;

await pool.close();
matrix.dispose();
