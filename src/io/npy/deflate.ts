// Chunks of bytes through Node's zlib, which reads only a few chunks ahead.
import { once } from 'node:events';
import { pipeline, Readable, type Transform } from 'node:stream';
import { createDeflateRaw, createInflateRaw } from 'node:zlib';

type Chunks = AsyncIterable<Uint8Array>;

/** Chunks are about as large as their member, since an archive may have thousands of tiny members. */
export const chunkBytesFor = (bytes: number): number => Math.min(Math.max(bytes, 2 ** 10), 2 ** 20);

/** However the generator ends, the source has been closed by then. */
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
