// One process of the service. It borrows the matrix for each request, so the publisher can write between them.
import cluster from 'node:cluster';
import { createServer } from 'node:http';
import { type Device, deviceStatus, init, onDeviceLost } from 'uvec';
import { connect } from 'uvec/ipc';
import { loseGpu } from '../search/lose-gpu.js';
import { bestRows, type Match } from '../search/search.js';

const [path, gpu, port] = process.argv.slice(2) as [string, Device, string];
await init(gpu);
const peer = await connect(path);

async function searchOn(device: Device, document: number): Promise<Match> {
  const loan = await peer.borrow('matrix', 'read', { device, dtype: 'float16' });
  try {
    return bestRows(device, loan.vector, document, 1)[0];
  } finally {
    await loan.release();
  }
}

/** Requests that this process has taken are answered on the CPU if its GPU faults. */
async function search(document: number): Promise<Match> {
  try {
    return await searchOn(gpu, document);
  } catch (error) {
    if (deviceStatus(gpu) !== 'lost') throw error;
    return searchOn('cpu', document);
  }
}

createServer(async ({ url = '' }, response) => {
  const reply = (status: number, body: object): void => {
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  };
  const document = /^\/search\?document=(\d{1,7})$/.exec(url)?.[1];
  if (document === undefined) return reply(400, { error: 'ask for /search?document=NUMBER' });
  try {
    reply(200, { ...(await search(Number(document))), worker: process.pid });
  } catch (error) {
    reply(500, { error: (error as Error).message });
  }
}).listen(Number(port), '127.0.0.1');

// Only a new process gets the GPU back. This one takes no more connections, and ends when it has answered.
onDeviceLost(() => cluster.worker?.disconnect());
process.on('SIGUSR2', () => loseGpu(gpu));
