// A publisher or a borrower for benchmarks/ipc.ts. The arguments are the socket and the device. It answers each line.
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { type Device, init, type ReadonlyUVec, synchronize, UVec } from 'uvec';
import { connect, publish } from 'uvec/ipc';
import { nearest, scope } from 'uvec/ops';
import { DIMENSIONS } from '../../examples/search/embeddings.js';
import { since } from '../trial.js';

const [path, device] = process.argv.slice(2) as [string, Device];
await init(device);
let matrix: ReadonlyUVec<'float16'>;

const commands: Record<string, (argument: number) => unknown> = {
  start: () => 0,
  async publish(bytes) {
    const own = UVec.full('float16', bytes / 2, 1 / DIMENSIONS, { device });
    matrix = own;
    await publish(path, { matrix: own });
    createServer((socket) => socket.on('data', (data) => socket.write(data))).listen(`${path}.echo`);
    synchronize(device);
  },
  copiedBytes: () => Object.values(matrix.transfers()).reduce((sum, { bytes }) => sum + bytes, 0),
  /** Gives its microseconds, and keeps the loan. */
  async borrow() {
    const peer = await connect(path);
    const started = performance.now();
    ({ vector: matrix } = await peer.borrow('matrix', 'read', { device, dtype: 'float16' }));
    return since(started);
  },
  last: () => matrix.get(matrix.length - 1) * DIMENSIONS,
  /** All rows are alike, so the first wins. */
  search: () => scope(() => nearest(matrix.view(0, DIMENSIONS), matrix, 1, { metric: 'dot', device }).indices.get(0)),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, argument] = line.split(' ');
  console.log(await commands[name](Number(argument)));
}
process.exit();
