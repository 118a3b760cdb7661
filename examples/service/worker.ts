// One process of the service. It borrows the matrix for each request, so the publisher can write between them.
import cluster from 'node:cluster';
import { createServer } from 'node:http';
import { type Device, deviceStatus, init, onDeviceLost } from 'uvec';
import { connect } from 'uvec/ipc';
import { shelfOf } from '../search/embeddings.js';
import { loseGpu } from '../search/lose-gpu.js';
import { bestRows, type Match } from '../search/search.js';

const [path, gpu, port] = process.argv.slice(2) as [string, Device, string];
await init(gpu);
const peer = await connect(path);

interface Query {
  document: number;
  count: number;
  shelf: number;
}

async function searchOn(device: Device, { document, count, shelf }: Query): Promise<Match[]> {
  const matrix = await peer.borrow('matrix', 'read', { device, dtype: 'float16' });
  try {
    const shelves = await peer.borrow('shelves', 'read', { device, dtype: 'uint8' });
    try {
      return bestRows(device, { matrix: matrix.vector, shelves: shelves.vector }, shelf, document, count);
    } finally {
      await shelves.release();
    }
  } finally {
    await matrix.release();
  }
}

/** Requests that this process has taken are answered on the CPU if its GPU faults. */
async function search(query: Query): Promise<Match[]> {
  try {
    return await searchOn(gpu, query);
  } catch (error) {
    if (deviceStatus(gpu) !== 'lost') throw error;
    return searchOn('cpu', query);
  }
}

createServer(async ({ url = '' }, response) => {
  const reply = (status: number, body: object): void => {
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  };
  const given = /^\/search\?document=(\d{1,7})(?:&count=([1-9]\d{0,2}))?(?:&shelf=([1-4]))?$/.exec(url);
  if (!given)
    return reply(400, { error: 'ask for /search?document=NUMBER, perhaps with &count=1 to 999 and &shelf=1 to 4' });
  const document = Number(given[1]);
  const query = { document, count: Number(given[2] ?? 1), shelf: Number(given[3] ?? shelfOf(document)) };
  try {
    reply(200, { matches: await search(query), worker: process.pid });
  } catch (error) {
    reply(500, { error: (error as Error).message });
  }
}).listen(Number(port), '127.0.0.1');

// Only a new process gets the GPU back. This one takes no more connections, and ends when it has answered.
onDeviceLost(() => cluster.worker?.disconnect());
process.on('SIGUSR2', () => loseGpu(gpu));
