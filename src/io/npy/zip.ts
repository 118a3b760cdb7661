// The members of a zip archive, as inputs. It is imported on first use, and so is yauzl.
import yauzl from 'yauzl';
import { show } from '../../errors/checks.js';
import { fail, UVecError } from '../../errors/error.js';
import { ChunkInput, type Input } from '../input.js';
import type { Loader } from '../loader.js';
import { type Content, inputOf, sizeOf } from '../source.js';
import { chunkBytesFor, inflate, inflateAtOnce } from './deflate.js';
import { DEFLATED, SEE_ZIP64, STORED } from './zip-records.js';

const OTHER_METHODS: Record<number, string> = { 9: 'Deflate64', 12: 'bzip2', 14: 'LZMA', 93: 'Zstandard', 95: 'xz' };
/** The highest compression ratio that deflate can reach. */
const BEST_RATIO = 1032;
const MOST_MEMBERS = 2 ** 20;
/** The fixed parts of an entry in the directory and of the archive's last record, and where that has the directory's size and offset. */
const [ENTRY_BYTES, END_BYTES, SIZE_IN_END] = [46, 22, 12];
/** Inflating this much takes about a millisecond. */
const MOST_INFLATED_AT_ONCE = 2 ** 18;
/** So many deflated bytes hold a usual header, and at most about as much as may be inflated at once. */
const START_BYTES = 256;
const SAVE_AGAIN = 'Write it again with numpy.savez(new, **dict(numpy.load(old))).';

type Done = (error: Error | null, bytes?: number) => void;

/** Turns an error of yauzl or zlib into a coded one. The file system's errors and ours are thrown as they are. */
function explain(error: NodeJS.ErrnoException): never {
  if (error instanceof UVecError || error.syscall) throw error;
  if (error.code === 'ERR_BUFFER_TOO_LARGE')
    fail('LENGTH', 'it goes on after the bytes that the archive claims for it.');
  if (error.code === 'Z_BUF_ERROR' || /truncated|EOF|overflows|size mismatch/.test(error.message))
    fail('LENGTH', `the archive is truncated or damaged: ${error.message}`);
  return fail('ARGUMENT', `the archive is damaged: ${error.message}`);
}

async function* chunksOf(input: Input, chunkBytes: number): AsyncIterable<Buffer> {
  while (input.position < input.size) yield input.read(Math.min(chunkBytes, input.size - input.position), 'a member');
}

/**
 * The first bytes are inflated in this thread, since a stream of zlib's takes longer to set up than a small member or a
 * header takes. The stream starts only if more are asked for.
 */
async function* inflated(deflated: Input, wanted: number, bytes: number): AsyncGenerator<Buffer> {
  try {
    const isAll = wanted > 0 && Math.max(bytes, deflated.size) <= MOST_INFLATED_AT_ONCE;
    let given = 0;
    if (isAll || wanted === 0) {
      const start = await deflated.peek(isAll ? deflated.size : START_BYTES);
      const first = inflateAtOnce(start, start.length === deflated.size, isAll ? bytes : 0);
      yield first;
      if (start.length === deflated.size) return;
      given = first.length;
    }
    for await (const chunk of inflate(chunksOf(deflated, chunkBytesFor(wanted)), wanted)) {
      yield chunk.subarray(given);
      given = Math.max(given - chunk.length, 0);
    }
  } catch (error) {
    explain(error as Error);
  }
}

/** yauzl's own readers make a trip through the event loop for each field. */
class Reader extends yauzl.RandomAccessReader {
  readonly #content: Content;

  constructor(content: Content) {
    super();
    this.#content = content;
  }

  override read(target: Buffer, at: number, length: number, position: number, done: Done): void {
    const content = this.#content;
    const has = Math.max(Math.min(length, sizeOf(content) - position), 0);
    const bytes = Buffer.isBuffer(content) ? content.subarray(position, position + has) : content.read(position, has);
    Promise.resolve(bytes)
      .then((source) => source.copy(target, at))
      .then((count) => done(null, count), done);
  }
}

export class Zip {
  /** In the order of the directory. A name may occur twice. */
  readonly members: [name: string, yauzl.Entry][] = [];
  readonly #loader: Loader;
  readonly #content: Content;
  readonly #size: number;
  readonly #directory: yauzl.ZipFile;
  readonly #starts = new Map<yauzl.Entry, number>();

  private constructor(loader: Loader, content: Content, directory: yauzl.ZipFile) {
    this.#loader = loader;
    this.#content = content;
    this.#size = sizeOf(content);
    this.#directory = directory;
  }

  static async open(loader: Loader, content: Content): Promise<Zip> {
    // yauzl would refuse names that are unsafe as paths, which these never become.
    const options = { autoClose: false, decodeStrings: false };
    const opening = yauzl.fromRandomAccessReaderPromise(new Reader(content), sizeOf(content), options);
    const zip = new Zip(loader, content, await opening.catch(explain));
    if (zip.#directory.entryCount > MOST_MEMBERS) fail('LIMIT', `it has more than ${MOST_MEMBERS} members.`);
    await zip
      .#list()
      .catch((error) => (error === loader.call.wait.signal?.reason ? Promise.reject(error) : explain(error)));
    return zip;
  }

  /** Gives `use` the member's bytes, of which it means to read about `bytes`. */
  async read<R>(member: yauzl.Entry, bytes: number, use: (input: Input) => Promise<R>): Promise<R> {
    const { compressionMethod: method, compressedSize, uncompressedSize } = member;
    if (member.isEncrypted()) fail('ARGUMENT', 'it is encrypted. Unzip the archive with its password first.');
    if (method !== STORED && method !== DEFLATED)
      fail(
        'ARGUMENT',
        `it is compressed with ${OTHER_METHODS[method] ?? `method ${method}`}. Zip it again with deflate.`,
      );
    if (uncompressedSize > compressedSize * BEST_RATIO)
      fail('LENGTH', `its ${compressedSize} compressed bytes cannot hold the ${uncompressedSize} that it claims.`);
    const begin = this.#starts.get(member) ?? (await this.#locate(member));
    const raw = inputOf(this.#content, this.#loader.call, begin, compressedSize);
    if (method === STORED) return use(raw);
    const chunks = inflated(raw, bytes, uncompressedSize);
    return use(new ChunkInput(chunks, uncompressedSize, this.#loader.call)).finally(() => chunks.return(undefined));
  }

  /** Returns where a member's bytes begin. No CRC covers its name, so the two copies of the name are compared. */
  async #locate(member: yauzl.Entry): Promise<number> {
    const { fileDataStart, fileName } = await this.#directory.readLocalFileHeaderPromise(member).catch(explain);
    if (!fileName.equals(member.fileNameRaw))
      fail('ARGUMENT', `the archive is damaged: its directory has another name for ${show(fileName.toString())}.`);
    this.#starts.set(member, fileDataStart);
    return fileDataStart;
  }

  async #list(): Promise<void> {
    let [bytes, listedBytes] = [0, 0];
    for await (const entry of this.#directory.eachEntry()) {
      this.#loader.call.wait.signal?.throwIfAborted();
      await this.#loader.call.letLoopTurn();
      bytes += entry.compressedSize;
      listedBytes += ENTRY_BYTES + entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;
      if (bytes > this.#size) fail('LENGTH', 'its members overlap, or claim more bytes than it has.');
      const name = yauzl.getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, true);
      this.members.push([name, entry]);
    }
    await this.#checkAllListed(listedBytes);
  }

  /**
   * yauzl goes by the count of entries, so with one that is too low the last members would be dropped. It also goes by the
   * directory's offset, which in the second of two joined archives leads into the first.
   */
  async #checkAllListed(listedBytes: number): Promise<void> {
    const end = this.#size - this.#directory.comment.length - END_BYTES;
    const read = (at: number, bytes: number): Promise<Buffer> =>
      inputOf(this.#content, this.#loader.call, at, bytes).read(bytes, 'its directory');
    const fields = await read(end + SIZE_IN_END, 8);
    const [directoryBytes, offset] = [fields.readUInt32LE(0), fields.readUInt32LE(4)];
    const after = offset + directoryBytes;
    if (offset !== SEE_ZIP64 && after + END_BYTES <= end && (await read(after, 4)).equals(await read(end, 4)))
      fail('ARGUMENT', `it is several archives, one after the other. ${SAVE_AGAIN} That keeps the last.`);
    if (directoryBytes !== SEE_ZIP64 && directoryBytes >= listedBytes + ENTRY_BYTES)
      fail(
        'ARGUMENT',
        `the archive is damaged: its directory has more members than the ${this.members.length} that it counts. ${SAVE_AGAIN}`,
      );
  }
}
