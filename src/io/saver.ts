// What the saves of all formats share: a format gives the parts of its file, and these go to a path or a stream.
import type { FileHandle } from 'node:fs/promises';
import { checkEntries, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, type Names } from '../errors/options.js';
import { MOST_LEASES } from '../lease/records.js';
import { asStrided, type ReadonlyTensor } from '../tensor/tensor.js';
import type { DType } from '../types/dtypes.js';
import type { ReadonlyUVec } from '../vector/uvec.js';
import type { AsyncWaitOptions } from '../wait/steps.js';
import { FileCall } from './file-call.js';
import { asPath, replaceFile } from './files.js';
import { holdAtOneMoment } from './moment.js';
import { joined, type Parts, toChunks, writeToFile } from './parts.js';
import { SaveTurn } from './save-turn.js';
import { SavedValue } from './saved-value.js';
import { asWriter, type Writer } from './streams.js';

/** A file's name or URL, or a stream such as an HTTP response. */
export type SaveTarget = string | URL | NodeJS.WritableStream | WritableStream<Uint8Array>;
export type Savable<T extends DType> = ReadonlyUVec<T> | ReadonlyTensor<T>;

/** A format's checks of the arguments give this. `encode` is called once the values are held. */
export interface SavePlan {
  readonly values: readonly SavedValue[];
  encode(call: FileCall, canSeek: boolean): Parts;
}

export function namedValues(values: unknown): SavedValue[] {
  if (asStrided(values)) fail('ARGUMENT', 'a tensor must be saved under a name, as in { weights }.');
  const entries = checkEntries(values, 'what is saved', '{ weights }');
  if (entries.length > MOST_LEASES)
    fail('LIMIT', `at most ${MOST_LEASES} values go into one file. Divide them among several files.`);
  return entries.map(([name, value]) => {
    if (!name.isWellFormed()) fail('ARGUMENT', `the name ${show(name)} is not valid Unicode.`);
    return new SavedValue(value, name);
  });
}

async function writeStream(stream: Writer, parts: Parts, call: FileCall): Promise<void> {
  const chunks = toChunks(parts, call);
  // Nothing may read the values once they are no longer held.
  await stream.write(chunks, call).finally(() => chunks.return(undefined));
}

function writeFile(turn: SaveTurn, parts: Parts, call: FileCall, letGo: () => void): Promise<void> {
  // The values are let go first: an earlier save may be waiting for a writer that waits for their leases.
  const write = (file: FileHandle): Promise<void> => writeToFile(file, parts, call).then(letGo);
  return replaceFile(turn.path, write, (temporary, destination) => turn.replace(temporary, destination, call));
}

/** If nothing is in the way, it holds the values from the turn in which it is called: see `holdAtOneMoment`. */
export async function saveTo(
  target: unknown,
  options: AsyncWaitOptions | undefined,
  names: Names,
  makePlan: () => SavePlan,
): Promise<void> {
  const [path, stream] = [asPath(target), asWriter(target)];
  if (path === undefined && !stream)
    fail('ARGUMENT', `the target must be a file's name, a file: URL or a writable stream, not ${show(target)}.`);
  let turn: SaveTurn | undefined;
  try {
    const call = new FileCall(checkOptions(options, names));
    await call.within(`cannot save ${path ?? 'to the stream'}`, async () => {
      const { values, encode } = makePlan();
      if (path !== undefined) turn = new SaveTurn(path);
      const letGo = await call.run((wait) => holdAtOneMoment(values, wait), true);
      try {
        if (turn) await writeFile(turn, joined(encode(call, true), call), call, letGo);
        else await writeStream(stream as Writer, joined(encode(call, false), call), call);
      } finally {
        letGo();
      }
    });
  } catch (error) {
    stream?.destroy(error);
    throw error;
  } finally {
    turn?.end();
  }
}
