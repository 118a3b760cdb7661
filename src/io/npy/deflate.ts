// Chunks of bytes through Node's zlib, which reads only a few chunks ahead.
import { once } from 'node:events';
import { pipeline, Readable, type Transform } from 'node:stream';
import { createDeflateRaw, createInflateRaw } from 'node:zlib';

type Chunks = AsyncIterable<Uint8Array>;

/** Of the chunks in which about `bytes` bytes are best passed. An archive may have thousands of tiny members. */
export const chunkBytesFor = (bytes: number): number => Math.min(Math.max(bytes, 2 ** 10), 2 ** 20);

/** However it ends, the source has ended before it. */
async function* through(source: Chunks, transform: Transform): AsyncGenerator<Buffer> {
  const chunks = Readable.from(source, { highWaterMark: 1 });
  const closed = once(chunks, 'close').catch(() => {});
  try {
    yield* pipeline(chunks, transform, () => {});
  } finally {
    chunks.destroy();
    await closed;
  }
}

export const deflate = (source: Chunks, bytes: number): AsyncGenerator<Buffer> =>
  through(source, createDeflateRaw({ chunkSize: chunkBytesFor(bytes) }));

export const inflate = (source: Chunks, bytes: number): AsyncGenerator<Buffer> =>
  through(source, createInflateRaw({ chunkSize: chunkBytesFor(bytes) }));
