// From vectors and tensors to a .npz file, which yazl writes.
import { Readable } from 'node:stream';
import { checkBoolean, checkOptions, show } from '../../errors/checks.js';
import { fail, inContext } from '../../errors/error.js';
import type { AsyncWaitOptions } from '../../wait/steps.js';
import type { FileCall } from '../file-call.js';
import type { SavedValue } from '../saved-value.js';
import { namedValues, type Parts, type Savable, type SaveTarget, saveTo, toChunks } from '../saver.js';
import { descrOf, type NpyType } from './dtypes.js';
import { encodeNpy, headerOf } from './save.js';

export interface SaveArchiveOptions extends AsyncWaitOptions {
  /** With deflate, as `numpy.savez_compressed` does. False by default. */
  compress?: boolean;
}

/** What would lead a program that unzips the archive out of its folder, or would not come back as it was. */
const UNSAFE_NAME = /^\/|^[a-z]:|(?:^|\/)\.\.\/|[\\\0]|^__MACOSX\//i;
const MOST_NAME_BYTES = 0xffff - '.npy'.length;

function checkMember({ name, layout }: SavedValue): void {
  if (UNSAFE_NAME.test(name) || Buffer.byteLength(name) > MOST_NAME_BYTES)
    fail('ARGUMENT', `${show(name)} cannot be a name in a zip archive. Use a relative one with no backslash or '..'.`);
  try {
    descrOf(layout.dtype);
  } catch (error) {
    throw inContext(error, show(name));
  }
}

async function* encodeZip(values: readonly SavedValue[], compress: boolean, call: FileCall): Parts {
  const zip = (await import('./zip.js')).newZipWriter();
  const output = zip.outputStream as Readable;
  const abandon = (error: Error): void => void output.destroy(error);
  let chunks: AsyncGenerator<Uint8Array> | undefined;
  zip.on('error', abandon);
  for (const value of values) {
    // With NumPy's fixed date, equal values give equal files.
    const options = {
      compress,
      size: headerOf(value).length + value.bytes,
      mtime: new Date(1980, 0),
      forceDosTimestamp: true,
    };
    zip.addReadStreamLazy(`${value.name}.npy`, options, (give) => {
      chunks = toChunks(encodeNpy(value, call), call);
      give(null, Readable.from(chunks, { objectMode: false }).on('error', abandon));
    });
  }
  zip.end();
  try {
    yield* output;
  } finally {
    zip.emit('error', new Error('the archive has ended')); // so that it begins no further member
    await chunks?.return(undefined);
  }
}

/** Writes all the values as they are at one moment. A file is replaced atomically, and a stream is ended. */
export function saveArchive(
  target: SaveTarget,
  values: Readonly<Record<string, Savable<NpyType>>>,
  options?: SaveArchiveOptions,
): Promise<void> {
  return saveTo(target, options, () => {
    const [named, compress] = [namedValues(values), checkBoolean(checkOptions(options).compress ?? false, 'compress')];
    named.forEach(checkMember);
    return { values: named, encode: (call) => encodeZip(named, compress, call) };
  });
}
