// The parts of a zip archive: its members, with the records around them. It is imported on first use, and so is zlib.
import { Checksum } from '../checksum.js';
import type { FileCall } from '../file-call.js';
import { addToChecksum, type BytesAndRanges, JOINED_BYTES, type Parts, toChunks, withChecksum } from '../parts.js';
import { deflate } from './deflate.js';
import { descriptor, directoryEntry, endRecords, header, headerBytes, type ZipMember } from './zip-records.js';

export interface Member {
  readonly name: string;
  readonly bytes: number;
  /** It cannot be read again after the last time. */
  read(isLastTime: boolean): BytesAndRanges;
}

export interface ZipOptions {
  readonly compress: boolean;
  /** The target is a file, so a part can be deferred until the ranges after it have been written. */
  readonly canSeek: boolean;
}

export async function* zip(members: Iterable<Member>, { compress, canSeek }: ZipOptions, call: FileCall): Parts {
  const written: (() => ZipMember)[] = [];
  let position = 0;
  for (const { name, bytes, read } of members) {
    await call.letLoopTurn();
    const [checksum, offset] = [new Checksum(), position];
    let packedBytes = compress ? 0 : bytes;
    const member = (): ZipMember => ({ name, isDeflated: compress, offset, bytes, packedBytes, crc: checksum.value });
    const length = headerBytes(member());
    if (compress) {
      yield header(member());
      for await (const chunk of deflate(toChunks(withChecksum(read(true), checksum), call), bytes)) {
        packedBytes += chunk.length;
        yield chunk;
      }
      const last = descriptor(member());
      position += last.length;
      yield last;
    } else if (bytes < JOINED_BYTES) {
      const chunks: Uint8Array[] = [];
      for await (const chunk of toChunks(withChecksum(read(true), checksum), call)) chunks.push(chunk);
      yield Buffer.concat([header(member()), ...chunks]);
    } else if (canSeek) {
      yield { length, make: () => header(member()) };
      yield* withChecksum(read(true), checksum);
    } else {
      await addToChecksum(read(false), checksum, call);
      yield header(member());
      yield* read(true);
    }
    position += length + packedBytes;
    written.push(member);
  }
  yield { make: () => directory(written, position, call) };
}

async function directory(members: readonly (() => ZipMember)[], begin: number, call: FileCall): Promise<Buffer> {
  const entries: Buffer[] = [];
  for (const member of members) {
    await call.letLoopTurn();
    entries.push(directoryEntry(member()));
  }
  const end = entries.reduce((sum, { length }) => sum + length, begin);
  return Buffer.concat([...entries, endRecords(entries.length, begin, end)]);
}
