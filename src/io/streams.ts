// Users' streams, as a load reads them and a save writes them. Each is taken over before anything can fail.
import type { IncomingMessage } from 'node:http';
import { finished, Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fail } from '../errors/error.js';
import type { FileCall } from './file-call.js';

export interface Reader extends AsyncIterator<unknown> {
  /** It does not wait, since a source that is stuck would never answer. */
  close(): void;
}

export interface Writer {
  /** Ends the stream afterwards. */
  write(chunks: AsyncIterable<Uint8Array>, call: FileCall): Promise<void>;
  destroy(error: unknown): void;
}

/** The call's own promise reports the error. */
const ignore = (): void => {};

const [beingRead, beingWritten] = [new WeakSet<object>(), new WeakSet<object>()];

/** Two calls at once on one stream would mix their chunks. Web streams have locks of their own. Gives what ends the use. */
function take(stream: object, call: 'load' | 'save'): () => void {
  const inUse = call === 'load' ? beingRead : beingWritten;
  if (inUse.has(stream))
    fail('ARGUMENT', `another ${call} is using the stream. Give each ${call} a stream of its own.`);
  inUse.add(stream);
  return () => void inUse.delete(stream);
}

function readerOf(chunks: AsyncIterator<unknown>, afterReturn = ignore): Reader {
  const close = async (): Promise<unknown> => chunks.return?.();
  return { next: () => chunks.next(), close: () => void close().then(afterReturn, ignore) };
}

function nodeReaderOf(source: Readable): Reader {
  const chunks = source.on('error', ignore).iterator({ destroyOnReturn: false });
  // The rest of a server's request is thrown away instead, so that its connection can carry the answer, and go on.
  if (typeof (source as IncomingMessage).method === 'string') return readerOf(chunks, () => void source.resume());
  return { next: () => chunks.next(), close: () => void (source.readableEnded || source.destroy()) };
}

export function asReader(source: unknown): Reader | undefined {
  if (source instanceof ReadableStream) {
    const reader = source.getReader();
    return {
      next: () => reader.read() as Promise<IteratorResult<unknown>>,
      close: () => void reader.cancel().catch(ignore),
    };
  }
  const iterate = (source as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator];
  if (typeof iterate !== 'function') return undefined;
  // Any other iterable may give each load an iterator of its own.
  const stream = source instanceof Readable ? source : iterate.call(source);
  const release = take(stream, 'load');
  const { next, close } = stream instanceof Readable ? nodeReaderOf(stream) : readerOf(stream);
  return {
    next,
    close() {
      release();
      close();
    },
  };
}

/** Node's `pipeline` never settles once other code has ended the stream. */
async function pipeAll(chunks: AsyncIterable<Uint8Array>, stream: Writable, signal?: AbortSignal): Promise<void> {
  let isWhole = false;
  async function* all(): AsyncGenerator<Uint8Array> {
    yield* chunks;
    isWhole = true;
  }
  const endedEarly = new Promise<void>((resolve) => {
    finished(stream, { readable: false }, (error) => error || isWhole || resolve());
  });
  try {
    await Promise.race([pipeline(all(), stream, signal ? { signal } : {}), endedEarly]);
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  }
  if (!isWhole)
    fail('ARGUMENT', 'other code has ended it. Give each save a stream of its own, and let the save end it.');
}

export function asWriter(target: unknown): Writer | undefined {
  if (target instanceof WritableStream) {
    const writer = target.getWriter();
    return {
      async write(chunks, call) {
        for await (const chunk of chunks) await call.abortable(writer.write(chunk));
        await call.abortable(writer.close());
      },
      destroy: (error) => void writer.abort(error).catch(ignore),
    };
  }
  // An HTTP response is not of the class.
  const stream = (target ?? {}) as Writable;
  if (![stream.write, stream.end, stream.on, stream.destroy].every((each) => typeof each === 'function'))
    return undefined;
  const release = take(stream, 'save');
  stream.on('error', ignore);
  return {
    write: (chunks, call) => pipeAll(chunks, stream, call.wait.signal).then(release),
    destroy(error) {
      release();
      stream.destroy(error as Error);
    },
  };
}
