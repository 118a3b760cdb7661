// The parts in which a format gives its file, and their way to a file or to chunks of bytes.
import type { FileHandle } from 'node:fs/promises';
import { HOST } from '../device/devices.js';
import { type ByteRange, validMask } from '../residency/extents.js';
import { drain, SLICE_BYTES } from '../run/arrays.js';
import { runAsync } from '../wait/steps.js';
import type { Checksum } from './checksum.js';
import type { FileCall } from './file-call.js';
import { writeAt } from './files.js';
import { Transfers } from './transfers.js';

interface SavedRange extends ByteRange {
  /** The range is added to it as it is written. */
  readonly checksum?: Checksum | undefined;
}

/**
 * Bytes that hold checksums. In a file they are made when all ranges have been written, and in a stream when those before
 * them have.
 */
interface Deferred {
  /** Only the last part of a file may leave it out. */
  readonly length?: number;
  make(): Uint8Array | Promise<Uint8Array>;
}

export type Parts = AsyncIterable<Uint8Array | SavedRange | Deferred>;
export type BytesAndRanges = AsyncIterable<Uint8Array | ByteRange>;

/** Less than this is copied sooner than it could be handed to another thread. */
export const JOINED_BYTES: number = 2 ** 17;

/** The same parts, which are added to `checksum`. The bytes must come before the ranges. */
export async function* withChecksum(parts: BytesAndRanges, checksum: Checksum): Parts {
  for await (const part of parts) {
    if (ArrayBuffer.isView(part)) checksum.add(part);
    yield ArrayBuffer.isView(part) ? part : { storage: part.storage, begin: part.begin, end: part.end, checksum };
  }
}

/** Reads the parts for their checksum alone, on the addon's threads. The bytes must come before the ranges. */
export async function addToChecksum(parts: BytesAndRanges, checksum: Checksum, call: FileCall): Promise<void> {
  const transfers = new Transfers(call);
  try {
    for await (const part of parts) {
      if (ArrayBuffer.isView(part)) checksum.add(part);
      else await transfers.write(undefined, 0, part, checksum);
    }
    await transfers.finish();
  } finally {
    transfers.cancel();
  }
}

/** Joins short runs of bytes, and short ranges of the host's, since each write is a round trip to another thread. */
export async function* joined(parts: Parts, call: FileCall): Parts {
  const runs: Uint8Array[] = [];
  let bytes = 0;
  for await (const given of parts) {
    const isShortRange =
      'storage' in given && !given.checksum && given.end - given.begin < JOINED_BYTES && validMask(given) & (1 << HOST);
    const part = isShortRange ? await copyOf(given, call) : given;
    const isShort = ArrayBuffer.isView(part) && part.length < JOINED_BYTES;
    if (isShort) {
      runs.push(part);
      bytes += part.length;
      if (bytes < JOINED_BYTES) continue;
    }
    if (bytes > 0) yield Buffer.concat(runs.splice(0));
    bytes = 0;
    if (!isShort) yield part;
  }
  if (bytes > 0) yield Buffer.concat(runs);
}

async function copyOf(range: SavedRange, call: FileCall): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(range.end - range.begin);
  await runAsync(() => drain(range, bytes, call.waitForOwnCopy()));
  range.checksum?.add(bytes);
  return bytes;
}

/** Each chunk is new memory, since a stream may keep it. */
export async function* toChunks(parts: Parts, call: FileCall): AsyncGenerator<Uint8Array> {
  for await (const part of parts) {
    if (ArrayBuffer.isView(part)) yield part;
    else if ('make' in part) yield part.make();
    else
      for (let begin = part.begin; begin < part.end; begin += SLICE_BYTES) {
        const { storage, checksum } = part;
        yield await copyOf({ storage, begin, end: Math.min(begin + SLICE_BYTES, part.end), checksum }, call);
      }
  }
}

export async function writeToFile(file: FileHandle, parts: Parts, call: FileCall): Promise<void> {
  const transfers = new Transfers(call);
  const deferred = new Map<Deferred, number>();
  const write = (bytes: Uint8Array, position: number): Promise<void> => {
    call.wait.signal?.throwIfAborted();
    return writeAt(file, bytes, position);
  };
  let position = 0;
  try {
    for await (const part of parts) {
      if (ArrayBuffer.isView(part)) await write(part, position);
      else if ('make' in part) deferred.set(part, position);
      else await transfers.write(file, position, part, part.checksum);
      position += 'storage' in part ? part.end - part.begin : (part.length ?? 0);
    }
    await transfers.finish();
    for (const [part, at] of deferred) await write(await part.make(), at);
  } finally {
    transfers.cancel();
  }
}
