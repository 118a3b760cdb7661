// From vectors and tensors to a .npz file.
import { checkBoolean, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { optionNames } from '../../errors/options.js';
import type { AsyncWaitOptions } from '../../wait/steps.js';
import type { FileCall } from '../file-call.js';
import type { Parts } from '../parts.js';
import type { SavedValue } from '../saved-value.js';
import { namedValues, type Savable, type SaveTarget, saveTo } from '../saver.js';
import { descrOf, type NpyType } from './dtypes.js';
import { encodeNpy, headerOf } from './save.js';
import type { Member, ZipOptions } from './zip-writer.js';

export interface SaveArchiveOptions extends AsyncWaitOptions {
  /** With deflate, as `numpy.savez_compressed` does. False by default. */
  compress?: boolean;
}

/** What would lead a program that unzips the archive out of its folder, or would not come back as it was. */
const UNSAFE_NAME = /^\/|^[a-z]:|(?:^|\/)\.\.\/|[\\\0]|^__MACOSX\//i;
const MOST_NAME_BYTES = 0xffff - '.npy'.length;

function checkMember(value: SavedValue): void {
  const { name, layout } = value;
  if (UNSAFE_NAME.test(name))
    fail(
      'ARGUMENT',
      `${show(name)} cannot be a name in a zip archive. Use one that has no backslash, NUL or '../', ` +
        "and does not begin with '/', a drive such as 'c:', or '__MACOSX/'.",
    );
  if (Buffer.byteLength(name) > MOST_NAME_BYTES)
    fail('ARGUMENT', `${show(name)} cannot be a name in a zip archive. Use one of at most ${MOST_NAME_BYTES} bytes.`);
  value.about(() => descrOf(layout.dtype));
}

function* membersOf(values: readonly SavedValue[], call: FileCall): Iterable<Member> {
  for (const value of values) {
    const read: Member['read'] = (isLastTime) => encodeNpy(value, call, isLastTime);
    yield { name: `${value.name}.npy`, bytes: headerOf(value).length + value.bytes, read };
  }
}

async function* encode(values: readonly SavedValue[], options: ZipOptions, call: FileCall): Parts {
  const { zip } = await import('./zip-writer.js');
  yield* zip(membersOf(values, call), options, call);
}

/** Writes all the values as they are at one moment. A file is replaced atomically, and a stream is ended. */
export function saveArchive(
  target: SaveTarget,
  values: Readonly<Record<string, Savable<NpyType>>>,
  options?: SaveArchiveOptions,
): Promise<void> {
  return saveTo(target, options, optionNames('compress'), () => {
    const [named, compress] = [namedValues(values), checkBoolean(options?.compress ?? false, 'compress')];
    named.forEach(checkMember);
    return { values: named, encode: (call, canSeek) => encode(named, { compress, canSeek }, call) };
  });
}
