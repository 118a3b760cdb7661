// The messages of an Arrow file or stream. The reader of apache-arrow is not used: it trusts its input, so that one
// wrong byte can make it hang or drop batches, and it refuses a whole file for one column of a type that it lacks.
import { fail } from '../../../errors/error.js';
import { type Admit, Batch } from './batch.js';
import { FlatTable, longAt, malformed } from './flat-table.js';
import { type Field, readSchema } from './schema.js';

export interface Message {
  readonly batch: Batch;
  /** The batch then has entries of that dictionary. They follow its earlier ones if they are a delta. */
  readonly dictionary?: { readonly id: number; readonly isDelta: boolean };
}

export interface Contents {
  readonly fields: [name: string, Field][];
  readonly messages: Iterable<Message>;
}

const MAGIC = Buffer.from('ARROW1');
const [SCHEMA, DICTIONARY, RECORDS] = [1, 2, 3];
/** An entry of the footer has a message's place, the size of its metadata, and that of its body. */
const BLOCK_BYTES = 24;

const truncated = (what: string): never => fail('LENGTH', `it is truncated: ${what}.`);

interface Frame {
  readonly kind: number;
  readonly version: number;
  readonly header: FlatTable;
  readonly metadataBytes: number;
  readonly body: Buffer;
  readonly end: number;
}

/** It gives undefined for the mark that ends a stream. The slots are those of Message.fbs. */
function frameAt(bytes: Buffer, at: number): Frame | undefined {
  const take = (begin: number, size: number): Buffer => {
    if (!(size >= 0)) malformed(`the message at byte ${at} has no size`);
    return begin + size <= bytes.length ? bytes.subarray(begin, begin + size) : truncated('it ends within a message');
  };
  // The size follows a word of -1, except in files from before Arrow 0.15.
  const first = take(at, 4).readInt32LE();
  if (first < -1 || first === 0) malformed(`no message begins at byte ${at}`);
  const [metadataAt, metadataBytes] = first > 0 ? [at + 4, first] : [at + 8, take(at + 4, 4).readInt32LE()];
  if (metadataBytes === 0) return undefined;
  const [message, begin] = [new FlatTable(take(metadataAt, metadataBytes)), metadataAt + metadataBytes];
  const [body, header] = [take(begin, message.number(3, 8)), message.table(2) ?? malformed('a message is empty')];
  return {
    kind: message.number(1, 1),
    version: message.number(0, 2),
    header,
    metadataBytes,
    body,
    end: begin + body.length,
  };
}

function messageOf({ kind, header, body }: Frame, admit: Admit): Message {
  if (kind === RECORDS) return { batch: new Batch(header, body, admit) };
  const entries = (kind === DICTIONARY && header.table(1)) || malformed('a message after the schema is no batch');
  return {
    batch: new Batch(entries, body, admit),
    dictionary: { id: header.number(0, 8), isDelta: header.number(2, 1) !== 0 },
  };
}

/** As the format allows, a stream may end after any message, without its mark. */
function readStream(bytes: Buffer, admit: Admit): Contents {
  const first = frameAt(bytes, 0);
  if (first?.kind !== SCHEMA) return malformed('it does not begin with a schema');
  function* messages(begin: number): Generator<Message> {
    for (let at = begin; at < bytes.length; ) {
      const frame = frameAt(bytes, at);
      if (!frame && at + 8 < bytes.length) fail('LENGTH', `it goes on after its end at byte ${at + 8}.`);
      if (!frame) return;
      yield messageOf(frame, admit);
      at = frame.end;
    }
  }
  return { fields: readSchema(first.header, first.version, first.metadataBytes), messages: messages(first.end) };
}

/** The slots are those of File.fbs. */
function readFile(bytes: Buffer, admit: Admit): Contents {
  const sizeAt = bytes.length - MAGIC.length - 4;
  if (sizeAt < MAGIC.length || !MAGIC.equals(bytes.subarray(sizeAt + 4))) truncated('its footer is missing');
  const size = bytes.readUInt32LE(sizeAt);
  const footer =
    size <= sizeAt ? new FlatTable(bytes.subarray(sizeAt - size, sizeAt)) : malformed('its footer is too long');
  function* messages(): Generator<Message> {
    let left = bytes.length;
    for (const kind of [DICTIONARY, RECORDS]) {
      const [blocks, seen] = [footer.bytes(kind, BLOCK_BYTES), new Set<number>()];
      for (let block = 0; block < blocks.length; block += BLOCK_BYTES) {
        const at = longAt(blocks, block);
        const frame = at >= 0 && !seen.has(at) ? frameAt(bytes, at) : undefined;
        if (frame?.kind !== kind || frame.end - at > left) return malformed(`its footer names no batch at byte ${at}`);
        seen.add(at);
        left -= frame.end - at;
        yield messageOf(frame, admit);
      }
    }
  }
  const schema = footer.table(1) ?? malformed('its footer has no schema');
  return { fields: readSchema(schema, footer.number(0, 2), size), messages: messages() };
}

export const readContents = (bytes: Buffer, admit: Admit): Contents =>
  (MAGIC.equals(bytes.subarray(0, MAGIC.length)) ? readFile : readStream)(bytes, admit);
