// What a load reads: a file, bytes, or chunks as they arrive. It owns all that has to be closed afterwards.
import { basename, dirname } from 'node:path';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { SLICE_BYTES } from '../run/arrays.js';
import type { FileCall } from './file-call.js';
import { absolute, asPath, openTemporary, writeAt } from './files.js';
import { asBytes, ChunkInput, FileInput, type Input } from './input.js';
import { OpenFile } from './open-file.js';
import { asReader, type Reader } from './streams.js';

/** A file's name or URL, its bytes, or chunks of them as from a `Readable` or a response's `body`. */
export type LoadSource = string | URL | ArrayBufferView | ArrayBufferLike | AsyncIterable<Uint8Array>;

/** Bytes that can be read in any order. */
export type Content = OpenFile | Buffer;

export const sizeOf = (content: Content): number => (Buffer.isBuffer(content) ? content.length : content.size);

export function inputOf(content: Content, call: FileCall, begin = 0, size = sizeOf(content)): Input {
  if (!Buffer.isBuffer(content)) return new FileInput(content, begin, size);
  return new ChunkInput([content.subarray(begin, begin + size)].values(), size, call);
}

/** A longer stream that has to be kept whole goes to a temporary file. */
const MOST_BYTES_IN_MEMORY = 2 ** 24;

export class Source {
  readonly path: string | undefined;
  /** Of `path`, as of the call. */
  readonly folder: string | undefined;
  readonly bytes: Buffer | undefined;
  readonly #chunks: Reader | undefined;
  readonly #files = new Set<{ close(): unknown }>();

  constructor(given: unknown) {
    this.path = asPath(given);
    this.folder = this.path && dirname(absolute(this.path));
    this.bytes = asBytes(given);
    this.#chunks = asReader(given);
    if (this.path === undefined && !this.bytes && !this.#chunks)
      fail(
        'ARGUMENT',
        `the source must be a file's name, a file: URL, bytes or a stream, such as a response's body, not ${show(given)}.`,
      );
  }

  get isStream(): boolean {
    return this.#chunks !== undefined;
  }

  get name(): string {
    return this.path ?? (this.bytes ? 'the bytes' : 'the stream');
  }

  get fileName(): string | undefined {
    return this.path && basename(this.path);
  }

  /** Opens the whole source. A stream has no `content`, since it cannot be read in any order. */
  async open(call: FileCall): Promise<{ input: Input; content?: Content }> {
    if (this.#chunks) return { input: new ChunkInput(this.#chunks, Infinity, call) };
    const content = this.bytes ?? (await this.openFile(this.path as string, call));
    return { input: inputOf(content, call), content };
  }

  async openFile(path: string, call: FileCall): Promise<OpenFile> {
    const file = await OpenFile.open(path, call);
    this.#files.add(file);
    return file;
  }

  /** Transfers that have been queued go on, since each has a descriptor of its own. */
  closeFile(file: OpenFile): void {
    this.#files.delete(file);
    file.close();
  }

  /** Keeps all of the stream. `checkSize` may refuse each size that it is about to reach. */
  async spool(stream: ChunkInput, checkSize: (bytes: number) => void): Promise<Content> {
    const next = async (): Promise<Buffer> => {
      const bytes = await stream.next(SLICE_BYTES);
      checkSize(stream.position);
      return bytes;
    };
    // Only the pages that are written take memory.
    const start = Buffer.allocUnsafeSlow(MOST_BYTES_IN_MEMORY);
    let [bytes, kept] = [await next(), 0];
    for (; bytes.length > 0 && stream.position <= start.length; bytes = await next()) kept += bytes.copy(start, kept);
    if (bytes.length === 0) return start.subarray(0, kept);
    const file = await openTemporary();
    this.#files.add(file);
    await writeAt(file, start.subarray(0, kept), 0);
    for (; bytes.length > 0; bytes = await next()) await writeAt(file, bytes, stream.position - bytes.length);
    return new OpenFile(file.fd, stream.position, () => {});
  }

  async close(): Promise<void> {
    this.#chunks?.close();
    await Promise.all([...this.#files].map((file) => file.close()));
  }
}
