// The parts of a zip archive, with the records that yazl makes around them. It is imported on first use.
//
// yazl wants every byte of a member in a stream, on one thread, and computes the CRC in JavaScript. So it is told the
// CRC and the length instead, through fields that it does not document. That is why its version is pinned.
import yazl from 'yazl';
import { Checksum } from '../checksum.js';
import type { FileCall } from '../file-call.js';
import { type Parts, toChunks, withChecksum } from '../saver.js';
import { deflate } from './deflate.js';

export interface Member {
  readonly name: string;
  readonly bytes: number;
  readonly parts: Parts;
}

interface Undocumented {
  outputStream: { write(record: Buffer): void; end(): void };
  outputStreamCursor: number;
  readonly entries: { crc32: number; compressedSize: number; state: number; getDataDescriptor(): Buffer }[];
}

const ENTRY_DONE = 3;
/** Fewer bytes than this are copied sooner than another thread could write them, so such parts are joined. */
const SMALL_BYTES = 2 ** 17;

class Records {
  readonly #zip = new yazl.ZipFile();
  readonly #inner = this.#zip as unknown as Undocumented;
  readonly #written: Buffer[] = [];

  constructor() {
    this.#inner.outputStream = { write: (record) => this.#written.push(record), end() {} };
  }

  before({ name, bytes }: Member, compress: boolean): Buffer {
    // With NumPy's fixed date, equal values give equal files.
    const options = { compress, size: bytes, mtime: new Date(1980, 0), forceDosTimestamp: true };
    this.#zip.addReadStreamLazy(name, options, () => {});
    return Buffer.concat(this.#written.splice(0));
  }

  after(crc32: number, compressedSize: number): Buffer {
    const { entries } = this.#inner;
    const entry = Object.assign(entries[entries.length - 1], { crc32, compressedSize, state: ENTRY_DONE });
    const descriptor = entry.getDataDescriptor();
    this.#inner.outputStreamCursor += compressedSize + descriptor.length;
    return descriptor;
  }

  directory(): Buffer {
    this.#zip.end();
    return Buffer.concat(this.#written.splice(0));
  }
}

async function* partsOf(members: Iterable<Member>, compress: boolean, call: FileCall): Parts {
  const records = new Records();
  for (const member of members) {
    await call.letLoopTurn();
    const checksum = new Checksum();
    const parts = withChecksum(member.parts, checksum);
    let compressedSize = compress ? 0 : member.bytes;
    yield records.before(member, compress);
    if (compress)
      for await (const chunk of deflate(toChunks(parts, call), member.bytes)) {
        compressedSize += chunk.length;
        yield chunk;
      }
    else yield* member.bytes < SMALL_BYTES ? toChunks(parts, call) : parts;
    yield records.after(checksum.value, compressedSize);
  }
  yield records.directory();
}

export async function* zip(members: Iterable<Member>, compress: boolean, call: FileCall): Parts {
  const small: Uint8Array[] = [];
  let bytes = 0;
  for await (const part of partsOf(members, compress, call)) {
    const isSmall = ArrayBuffer.isView(part) && part.length < SMALL_BYTES;
    if (bytes >= (isSmall ? SMALL_BYTES : 1)) {
      yield Buffer.concat(small.splice(0));
      bytes = 0;
    }
    if (isSmall) {
      small.push(part);
      bytes += part.length;
    } else yield part;
  }
  if (bytes > 0) yield Buffer.concat(small);
}
