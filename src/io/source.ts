// What a load reads: a file, bytes, or chunks as they arrive. It owns all that has to be closed afterwards.
import type { FileHandle } from 'node:fs/promises';
import { basename } from 'node:path';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { FileCall } from './file-call.js';
import { asPath, openTemporary, openToRead, sizeOf, writeAt } from './files.js';
import { asBytes, ChunkInput, FileInput, type Input } from './input.js';

/** A file's name or URL, its bytes, or chunks of them as from a `Readable` or a response's `body`. */
export type LoadSource = string | URL | ArrayBufferView | ArrayBufferLike | AsyncIterable<Uint8Array>;

/** Bytes that can be read in any order. */
export interface Content {
  readonly data: FileHandle | Buffer;
  readonly size: number;
}

export class Source {
  readonly path: string | undefined;
  readonly bytes: Buffer | undefined;
  readonly #chunks: AsyncIterable<unknown> | undefined;
  readonly #call: FileCall;
  readonly #files: FileHandle[] = [];
  #stream: ChunkInput | undefined;

  constructor(given: unknown, call: FileCall) {
    this.#call = call;
    this.path = asPath(given);
    this.bytes = asBytes(given);
    if (this.path !== undefined || this.bytes) return;
    if (typeof (given as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] !== 'function')
      fail(
        'ARGUMENT',
        `the source must be a file's name, a file: URL, bytes or a stream, such as a response's body, not ${show(given)}.`,
      );
    this.#chunks = given as AsyncIterable<unknown>;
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

  /** All of it. A stream has no content that can be read in any order. */
  async open(): Promise<{ input: Input; content?: Content }> {
    if (this.#chunks) {
      this.#stream = new ChunkInput(this.#chunks[Symbol.asyncIterator](), Infinity, this.#call);
      return { input: this.#stream };
    }
    const content = this.bytes
      ? { data: this.bytes, size: this.bytes.length }
      : await this.openFile(this.path as string);
    return { input: this.inputOf(content), content };
  }

  async openFile(path: string): Promise<Content> {
    const file = await openToRead(path);
    this.#files.push(file);
    return { data: file, size: await sizeOf(file) };
  }

  inputOf({ data, size: whole }: Content, begin = 0, size = whole): Input {
    if (!Buffer.isBuffer(data)) return new FileInput(data, begin, size);
    return new ChunkInput([data.subarray(begin, begin + size)].values(), size, this.#call);
  }

  /** Writes the stream to a temporary file. `checkSize` may refuse each size that it is about to reach. */
  async spool(checkSize: (bytes: number) => void): Promise<Content> {
    const [stream, file] = [this.#stream as ChunkInput, await openTemporary()];
    this.#files.push(file);
    for (;;) {
      const bytes = await stream.next(Infinity);
      if (bytes.length === 0) return { data: file, size: stream.position };
      checkSize(stream.position);
      await writeAt(file, bytes, stream.position - bytes.length);
    }
  }

  async close(): Promise<void> {
    this.#stream?.close();
    await Promise.all(this.#files.map((file) => file.close()));
  }
}
