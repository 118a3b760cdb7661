// What the saves of all formats share: a format gives the parts of its file, and these go to a path or a stream.
import type { FileHandle } from 'node:fs/promises';
import { checkObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { MOST_LEASES } from '../lease/records.js';
import type { ByteRange } from '../residency/extents.js';
import { asStrided, type ReadonlyTensor } from '../tensor/tensor.js';
import type { DType } from '../types/dtypes.js';
import { drain, SLICE_BYTES } from '../vector/arrays.js';
import type { ReadonlyUVec } from '../vector/uvec.js';
import { type AsyncWaitOptions, runAsync } from '../wait/steps.js';
import type { Checksum } from './checksum.js';
import { FileCall } from './file-call.js';
import { asPath, replaceFile, writeAt } from './files.js';
import { holdAtOneMoment } from './moment.js';
import { SavedValue } from './saved-value.js';
import { asWriter, type Writer } from './streams.js';
import { Transfers } from './transfers.js';

/** A file's name or URL, or a stream such as an HTTP response. */
export type SaveTarget = string | URL | NodeJS.WritableStream | WritableStream<Uint8Array>;
export type Savable<T extends DType> = ReadonlyUVec<T> | ReadonlyTensor<T>;

interface SavedRange extends ByteRange {
  /** If it is given, the range is added to it before the next part is asked for. */
  readonly checksum?: Checksum;
}

export type Parts = AsyncIterable<Uint8Array | SavedRange>;

/** A format's checks of the arguments give this. `encode` is called once the values are held. */
export interface Plan {
  readonly values: readonly SavedValue[];
  encode(call: FileCall): Parts;
}

export function namedValues(values: unknown): SavedValue[] {
  const entries = Object.entries(checkObject(values, 'what is saved'));
  if (Symbol.iterator in (values as object) || asStrided(values))
    fail('ARGUMENT', 'what is saved must be an object of vectors or tensors by name, as in { weights }.');
  if (entries.length > MOST_LEASES) fail('LIMIT', `at most ${MOST_LEASES} values go into one file. Save several.`);
  return entries.map(([name, value]) => {
    if (/\p{Surrogate}/u.test(name)) fail('ARGUMENT', `the name ${show(name)} is not valid Unicode.`);
    return new SavedValue(name, value, show(name));
  });
}

/** The same parts. When they have ended, all have been added to `checksum`. */
export async function* withChecksum(parts: Parts, checksum: Checksum): Parts {
  for await (const part of parts) {
    if (ArrayBuffer.isView(part)) checksum.add(part);
    yield ArrayBuffer.isView(part) ? part : { storage: part.storage, begin: part.begin, end: part.end, checksum };
  }
}

/** Each is new memory, since a stream may keep it. */
export async function* toChunks(parts: Parts, call: FileCall): AsyncGenerator<Uint8Array> {
  for await (const part of parts) {
    if (ArrayBuffer.isView(part)) yield part;
    else
      for (let begin = part.begin; begin < part.end; begin += SLICE_BYTES) {
        const end = Math.min(begin + SLICE_BYTES, part.end);
        const chunk = Buffer.allocUnsafeSlow(end - begin);
        await runAsync(() => drain({ storage: part.storage, begin, end }, chunk, call.waitForOwnCopy()));
        part.checksum?.add(chunk);
        yield chunk;
      }
  }
}

async function writeFile(file: FileHandle, parts: Parts, call: FileCall): Promise<void> {
  const transfers = new Transfers(call);
  let position = 0;
  try {
    for await (const part of parts) {
      call.wait.signal?.throwIfAborted();
      if (ArrayBuffer.isView(part)) {
        await writeAt(file, part, position);
        position += part.length;
      } else {
        await transfers.write(file, position, part, part.checksum);
        if (part.checksum) await transfers.finish();
        position += part.end - part.begin;
      }
    }
    await transfers.finish();
  } finally {
    transfers.cancel();
  }
}

async function writeStream(stream: Writer, parts: Parts, call: FileCall): Promise<void> {
  const chunks = toChunks(parts, call);
  // Nothing may read the values once they are no longer held.
  await stream.write(chunks, call).finally(() => chunks.return(undefined));
}

/** It holds the values from the turn in which it is called, if nothing is in the way. */
export async function saveTo(
  target: unknown,
  options: AsyncWaitOptions | undefined,
  makePlan: () => Plan,
): Promise<void> {
  const [path, stream] = [asPath(target), asWriter(target)];
  if (path === undefined && !stream)
    fail('ARGUMENT', `the target must be a file's name, a file: URL or a writable stream, not ${show(target)}.`);
  try {
    const call = new FileCall(options);
    await call.within(`cannot save ${path ?? 'to the stream'}`, async () => {
      const { values, encode } = makePlan();
      const letGo = await call.run((wait) => holdAtOneMoment(values, wait), true);
      try {
        if (stream) await writeStream(stream, encode(call), call);
        else await replaceFile(path as string, (file) => writeFile(file, encode(call), call));
      } finally {
        letGo();
      }
    });
  } catch (error) {
    stream?.destroy(error);
    throw error;
  }
}
