// Reading the JSON of a header or an index. A large one is parsed by a thread of its own, off the event loop.
import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { fail, UVecError } from '../../errors/error.js';
import { PACKAGE_ROOT } from '../../native/addon.js';
import { SLICE_BYTES } from '../../run/arrays.js';
import type { FileCall } from '../file-call.js';
import type { Input } from '../input.js';
import type { Loader } from '../loader.js';
import { DESCRIPTIONS, type Kind, type ListingOf, list, type Request } from './listing.js';
import type { Batch } from './listing-thread.js';

/** The safetensors package has the same limit. */
export const MOST_JSON_BYTES = 100_000_000;
/** This holds some thousands of tensors, which are listed sooner than a thread starts. */
const MOST_BYTES_ON_LOOP = 2 ** 19;

async function listInThread<K extends Kind>(request: Request<K>, call: FileCall): Promise<ListingOf<K>> {
  call.wait.signal?.throwIfAborted();
  const { port1: inbox, port2: port } = new MessageChannel();
  let worker: Worker | undefined;
  try {
    // The program's flags may name loaders, or an --input-type that a file cannot have.
    const options = { workerData: { request, port }, transferList: [port, request.bytes.buffer], execArgv: [] };
    worker = new Worker(`${PACKAGE_ROOT}dist/lib/safetensors-listing.js`, options);
    await call.abortable(once(worker, 'exit').catch((error) => Promise.reject(UVecError.from(error))));
    const next = (): unknown => receiveMessageOnPort(inbox)?.message;
    const listing = next() as ListingOf<K>;
    for (let batch = next(); batch; batch = next()) {
      const [name, rows] = batch as Batch;
      listing[name].push(...rows);
      await call.letLoopTurn();
    }
    return listing;
  } finally {
    inbox.close();
    await worker?.terminate();
  }
}

/** Threads run one after another, since each may take many times the memory of its text. */
let lastThread: Promise<unknown> = Promise.resolve();

/** Lists the input's next `length` bytes. The listing has the tensors that the load's options ask for or mention. */
export async function readListing<K extends Kind>(
  kind: K,
  input: Input,
  length: number,
  { call, mentioned }: Loader,
): Promise<ListingOf<K>> {
  const what = DESCRIPTIONS[kind];
  if (length > MOST_JSON_BYTES) fail('LIMIT', `${what} has ${length} bytes, past the limit of 100 MB.`);
  input.checkHas(length, what);
  const request = { kind, bytes: new Uint8Array(length), names: mentioned };
  for (let at = 0; at < length; at += SLICE_BYTES) {
    await call.letLoopTurn();
    request.bytes.set(await input.read(Math.min(SLICE_BYTES, length - at), what), at);
  }
  // Node's permission model forbids threads without --allow-worker.
  if (length <= MOST_BYTES_ON_LOOP || process.permission?.has('worker') === false) return list(request);
  const listed = lastThread.then(() => listInThread(request, call));
  lastThread = Promise.allSettled([listed]).then(() => {});
  return call.abortable(listed);
}
