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

function readerOf(chunks: AsyncIterator<unknown>, afterReturn = ignore): Reader {
  const close = async (): Promise<unknown> => chunks.return?.();
  return { next: () => chunks.next(), close: () => void close().then(afterReturn, ignore) };
}

export function asReader(source: unknown): Reader | undefined {
  if (source instanceof ReadableStream) {
    const reader = source.getReader();
    return {
      next: () => reader.read() as Promise<IteratorResult<unknown>>,
      close: () => void reader.cancel().catch(ignore),
    };
  }
  if (source instanceof Readable) {
    const chunks = source.on('error', ignore).iterator({ destroyOnReturn: false });
    // The rest of a server's request is thrown away instead, so that its connection can carry the answer, and go on.
    if (typeof (source as IncomingMessage).method === 'string') return readerOf(chunks, () => void source.resume());
    return { next: () => chunks.next(), close: () => void (source.readableEnded || source.destroy()) };
  }
  const iterate = (source as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator];
  return typeof iterate === 'function' ? readerOf(iterate.call(source)) : undefined;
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
  stream.on('error', ignore);
  return {
    write: (chunks, call) => pipeAll(chunks, stream, call.wait.signal),
    destroy: (error) => void stream.destroy(error as Error),
  };
}
