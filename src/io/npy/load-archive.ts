// From a .npz file to tensors.
import type { Entry } from 'yauzl';
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { Geometry } from '../../tensor/geometry.js';
import type { Tensor } from '../../tensor/tensor.js';
import type { ScalarType } from '../../types/dtypes.js';
import { Checksum } from '../checksum.js';
import { checkFormat, PYTORCH_CHECKPOINT } from '../formats.js';
import type { Input } from '../input.js';
import {
  bytesOf,
  type Dtypes,
  LOAD_MANY_OPTIONS,
  Loader,
  type LoadManyOptions,
  NamedValues,
  type NoDtypes,
  type Stored,
  type Tensors,
} from '../loader.js';
import type { LoadSource } from '../source.js';
import type { NpyType } from './dtypes.js';
import { beginsAsNpy, readHeader } from './header.js';
import type { Zip } from './zip.js';

export interface LoadArchiveOptions<
  T extends ScalarType = NpyType,
  N extends string = string,
  D extends Dtypes = NoDtypes,
> extends LoadManyOptions<T, N, D> {}

async function openZip(loader: Loader): Promise<Zip> {
  const { input, content } = await loader.source.open(loader.call);
  await checkFormat(input, 'a zip archive, as a .npz file is', 'npz');
  // The directory is at the end, so a stream has to be kept whole first.
  return (await import('./zip.js')).Zip.open(loader, content ?? (await loader.spool(input)));
}

/** What macOS adds to the files that it zips. */
const MACOS_ADDITION = /^__MACOSX\/|(?:^|\/)(?:\._[^/]*|\.DS_Store)$/;

interface Member {
  readonly entry: Entry;
  /** As the archive spells it, which may be with `.npy`. */
  readonly path: string;
}

/** As NumPy names a member. */
const nameOf = (path: string): string => path.replace(/\.npy$/, '');

/** The entries of folders are left out. */
function* membersOf(zip: Zip): Iterable<[string, Member]> {
  for (const [path, entry] of zip.members)
    if (!path.endsWith('/') || entry.uncompressedSize > 0) yield [nameOf(path), { entry, path }];
}

interface Contents {
  readonly stored: Stored;
  /** 0 if it is no array. */
  readonly headerBytes: number;
  /** The header has been added to it. */
  readonly checksum: Checksum;
}

/** As in NumPy, the first bytes tell an array, whatever its name. Any other member is passed over, unless it is asked for. */
async function readContents(loader: Loader, name: string, path: string, input: Input): Promise<Contents | undefined> {
  const checksum = new Checksum();
  input.checksum = checksum;
  if (!(await beginsAsNpy(input))) {
    // One that is named as an array is damaged, and reading its header says how.
    const isDamaged = path !== name && !MACOS_ADDITION.test(path);
    if (!isDamaged && !loader.mentions(name)) return undefined;
    if (!isDamaged)
      return { stored: { dtype: 'uint8', geometry: new Geometry([input.size]) }, headerBytes: 0, checksum };
  }
  const stored = await readHeader(input, loader.typeWanted(name));
  const claimed = input.position + bytesOf(stored);
  if (input.size > claimed) fail('LENGTH', `it has ${input.size} bytes, but its header claims ${claimed}.`);
  return { stored, headerBytes: input.position, checksum };
}

/** Checks all members that are wanted, before any memory is taken. */
async function admitMembers(loader: Loader, zip: Zip): Promise<Map<string, Member & Contents>> {
  const firstNames = zip.members.slice(0, 5).map(([path]) => nameOf(path));
  const hasSuffix = (suffix: string): boolean => zip.members.some(([path]) => path.endsWith(suffix));
  if (hasSuffix('/data.pkl') && !hasSuffix('.npy')) fail('ARGUMENT', PYTORCH_CHECKPOINT);
  const admitted = new Map<string, Member & Contents>();
  for (const [name, member] of await loader.select(membersOf(zip), firstNames)) {
    await loader.aboutOptional(name, async () => {
      const contents = await zip.read(member.entry, 0, (input) => readContents(loader, name, member.path, input));
      const other = admitted.get(name);
      // An array goes before a member that is none, as `w.npy` does before a text `w`.
      if (!contents || (other?.headerBytes && !contents.headerBytes)) return;
      if (other && (other.headerBytes || !contents.headerBytes))
        fail('ARGUMENT', 'two members have this name. Unzip the archive, keep one of them, and zip it again.');
      admitted.set(name, { ...member, ...contents });
    });
  }
  for (const [name, { stored }] of admitted) await loader.aboutOptional(name, () => loader.admit(stored, name));
  if (admitted.size === 0 && zip.members.length > 0 && !loader.mentioned)
    fail('ARGUMENT', `it has no .npy files, only ${show(firstNames)}. To load members as bytes, list them in names.`);
  loader.checkTotal();
  return admitted;
}

/** Reads the arrays of a .npz file, each into a new vector. */
export function loadArchive<
  T extends ScalarType = NpyType,
  const N extends string = string,
  const D extends Dtypes = NoDtypes,
>(source: LoadSource, options?: LoadArchiveOptions<T, N, D>): Promise<Tensors<T, N, D>> {
  return Loader.run(source, options, LOAD_MANY_OPTIONS, async (loader) => {
    const zip = await openZip(loader);
    const tensors = new NamedValues<Tensor>();
    for (const [name, { entry, stored, headerBytes, checksum }] of await admitMembers(loader, zip)) {
      const readElements = async (input: Input): Promise<void> => {
        input.checksum = checksum;
        await input.skip(headerBytes);
        tensors.set(name, await loader.take(name, stored, input));
        await input.checkEnded();
      };
      await loader.about(name, () => zip.read(entry, entry.uncompressedSize, readElements));
      loader.transfers.afterwards(() => {
        if (checksum.value !== entry.crc32)
          fail('ARGUMENT', `the archive is damaged: the CRC of ${show(name)} is wrong. ${Loader.LEAVE_OUT}`);
      });
    }
    return tensors.toObject() as unknown as Tensors<T, N, D>;
  });
}
