// From the JSON of a header or an index to a checked list of its tensors. It runs on any thread: see read-listing.ts.
//
//   a header   { name: { dtype, shape, data_offsets }, ..., __metadata__: { key: text } }
//   an index   { weight_map: { name: the file that holds it, from the index's folder } }
import { posix } from 'node:path';
import { isObject, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { parseObject } from './json.js';

export const METADATA = '__metadata__';

export type Metadata = Record<string, string>;

export interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
  /** The offsets count from the end of the header. */
  readonly data_offsets: readonly [begin: number, end: number];
}

export interface Listing<V> {
  /** A header's are in the order of their bytes. */
  readonly tensors: [name: string, V][];
  readonly metadata: [key: string, text: string][];
  /** The bytes of all tensors, which follow one another without gaps. */
  readonly dataBytes: number;
  /** Error messages show these names. */
  readonly firstNames: string[];
}

interface Listed {
  header: Entry;
  index: string;
}

export type Kind = keyof Listed;
export type ListingOf<K extends Kind> = Listing<Listed[K]>;

export const DESCRIPTIONS: Readonly<Record<Kind, string>> = { header: 'its header', index: 'the index' };

/** Far more than a tensor can have. It keeps each entry small enough to be sent between threads at once. */
const MOST_DIMENSIONS = 64;

const areCounts = (list: unknown): list is number[] =>
  Array.isArray(list) && list.every((each) => Number.isSafeInteger(each) && each >= 0);

const isMetadata = (value: unknown): value is Metadata =>
  isObject(value) && Object.values(value).every((each) => typeof each === 'string');

function checkEntry([name, entry]: [string, unknown]): [string, Entry] {
  const { dtype, shape, data_offsets: offsets } = isObject(entry) ? entry : ({} as Record<string, unknown>);
  if (
    typeof dtype !== 'string' ||
    !areCounts(shape) ||
    !areCounts(offsets) ||
    offsets.length !== 2 ||
    offsets[0] > offsets[1]
  )
    fail('ARGUMENT', `its header is malformed: ${show(name)} needs a dtype, a shape and two ascending data_offsets.`);
  if (shape.length > MOST_DIMENSIONS)
    fail('RANGE', `its header is malformed: ${show(name)} has ${shape.length} dimensions.`);
  return [name, { dtype, shape, data_offsets: [offsets[0], offsets[1]] }];
}

function listHeader(json: Record<string, unknown>): Omit<Listing<Entry>, 'firstNames'> {
  const metadata = json[METADATA] ?? {};
  if (!isMetadata(metadata)) fail('ARGUMENT', `its header is malformed: its ${METADATA} must hold only strings.`);
  const tensors = Object.entries(json)
    .filter(([name]) => name !== METADATA)
    .map(checkEntry)
    .sort(([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1]);
  let dataBytes = 0;
  for (const [name, entry] of tensors) {
    const [begin, end] = entry.data_offsets;
    if (begin !== dataBytes)
      fail(
        'ARGUMENT',
        `its header is malformed: ${show(name)} ${begin < dataBytes ? 'overlaps another tensor' : 'comes after a gap'}.`,
      );
    dataBytes = end;
  }
  return { tensors, metadata: Object.entries(metadata), dataBytes };
}

/** An absolute path, a step to the parent folder, a folder, or a character that means something else on some system. */
const NO_SHARD = /^(?:\/|[a-z]:\/)|(?:^|\/)\.\.(?:\/|$)|(?:^|\/)\.?$|[\\\0]/i;

function checkShard([tensor, shard]: [string, unknown]): [string, string] {
  if (typeof shard === 'string' && !NO_SHARD.test(shard)) return [tensor, posix.normalize(shard)];
  return fail(
    'ARGUMENT',
    `the shard of ${show(tensor)} is ${show(shard)}. It must be a file in the index's folder or below it, ` +
      "by a relative name with no '..' or backslash. A symbolic link there may lead anywhere.",
  );
}

function listIndex({ weight_map: shards }: Record<string, unknown>): Omit<Listing<unknown>, 'firstNames'> {
  if (!isObject(shards)) fail('ARGUMENT', "it is JSON, but has no weight_map as a sharded model's index does.");
  return { tensors: Object.entries(shards), metadata: [], dataBytes: 0 };
}

export interface Request<K extends Kind = Kind> {
  readonly kind: K;
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** If it is set, other tensors are left out of the listing. */
  readonly names: ReadonlySet<string> | undefined;
}

export function list<K extends Kind>({ kind, bytes, names }: Request<K>): ListingOf<K> {
  const json = parseObject(bytes, DESCRIPTIONS[kind]);
  const all: Omit<Listing<unknown>, 'firstNames'> = kind === 'header' ? listHeader(json) : listIndex(json);
  const kept = names ? all.tensors.filter(([name]) => names.has(name)) : all.tensors;
  const firstNames = all.tensors.slice(0, 5).map(([name]) => name);
  return { ...all, tensors: kind === 'header' ? kept : kept.map(checkShard), firstNames } as ListingOf<K>;
}
