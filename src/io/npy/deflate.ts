// Chunks of bytes through Node's zlib, which reads only a few chunks ahead.
import { once } from 'node:events';
import { pipeline, Readable, type Transform } from 'node:stream';
import { constants, createDeflateRaw, createInflateRaw, deflateRawSync, inflateRawSync } from 'node:zlib';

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

/** Deflating this much takes about a millisecond. A stream takes longer to set up than less does. */
const MOST_DEFLATED_AT_ONCE = 2 ** 15;

export async function* deflate(source: Chunks, bytes: number): AsyncGenerator<Buffer> {
  const options = { chunkSize: chunkBytesFor(bytes) };
  if (bytes > MOST_DEFLATED_AT_ONCE) return yield* through(source, createDeflateRaw(options));
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) chunks.push(chunk);
  yield deflateRawSync(Buffer.concat(chunks), options);
}

/** `deflated` may be only the start of the data. `bytes` is what it must not exceed, or 0 if that is not known. */
export function inflateAtOnce(deflated: Uint8Array, isWhole: boolean, bytes: number): Buffer {
  const finishFlush = isWhole ? constants.Z_FINISH : constants.Z_SYNC_FLUSH;
  return inflateRawSync(deflated, {
    finishFlush,
    chunkSize: chunkBytesFor(bytes + 1),
    ...(bytes > 0 && { maxOutputLength: bytes }),
  });
}

export const inflate = (source: Chunks, bytes: number): AsyncGenerator<Buffer> =>
  through(source, createInflateRaw({ chunkSize: chunkBytesFor(bytes) }));
