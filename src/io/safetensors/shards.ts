// The index of a sharded model: { weight_map: { a tensor's name: the name of the file beside it that holds that } }.
import { dirname } from 'node:path';
import { isObject, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { Input } from '../input.js';
import type { Loader } from '../loader.js';
import { readJson } from './header.js';

export interface Shard {
  readonly name: string;
  readonly path: string;
  /** The tensors that are to be loaded from it. */
  readonly wanted: Set<string>;
}

const isPlainName = (name: unknown): name is string => typeof name === 'string' && /^(?!\.\.?$)[^/\\\0]+$/.test(name);

/** Gives the shards that the load needs. They lie beside the index's own name, even if that is a symbolic link. */
export async function readIndex(loader: Loader, input: Input): Promise<Shard[]> {
  const { path } = loader.source;
  if (path === undefined)
    fail('ARGUMENT', "it is JSON. If it is a sharded model's index, give its path, so that the shards can be found.");
  const { weight_map: files } = await readJson(input, input.size, 'the index');
  if (!isObject(files)) fail('ARGUMENT', "it is JSON, but has no weight_map as a sharded model's index does.");
  const shards = new Map<string, Shard>();
  for (const [tensor, name] of loader.select(new Map(Object.entries(files)))) {
    if (!isPlainName(name))
      fail('ARGUMENT', `the shard of ${show(tensor)} is ${show(name)}, which is not a plain file name.`);
    const shard = shards.get(name) ?? { name, path: `${dirname(path)}/${name}`, wanted: new Set() };
    shard.wanted.add(tensor);
    shards.set(name, shard);
  }
  return [...shards.values()];
}
