// The thread that lists one large header or index. It posts the listing without its rows, and then those in batches,
// since its receiver would otherwise have to clone all of them in one turn of its event loop.
import { type MessagePort, workerData } from 'node:worker_threads';
import { list, type Request } from './listing.js';

export type Batch = [list: 'tensors' | 'metadata', rows: never[]];

const BATCH_ROWS = 1024;

const { request, port } = workerData as { request: Request; port: MessagePort };
const listing = list(request);
port.postMessage({ ...listing, tensors: [], metadata: [] });
for (const name of ['tensors', 'metadata'] as const) {
  const rows = listing[name];
  for (let at = 0; at < rows.length; at += BATCH_ROWS) port.postMessage([name, rows.slice(at, at + BATCH_ROWS)]);
}
