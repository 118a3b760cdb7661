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
  | { vector: Handle }
  | { arena: ArenaHandle }
  | ({ over: number; owns: boolean; shape: readonly number[] } & Required<TensorOptions>);

export interface PackedMessage {
  readonly box: { value: unknown };
  readonly items: Item[];
  readonly places: [holder: Holder, key: string, item: number][];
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
  readonly #items: Shared[];
  readonly doubtful: boolean;

  constructor(value: unknown) {
    this.#box = { value };
    const { shared, holders, doubtful } = scanForVectors(this.#box);
    const underTensors = [...shared].flatMap((item) => (item instanceof Tensor ? [item.vector] : []));
    this.#items = [...new Set([...underTensors, ...shared])];
    this.#holders = holders;
    this.doubtful = doubtful;
  }

  /** With `'transfer'`, the receiver becomes the owner of the owners in it, unless this throws. */
  pack(owners: 'share' | 'transfer'): PackedMessage {
    const numbers = new Map<unknown, number>(this.#items.map((item, index) => [item, index]));
    const copies = new Map<unknown, Holder>([...this.#holders.keys()].map((holder) => [holder, emptyLike(holder)]));
    const places: PackedMessage['places'] = [];
    for (const [holder, children] of this.#holders) {
      const copy = copies.get(holder) as Holder;
      for (const [index, key] of Object.keys(holder).entries()) {
        const child = children[index];
        const number = numbers.get(child);
        copy[key] = number === undefined ? (copies.get(child) ?? child) : null;
        if (number !== undefined) places.push([copy, key, number]);
      }
    }

    const items = this.#items.map((item): Item => {
      if (item instanceof UVec) return { vector: item.share() };
      if (item instanceof Arena) return { arena: item.share() };
      const { vector, shape, strides, offset } = item;
      return { over: numbers.get(vector) as number, owns: ownsVector(item), shape, strides, offset };
    });
    // Last, when nothing can be refused any more.
    if (owners === 'transfer') {
      for (const owner of this.owners()) items[numbers.get(owner) as number] = { vector: owner.transfer() };
    }
    return { box: (copies.get(this.#box) ?? this.#box) as PackedMessage['box'], items, places };
  }

  owners(): UVec[] {
    return this.#items.filter((item): item is UVec => item instanceof UVec && item.isOwner);
  }
}

export function disposeAll(items: Iterable<Disposable>): void {
  for (const item of items) item[Symbol.dispose]();
}

function attach(item: Item, earlier: Shared[]): Shared {
  if ('vector' in item) return UVec.attach(item.vector);
  if ('arena' in item) return Arena.attach(item.arena);
  const [vector, geometry] = [earlier[item.over] as UVec, new Geometry(item.shape, item.strides, item.offset)];
  return item.owns && vector.isOwner ? owningTensor(vector, geometry) : new Tensor(vector, geometry);
}

/** If one item has been disposed on the way, this throws, and frees the owners that came with it. */
export function unpack({ box, items, places }: PackedMessage): Unpacked {
  const shared: Shared[] = [];
  const errors: unknown[] = [];
  for (const [index, item] of items.entries()) {
    try {
      shared[index] = attach(item, shared);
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
  for (const [holder, key, item] of places) holder[key] = shared[item];
  return { value: box.value, attached };
}
