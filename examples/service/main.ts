// The embedding search as an HTTP service on localhost. Its processes share one growing matrix, and one that dies is replaced.
//
//   curl 'http://127.0.0.1:8080/search?document=7&count=3&shelf=1'
//   kill -USR2 PID     makes a kernel of that worker fault
import cluster from 'node:cluster';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { defaultDevice } from 'uvec';
import { publish } from 'uvec/ipc';
import { BATCH, rowsFor, shelfOf, shelvesFor } from '../search/embeddings.js';

const [ROWS, MOST_ROWS] = [4096, 8192];

const { values: flags } = parseArgs({
  options: { port: { type: 'string', default: '8080' }, workers: { type: 'string', default: '3' } },
});
const device = process.env.UVEC_DEVICE || defaultDevice() !== 'cpu' ? defaultDevice() : 'emu:0';

// This process runs no kernel for a request, so no request can take the matrix away.
const folder = mkdtempSync(join(tmpdir(), 'uvec-service-'));
const [matrix, shelves] = [rowsFor(0, ROWS, device), shelvesFor(ROWS, MOST_ROWS)];
const server = await publish(join(folder, 'vectors.sock'), { matrix: matrix.readonly(), shelves: shelves.readonly() });

let isStopping = false;

async function stop(): Promise<void> {
  isStopping = true;
  for (const worker of Object.values(cluster.workers ?? {})) worker?.kill();
  await server.close();
  rmSync(folder, { recursive: true, force: true });
}

function startWorker(): void {
  let hasServed = false;
  const worker = cluster.fork();
  worker.on('listening', ({ port }) => {
    hasServed = true;
    console.log(`Worker ${worker.process.pid} serves http://127.0.0.1:${port}/search?document=7 on ${device}`);
  });
  worker.on('exit', () => {
    if (isStopping) return;
    console.log(`Worker ${worker.process.pid} has ended`);
    if (hasServed) return startWorker();
    process.exitCode = 1; // its successor could not start either
    stop();
  });
}

const exec = fileURLToPath(new URL('./worker.js', import.meta.url));
cluster.setupPrimary({ exec, args: [server.path, device, flags.port] });
for (let count = 0; count < Number(flags.workers); count++) startWorker();
process.on('SIGINT', stop).on('SIGTERM', stop);

// New documents keep coming. An append waits for the loans that are out, and a row is listed once it is there.
for (let document = ROWS; document < MOST_ROWS && !isStopping; document += BATCH) {
  const rows = rowsFor(document, BATCH, 'cpu');
  await matrix.appendAsync(rows);
  rows.dispose();
  await shelves.view(document, document + BATCH).fillAsync(shelfOf(document));
  await setTimeout(250);
}
