// Messages on a stream of bytes. Each is its length as a little-endian uint32, and then that much JSON in UTF-8.
const HEAD_BYTES = 4;

const usualFrame = Buffer.allocUnsafeSlow(4096);

/** The buffer is good until the next call. */
export function encodeFrame(message: object): [buffer: Buffer, bytes: number] {
  const text = JSON.stringify(message);
  const buffer =
    HEAD_BYTES + 3 * text.length <= usualFrame.length
      ? usualFrame
      : Buffer.allocUnsafe(HEAD_BYTES + Buffer.byteLength(text));
  const bytes = buffer.write(text, HEAD_BYTES);
  buffer.writeUInt32LE(bytes);
  return [buffer, HEAD_BYTES + bytes];
}

export class FrameReader {
  readonly #mostBytes: number;
  /** The start of a message, and how many more bytes it needs before it is worth looking at. */
  #parts: Buffer[] = [];
  #missing = 0;

  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes;
  }

  get isInMessage(): boolean {
    return this.#parts.length > 0;
  }

  /** Gives the messages that these bytes complete, and keeps no hold on them. Undefined stands for rubbish, and is last. */
  read(chunk: Buffer, count: number): unknown[] {
    let [bytes, end] = [chunk, count];
    if (this.isInMessage) {
      this.#parts.push(Buffer.from(chunk.subarray(0, count)));
      this.#missing -= count;
      if (this.#missing > 0) return [];
      bytes = Buffer.concat(this.#parts.splice(0));
      end = bytes.length;
    }
    const messages: unknown[] = [];
    for (let at = 0; at < end; ) {
      const length = at + HEAD_BYTES <= end ? bytes.readUInt32LE(at) : 0;
      if (length > this.#mostBytes) return [...messages, undefined];
      const next = at + HEAD_BYTES + length;
      if (next > end) {
        this.#parts = [Buffer.from(bytes.subarray(at, end))];
        this.#missing = next - end;
        break;
      }
      try {
        messages.push(JSON.parse(bytes.toString('utf8', at + HEAD_BYTES, next)));
      } catch {
        return [...messages, undefined];
      }
      at = next;
    }
    return messages;
  }
}
