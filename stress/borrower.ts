// A process that borrows the shared vectors for one worker. The arguments are the socket and the GPUs.
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { type Device, init } from 'uvec';
import { connect } from 'uvec/ipc';
import { codeOf } from './errors.js';

export interface Errand {
  id: number;
  vector: number;
  begin: number;
  end: number;
  mode: 'read' | 'write' | 'overwrite';
  /** Where the loan is, and where each half of it is written. */
  devices: Device[];
  stamp: number;
  lingers: boolean;
  timeoutMs: number | undefined;
}

export interface Answer {
  id: number;
  /** What the range held when it was borrowed. */
  seen?: Uint32Array;
  error?: { code: string; message: string };
}

const [path, ...gpus] = process.argv.slice(2);
process.on('disconnect', () => process.exit());
await Promise.all(gpus.map((gpu) => init(gpu as Device)));
const peer = await connect(path);

async function run({
  vector: name,
  begin,
  end,
  mode,
  devices,
  stamp,
  lingers,
  timeoutMs,
}: Errand): Promise<Uint32Array> {
  const loan = await peer.borrow(String(name), mode, { device: devices[0], begin, end, timeoutMs, dtype: 'uint32' });
  const seen = mode === 'overwrite' ? new Uint32Array() : await loan.vector.toTypedArrayAsync();
  const halves = 'fill' in loan.vector && mode !== 'read' ? loan.vector.splitAt((end - begin) >> 1) : [];
  halves[0]?.fill(stamp, { device: devices[1] });
  await (lingers ? delay(1) : nextTurn());
  halves[1]?.fill(stamp, { device: devices[2] });
  // All of it has been written, so disposal must poison nothing.
  await (stamp % 2 ? loan.release() : loan[Symbol.asyncDispose]());
  return seen;
}

const answer = (message: Answer): void => void process.send?.(message);

process.on('message', (errand: Errand) => {
  const { id } = errand;
  run(errand).then(
    (seen) => answer({ id, seen }),
    (error) => answer({ id, error: { code: codeOf(error), message: String(error) } }),
  );
});
answer({ id: 0 });
