// A value with its vectors, tensors and arenas taken out, so that it can be cloned to another thread.
//
// The handles travel beside the value, with the places to put them back. A clone keeps the identity of objects, so a
// place is just an object and a key: the user's data holds no marker, and the receiver walks nothing.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { Geometry } from '../tensor/geometry.js';
import { owningTensor, ownsVector, Tensor, type TensorOptions } from '../tensor/tensor.js';
import { Arena, type ArenaHandle } from '../vector/arena.js';
import type { Handle } from '../vector/handles.js';
import { UVec } from '../vector/uvec.js';
import { type Shared, scanForVectors } from './vector-scan.js';

type Holder = Record<string, unknown>;

/** A tensor names its vector's item, which comes before it. */
type Item =
  { arena: ArenaHandle } | ({ over: number; owns: boolean; shape: readonly number[] } & Required<TensorOptions>);

/** A clone spells out the keys of each object, which takes longer than all else, so handles travel as their values. */
const HANDLE_FIELDS = 6;

function addHandle(fields: unknown[], { uvec, dtype, begin, end, writable, offer }: Handle): void {
  fields.push(uvec, dtype, begin, end, writable, offer);
}

function handleAt(fields: readonly unknown[], at: number): Handle {
  const [uvec, dtype, begin, end, writable, offer] = fields.slice(at, at + HANDLE_FIELDS);
  return { uvec, dtype, begin, end, writable, offer } as Handle;
}

export interface PackedMessage {
  readonly box: { value: unknown };
  /** The fields of the vectors' handles, one after another. The vectors are the first items. */
  readonly handles: unknown[];
  readonly items: Item[];
  /** For each holder, its keys and the numbers of their items, in turns. */
  readonly places: [holder: Holder, keysAndItems: (string | number)[]][];
}

export interface Unpacked {
  readonly value: unknown;
  /** The vectors and arenas that were attached for it. */
  readonly attached: (UVec | Arena)[];
}

function emptyLike(holder: object): Holder {
  // Without a prototype, `__proto__` is a key like any other. The clone has the usual one again.
  if (Array.isArray(holder)) return Object.setPrototypeOf(new Array(holder.length), null);
  const prototype: object | null = Object.getPrototypeOf(holder);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return Object.create(null);
  return fail(
    'ARGUMENT',
    `a vector, tensor or arena cannot cross threads inside ${show(holder)}. Put it in a plain object or an array.`,
  );
}

/** One value on its way out. The value itself is never changed, and only what leads to a vector is copied. */
export class Packer {
  readonly #box: Holder;
  readonly #holders: Map<object, unknown[]>;
  readonly #vectors: UVec[];
  readonly #others: (Tensor | Arena)[] = [];
  readonly doubtful: boolean;

  constructor(value: unknown) {
    this.#box = { value };
    const { shared, holders, doubtful } = scanForVectors(this.#box);
    const vectors = new Set<UVec>();
    for (const item of shared) {
      if (!(item instanceof Arena)) vectors.add(item instanceof UVec ? item : item.vector);
      if (!(item instanceof UVec)) this.#others.push(item);
    }
    this.#vectors = [...vectors];
    this.#holders = holders;
    this.doubtful = doubtful;
  }

  /** With `'transfer'`, the receiver becomes the owner of the owners in it, unless this throws. */
  pack(owners: 'share' | 'transfer'): PackedMessage {
    const numbers = new Map<unknown, number>();
    for (const item of [...this.#vectors, ...this.#others]) numbers.set(item, numbers.size);
    const copies = new Map<unknown, Holder>();
    for (const holder of this.#holders.keys()) copies.set(holder, emptyLike(holder));
    const places: PackedMessage['places'] = [];
    for (const [holder, children] of this.#holders) {
      const [copy, keys, found] = [copies.get(holder) as Holder, Object.keys(holder), [] as (string | number)[]];
      // The keys of an array without gaps or names are its indices, which are quicker as numbers.
      const isPlainArray =
        Array.isArray(holder) && keys.length === holder.length && keys.at(-1) === `${keys.length - 1}`;
      for (let index = 0; index < keys.length; index++) {
        const [key, child] = [isPlainArray ? index : keys[index], children[index]];
        const number = numbers.get(child);
        copy[key] = number === undefined ? (copies.get(child) ?? child) : null;
        if (number !== undefined) found.push(key, number);
      }
      if (found.length > 0) places.push([copy, found]);
    }

    const shared = this.#vectors.map((vector) => vector.share());
    const items = this.#others.map((item): Item => {
      if (item instanceof Arena) return { arena: item.share() };
      const { vector, shape, strides, offset } = item;
      return { over: numbers.get(vector) as number, owns: ownsVector(item), shape, strides, offset };
    });
    // Last, when nothing can be refused any more.
    const handles: unknown[] = [];
    this.#vectors.forEach((vector, at) => {
      addHandle(handles, owners === 'transfer' && vector.isOwner ? vector.transfer() : shared[at]);
    });
    return { box: (copies.get(this.#box) ?? this.#box) as PackedMessage['box'], handles, items, places };
  }

  owners(): UVec[] {
    return this.#vectors.filter(({ isOwner }) => isOwner);
  }
}

export function disposeAll(items: Iterable<Disposable>): void {
  for (const item of items) item[Symbol.dispose]();
}

function attach(item: Item, earlier: Shared[]): Shared {
  if ('arena' in item) return Arena.attach(item.arena);
  const [vector, geometry] = [earlier[item.over] as UVec, new Geometry(item.shape, item.strides, item.offset)];
  return item.owns && vector.isOwner ? owningTensor(vector, geometry) : new Tensor(vector, geometry);
}

/** If one item has been disposed on the way, this throws, and frees the owners that came with it. */
export function unpack({ box, handles, items, places }: PackedMessage): Unpacked {
  const shared: Shared[] = [];
  const errors: unknown[] = [];
  const vectors = handles.length / HANDLE_FIELDS;
  for (let at = 0; at < vectors + items.length; at++) {
    try {
      shared[at] =
        at < vectors ? UVec.attach(handleAt(handles, at * HANDLE_FIELDS)) : attach(items[at - vectors], shared);
    } catch (error) {
      errors.push(error);
    }
  }
  const attached = shared.filter((item): item is UVec | Arena => !(item instanceof Tensor));
  if (errors.length > 0) {
    disposeAll(attached);
    throw errors[0];
  }
  // Each key is an own property already, so even `__proto__` reaches no setter.
  for (const [holder, found] of places)
    for (let at = 0; at < found.length; at += 2) holder[found[at]] = shared[found[at + 1] as number];
  return { value: box.value, attached };
}
