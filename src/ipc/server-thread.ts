// The entry of a server's thread. It carries out the commands of server.ts, and answers each.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { attach, type ReadonlyHandle } from '../vector/handles.js';
import { SocketLender } from './lender.js';
import type { TensorLayout } from './protocol.js';

export type Command =
  | { type: 'add'; name: string; handle: ReadonlyHandle; tensor: TensorLayout | undefined }
  | { type: 'remove'; name: string }
  | { type: 'listen'; path: string }
  | { type: 'close'; force: boolean };

const port = parentPort as MessagePort;
const lender = new SocketLender(workerData);

port.on('message', (command: Command) => {
  try {
    if (command.type === 'add')
      lender.published.set(command.name, { region: attach(command.handle, undefined), tensor: command.tensor });
    if (command.type === 'remove') lender.published.delete(command.name);
    if (command.type === 'listen') lender.listen(command.path);
    if (command.type === 'close') lender.close(command.force, () => process.exit());
    port.postMessage(undefined);
  } catch (error) {
    port.postMessage(error);
  }
});
