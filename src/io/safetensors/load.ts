// From a safetensors file, or the shards of a model, to tensors.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { Tensor } from '../../tensor/tensor.js';
import type { ScalarType } from '../../types/dtypes.js';
import { quoteName } from '../file-call.js';
import { checkFormat } from '../formats.js';
import type { Input } from '../input.js';
import {
  type Dtypes,
  LOAD_MANY_OPTIONS,
  Loader,
  type LoadManyOptions,
  NamedValues,
  type NoDtypes,
  type Stored,
  type Tensors,
} from '../loader.js';
import { inputOf, type LoadSource } from '../source.js';
import { type Header, readHeader, toStored } from './header.js';
import type { Entry, Metadata } from './listing.js';
import { readIndex, type Shard } from './shards.js';

export interface Loaded<T extends ScalarType = ScalarType, N extends string = string, D extends Dtypes = NoDtypes> {
  tensors: Tensors<T, N, D>;
  /** For a sharded model, this is the metadata of the shards that were read. */
  metadata: Metadata;
}

/** A file whose header has been read and checked. */
interface Admitted {
  readonly header: Header;
  /** In the order of their bytes, each with the position of those in the file. */
  readonly wanted: readonly (readonly [name: string, Stored, position: number])[];
  /** Gives `read` an input that is not past the header's end. */
  use(read: (input: Input) => Promise<void>): Promise<void>;
}

const NAME = 'a safetensors file';
/** Further shards are closed after their headers and opened again, so that no model uses up the descriptors. */
const MOST_OPEN_SHARDS = 32;

async function admitAll(
  loader: Loader,
  header: Header,
  entries: Iterable<[string, Entry]>,
): Promise<Admitted['wanted']> {
  const wanted: [string, Stored, number][] = [];
  for (const [name, entry] of entries) {
    await loader.aboutOptional(name, () => {
      const stored = toStored(entry);
      loader.admit(stored, name);
      wanted.push([name, stored, header.dataBegin + entry.data_offsets[0]]);
    });
  }
  return wanted;
}

async function admitShard(loader: Loader, { name, path, wanted: names }: Shard, staysOpen: boolean): Promise<Admitted> {
  const { source, call } = loader;
  const aboutShard = async <R>(work: () => Promise<R>): Promise<R> => call.within(`the shard ${show(name)}`, work);
  return aboutShard(async () => {
    const content = await source.openFile(path, call);
    const input = inputOf(content, call);
    await checkFormat(input, NAME, 'safetensors');
    const header = await readHeader(input, loader);
    if (!staysOpen) source.closeFile(content);
    const entries: [string, Entry][] = [];
    for (const row of header.tensors) {
      await call.letLoopTurn();
      if (names.delete(row[0])) entries.push(row);
    }
    for (const missing of names)
      fail('ARGUMENT', `${quoteName(missing)}: the index puts it into this shard, which lacks it. ${Loader.LEAVE_OUT}`);
    const use: Admitted['use'] = (read) =>
      aboutShard(async () => {
        const open = staysOpen ? content : await source.openFile(path, call);
        if (open.version !== content.version)
          fail('ARGUMENT', 'it was replaced during the load. Load the model again.');
        await read(inputOf(open, call));
        source.closeFile(open);
      });
    return { header, wanted: await admitAll(loader, header, entries), use };
  });
}

/** All headers are read before any memory is taken. */
async function admitFiles(loader: Loader): Promise<Admitted[]> {
  const { input } = await loader.source.open(loader.call);
  if ((await checkFormat(input, NAME, 'safetensors', 'json')) === 'safetensors') {
    const header = await readHeader(input, loader);
    const wanted = await admitAll(loader, header, await loader.select(header.tensors, header.firstNames));
    return [{ header, wanted, use: (read) => read(input) }];
  }
  const files: Admitted[] = [];
  for (const shard of await readIndex(loader, input))
    files.push(await admitShard(loader, shard, files.length < MOST_OPEN_SHARDS));
  return files;
}

/** Reads the tensors of a file, or of all the shards that an `.index.json` names, each into a new vector. */
export function load<
  T extends ScalarType = ScalarType,
  const N extends string = string,
  const D extends Dtypes = NoDtypes,
>(source: LoadSource, options?: LoadManyOptions<T, N, D>): Promise<Loaded<T, N, D>> {
  return Loader.run(source, options, LOAD_MANY_OPTIONS, async (loader) => {
    const files = await admitFiles(loader);
    loader.checkTotal();
    const [tensors, metadata] = [new NamedValues<Tensor>(), new NamedValues<string>()];
    for (const { header, wanted, use } of files) {
      await use(async (input) => {
        for (const [name, stored, position] of wanted) {
          await input.skip(position - input.position);
          tensors.set(name, await loader.about(name, () => loader.take(name, stored, input)));
        }
        await input.skip(header.dataBegin + header.dataBytes - input.position);
        await input.checkEnded();
      });
      for (const [key, text] of header.metadata) {
        await loader.call.letLoopTurn();
        metadata.set(key, text);
      }
    }
    return { tensors: tensors.toObject(), metadata: metadata.toObject() } as unknown as Loaded<T, N, D>;
  });
}
