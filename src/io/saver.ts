// What the saves of all formats share: a format gives the parts of its file, and these go to a path or a stream.
import { checkObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { MOST_LEASES } from '../lease/records.js';
import { asStrided, type ReadonlyTensor } from '../tensor/tensor.js';
import type { DType } from '../types/dtypes.js';
import type { ReadonlyUVec } from '../vector/uvec.js';
import type { AsyncWaitOptions } from '../wait/steps.js';
import { FileCall } from './file-call.js';
import { asPath, replaceFile } from './files.js';
import { holdAtOneMoment } from './moment.js';
import { type Parts, toChunks, writeToFile } from './parts.js';
import { SavedValue } from './saved-value.js';
import { asWriter, type Writer } from './streams.js';

/** A file's name or URL, or a stream such as an HTTP response. */
export type SaveTarget = string | URL | NodeJS.WritableStream | WritableStream<Uint8Array>;
export type Savable<T extends DType> = ReadonlyUVec<T> | ReadonlyTensor<T>;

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
    return new SavedValue(value, name);
  });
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
        else await replaceFile(path as string, (file) => writeToFile(file, encode(call), call));
      } finally {
        letGo();
      }
    });
  } catch (error) {
    stream?.destroy(error);
    throw error;
  }
}
