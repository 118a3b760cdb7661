// The files of a sharded model, as its index names them.
import { fail } from '../../errors/error.js';
import type { Input } from '../input.js';
import type { Loader } from '../loader.js';
import { readListing } from './read-listing.js';

export interface Shard {
  readonly name: string;
  readonly path: string;
  /** The tensors that are to be loaded from it. */
  readonly wanted: Set<string>;
}

/** Gives the shards that the load needs. They lie by the index's own name, even if that is a symbolic link. */
export async function readIndex(loader: Loader, input: Input): Promise<Iterable<Shard>> {
  const { folder } = loader.source;
  if (folder === undefined)
    fail('ARGUMENT', "it is JSON. If it is a sharded model's index, give its path, so that the shards can be found.");
  const { tensors, firstNames } = await readListing('index', input, input.size, loader);
  const shards = new Map<string, Shard>();
  for (const [tensor, name] of await loader.select(tensors, firstNames)) {
    await loader.call.letLoopTurn();
    const shard = shards.get(name) ?? { name, path: `${folder}/${name}`, wanted: new Set() };
    shard.wanted.add(tensor);
    shards.set(name, shard);
  }
  return shards.values();
}
