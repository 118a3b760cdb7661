// From a safetensors file, or the shards of a model, to tensors.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { Tensor } from '../../tensor/tensor.js';
import type { ScalarType } from '../../types/dtypes.js';
import { checkFormat } from '../formats.js';
import type { Input } from '../input.js';
import { Loader, type LoadManyOptions, type Stored } from '../loader.js';
import { inputOf, type LoadSource } from '../source.js';
import { type Header, type Metadata, readHeader, toStored } from './header.js';
import { readIndex, type Shard } from './shards.js';

export interface Loaded<T extends ScalarType = ScalarType, N extends string = string> {
  tensors: Record<N, Tensor<T>>;
  /** Of a sharded model, it is that of the shards which were read. */
  metadata: Metadata;
}

/** A file whose header has been read. */
interface Opened extends Header {
  readonly input: Input;
  readonly wanted: ReadonlyMap<string, Stored>;
}

const NAME = 'a safetensors file';

async function admitAll(loader: Loader, input: Input, header: Header, names: Iterable<string>): Promise<Opened> {
  const wanted = new Map<string, Stored>();
  for (const name of names) {
    await loader.call.letLoopTurn();
    await loader.about(name, () => {
      const stored = toStored(
        header.entries.get(name) ?? fail('ARGUMENT', 'the index puts it into this shard, which lacks it.'),
      );
      loader.admit(stored);
      wanted.set(name, stored);
    });
  }
  return { ...header, input, wanted };
}

function openShard(loader: Loader, { name, path, wanted }: Shard): Promise<Opened> {
  return loader.call.within(`the shard ${show(name)}`, async () => {
    const input = inputOf(await loader.source.openFile(path), loader.call);
    await checkFormat(input, NAME, 'safetensors');
    return admitAll(loader, input, await readHeader(input), wanted);
  });
}

/** All headers are read before any memory is taken. */
async function openAll(loader: Loader): Promise<Opened[]> {
  const { input } = await loader.source.open(loader.call);
  if ((await checkFormat(input, NAME, 'safetensors', 'json')) === 'safetensors') {
    const header = await readHeader(input);
    return [await admitAll(loader, input, header, loader.select(header.entries).keys())];
  }
  const files: Opened[] = [];
  for (const shard of await readIndex(loader, input)) files.push(await openShard(loader, shard));
  return files;
}

/** Reads the tensors of a file, or of all the shards that an `.index.json` names, each into a new vector. */
export function load<T extends ScalarType = ScalarType, const N extends string = string>(
  source: LoadSource,
  options?: LoadManyOptions<T, N>,
): Promise<Loaded<T, N>> {
  return Loader.run(source, options, async (loader) => {
    const [files, tensors] = [await openAll(loader), new Map<string, Tensor>()];
    for (const { input, entries, wanted } of files) {
      for (const [name, entry] of entries) {
        const [stored, [begin, end]] = [wanted.get(name), entry.data_offsets];
        if (stored) tensors.set(name, await loader.about(name, () => loader.take(name, stored, input)));
        else await input.skip(end - begin);
      }
      await input.checkEnded();
    }
    const metadata = Object.fromEntries(files.flatMap((file) => Object.entries(file.metadata)));
    return { tensors: Object.fromEntries(tensors), metadata } as unknown as Loaded<T, N>;
  });
}
