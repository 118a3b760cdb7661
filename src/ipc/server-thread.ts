// The entry of a server's thread. It carries out the commands of server.ts, and answers each.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { markThreadAsLender } from '../lease/describe-record.js';
import { NO_ANCHOR, Storage } from '../lease/storage.js';
import type { DType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { Region } from '../vector/region.js';
import { SocketLender } from './lender.js';
import { type Published, warmUp } from './lending.js';

/**
 * It has no handle, since this thread may be idle and never collect one. The publisher's thread keeps the vector alive
 * until it gets `key` back.
 */
interface Addition extends Omit<Published, 'region'> {
  type: 'add';
  name: string;
  key: number;
  vector: { id: number; dtype: DType; begin: number; end: number; writable: boolean };
}

export type Command =
  Addition | { type: 'remove'; name: string } | { type: 'listen'; path: string } | { type: 'close'; force: boolean };

/** The answer to a command, or the key of a vector that is no longer needed. */
export type Report = { error?: unknown } | number;

markThreadAsLender();
const port = parentPort as MessagePort;
const report = (message: Report): void => port.postMessage(message);
const lender = new SocketLender(workerData);
warmUp().catch(() => {}); // a real loan would meet the same error, and report it

function add({ name, key, vector: { id, dtype, begin, end, writable }, tensor, hasGaps }: Addition): void {
  const region = new Region(new Storage(id, NO_ANCHOR), elementLayout(dtype), begin, end, writable);
  lender.add(name, { region, tensor, hasGaps }, () => report(key));
}

port.on('message', (command: Command) => {
  try {
    if (command.type === 'add') add(command);
    if (command.type === 'remove') lender.remove(command.name);
    if (command.type === 'listen') lender.listen(command.path);
    if (command.type === 'close') lender.close(command.force, () => process.exit());
    report({});
  } catch (error) {
    report({ error });
  }
});
