// The parts of a zip archive, with the records that yazl makes around its members. It is imported on first use.
//
// yazl wants every byte of a member in a stream, on one thread, and computes the CRC in JavaScript. So it is told the
// CRC and the length instead, through fields that it does not document. That is why its version is pinned.
import yazl from 'yazl';
import { Checksum } from '../checksum.js';
import type { FileCall } from '../file-call.js';
import { type BytesAndRanges, joined, type Parts, toChunks, withChecksum } from '../parts.js';
import { deflate } from './deflate.js';

export interface Member {
  readonly name: string;
  readonly bytes: number;
  readonly parts: BytesAndRanges;
}

interface Entry {
  crc32: number;
  compressedSize: number;
  state: number;
  getDataDescriptor(): Buffer;
}

interface Undocumented {
  outputStream: { write(record: Buffer): void; end(): void };
  outputStreamCursor: number;
  entries: Entry[];
}

const ENTRY_DONE = 3;
/** A smaller member is copied sooner than it could be handed to another thread. */
const LEAST_JOB_BYTES = 2 ** 17;

class Records {
  readonly #zip = new yazl.ZipFile();
  readonly #inner = this.#zip as unknown as Undocumented;
  readonly #written: Buffer[] = [];
  /** They are kept from yazl until the end, since it searches all of its entries for each new one. */
  readonly #done: Entry[] = [];

  constructor() {
    this.#inner.outputStream = { write: (record) => this.#written.push(record), end() {} };
  }

  header({ name, bytes }: Member, compress: boolean): Buffer {
    // With NumPy's fixed date, equal values give equal files.
    const options = { compress, size: bytes, mtime: new Date(1980, 0), forceDosTimestamp: true };
    this.#zip.addReadStreamLazy(name, options, () => {});
    return Buffer.concat(this.#written.splice(0));
  }

  /** Ends the member whose header was the last. */
  descriptor(checksum: Checksum, compressedSize: number): { length: number; make(): Buffer } {
    const entry = Object.assign(this.#inner.entries.pop() as Entry, { crc32: 0, compressedSize, state: ENTRY_DONE });
    const { length } = entry.getDataDescriptor();
    this.#inner.outputStreamCursor += compressedSize + length;
    this.#done.push(entry);
    return { length, make: () => Object.assign(entry, { crc32: checksum.value }).getDataDescriptor() };
  }

  /** All descriptors must have been made. */
  directory(): Buffer {
    this.#inner.entries = this.#done;
    this.#zip.end();
    return Buffer.concat(this.#written);
  }
}

async function* partsOf(members: Iterable<Member>, compress: boolean, call: FileCall): Parts {
  const records = new Records();
  for (const member of members) {
    await call.letLoopTurn();
    yield records.header(member, compress);
    const checksum = new Checksum();
    const parts = withChecksum(member.parts, checksum);
    if (compress || member.bytes < LEAST_JOB_BYTES) {
      const chunks = toChunks(parts, call);
      let bytes = 0;
      for await (const chunk of compress ? deflate(chunks, member.bytes) : chunks) {
        bytes += chunk.length;
        yield chunk;
      }
      yield records.descriptor(checksum, bytes).make();
    } else {
      yield* parts;
      yield records.descriptor(checksum, member.bytes);
    }
  }
  yield { make: () => records.directory() };
}

export const zip = (members: Iterable<Member>, compress: boolean, call: FileCall): Parts =>
  joined(partsOf(members, compress, call));
