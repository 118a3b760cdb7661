// What a load reads: a file, bytes, or chunks as they arrive. It owns all that has to be closed afterwards.
import type { FileHandle } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { FileCall } from './file-call.js';
import { absolute, asPath, describeFile, openTemporary, openToRead, writeAt } from './files.js';
import { asBytes, ChunkInput, FileInput, type Input } from './input.js';
import { asReader, type Reader } from './streams.js';

/** A file's name or URL, its bytes, or chunks of them as from a `Readable` or a response's `body`. */
export type LoadSource = string | URL | ArrayBufferView | ArrayBufferLike | AsyncIterable<Uint8Array>;

/** Bytes that can be read in any order. */
export interface Content {
  readonly data: FileHandle | Buffer;
  readonly size: number;
}

interface FileContent extends Content {
  readonly data: FileHandle;
  readonly version: string;
}

export function inputOf({ data, size: whole }: Content, call: FileCall, begin = 0, size = whole): Input {
  if (!Buffer.isBuffer(data)) return new FileInput(data, begin, size);
  return new ChunkInput([data.subarray(begin, begin + size)].values(), size, call);
}

export class Source {
  readonly path: string | undefined;
  /** Of `path`, as of the call. */
  readonly folder: string | undefined;
  readonly bytes: Buffer | undefined;
  readonly #chunks: Reader | undefined;
  readonly #files = new Set<FileHandle>();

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
    const content = this.bytes
      ? { data: this.bytes, size: this.bytes.length }
      : await this.openFile(this.path as string);
    return { input: inputOf(content, call), content };
  }

  async openFile(path: string): Promise<FileContent> {
    const file = await openToRead(path);
    this.#files.add(file);
    return { data: file, ...(await describeFile(file, path)) };
  }

  /** Transfers that have been queued go on, since each has a descriptor of its own. */
  closeFile({ data: file }: FileContent): Promise<void> {
    this.#files.delete(file);
    return file.close();
  }

  /** Writes the stream to a temporary file. `checkSize` may refuse each size that it is about to reach. */
  async spool(stream: ChunkInput, checkSize: (bytes: number) => void): Promise<Content> {
    const file = await openTemporary();
    this.#files.add(file);
    for (;;) {
      const bytes = await stream.next(Infinity);
      if (bytes.length === 0) return { data: file, size: stream.position };
      checkSize(stream.position);
      await writeAt(file, bytes, stream.position - bytes.length);
    }
  }

  async close(): Promise<void> {
    this.#chunks?.close();
    await Promise.all([...this.#files].map((file) => file.close()));
  }
}
