// From a .npz file to tensors.
import type { Entry } from 'yauzl';
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { Tensor } from '../../tensor/tensor.js';
import { Checksum } from '../checksum.js';
import { checkFormat, PYTORCH_CHECKPOINT } from '../formats.js';
import type { ChunkInput, Input } from '../input.js';
import { bytesOf, Loader, type LoadManyOptions } from '../loader.js';
import type { LoadSource } from '../source.js';
import type { NpyType } from './dtypes.js';
import { type Header, readHeader } from './header.js';
import type { Zip } from './zip.js';

export interface LoadArchiveOptions<T extends NpyType = NpyType, N extends string = string>
  extends LoadManyOptions<T, N> {}

/** What a stream may have beyond `maxBytes`, for its headers and its directory. */
const SLACK_BYTES = 2 ** 26;

async function openZip(loader: Loader): Promise<Zip> {
  const { source, maxBytes } = loader;
  const { input, content } = await source.open(loader.call);
  await checkFormat(input, 'a zip archive, as a .npz file is', 'npz');
  const checkSize = (bytes: number): void => {
    if (bytes > maxBytes + SLACK_BYTES)
      fail('LIMIT', `it has more bytes than maxBytes, which is ${maxBytes}. Give a larger one.`);
  };
  // The directory is at the end, so a stream has to be kept whole first.
  return (await import('./zip.js')).Zip.open(loader, content ?? (await source.spool(input as ChunkInput, checkSize)));
}

/** macOS adds a member of its own for each file that it zips. */
const isArray = (name: string): boolean => name.endsWith('.npy') && !name.startsWith('__MACOSX/');

/** By the names that NumPy gives them. */
async function arraysIn(zip: Zip): Promise<Map<string, Entry>> {
  const { members } = zip;
  const names = [...members.keys()];
  const arrays = [...members].filter(([name]) => isArray(name));
  if (arrays.length === 0 && names.some((name) => name.endsWith('/data.pkl'))) fail('ARGUMENT', PYTORCH_CHECKPOINT);
  if (arrays.length === 0 && names.length > 0) fail('ARGUMENT', `it has no .npy files, only ${show(names)}.`);
  // An array whose name has been damaged must not be passed over.
  for (const [name, member] of members) if (!isArray(name)) await zip.locate(member);
  return new Map(arrays.map(([name, member]) => [name.slice(0, -'.npy'.length), member]));
}

async function readMemberHeader(input: Input): Promise<{ header: Header; headerBytes: number }> {
  const header = await readHeader(input);
  const claimed = input.position + bytesOf(header);
  if (input.size > claimed) fail('LENGTH', `it has ${input.size} bytes, but its header claims ${claimed}.`);
  return { header, headerBytes: input.position };
}

/** Reads the arrays of a .npz file, each into a new vector. */
export function loadArchive<T extends NpyType = NpyType, const N extends string = string>(
  source: LoadSource,
  options?: LoadArchiveOptions<T, N>,
): Promise<Record<N, Tensor<T>>> {
  return Loader.run(source, options, async (loader) => {
    const zip = await openZip(loader);
    const arrays = [];
    for (const [name, member] of loader.select(await arraysIn(zip))) {
      await loader.call.letLoopTurn();
      const found = await loader.about(name, () => zip.read(member, 0, readMemberHeader));
      await loader.about(name, () => loader.admit(found.header));
      arrays.push({ name, member, ...found });
    }
    const tensors: [string, Tensor][] = [];
    for (const { name, member, header, headerBytes } of arrays) {
      const checksum = new Checksum();
      const readElements = async (input: Input): Promise<void> => {
        input.checksum = checksum;
        await input.read(headerBytes, 'its header');
        tensors.push([name, await loader.take(name, header, input)]);
        await input.checkEnded();
      };
      await loader.about(name, () => zip.read(member, member.uncompressedSize, readElements));
      loader.transfers.afterwards(() => {
        if (checksum.value !== member.crc32)
          fail('ARGUMENT', `the archive is damaged: the CRC of ${show(name)} is wrong.`);
      });
    }
    return Object.fromEntries(tensors) as unknown as Record<N, Tensor<T>>;
  });
}
