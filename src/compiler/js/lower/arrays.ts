// Elements of vectors and arrays, and the making of local arrays.

import { bytesOf, type ElementType, isBigElement, sharedBytesOf } from '../../ir/ir.js';
import { MOST_LOCAL_BYTES, MOST_SHARED_BYTES } from '../../limits.js';
import { type Location, refuse } from '../../refusal.js';
import type { ArrayInfo, Node } from '../graph.js';
import type { Builder } from './builder.js';
import { bigOf, type Operand, plainOf, type Reference, refuseReadOnly, type Variable } from './operands.js';

/** As an index, these name ordinary properties of a typed array, which keep what is stored in them. */
const PROPERTY_KEYS = [undefined, false, true];

export function checkWritable({ space, writable }: ArrayInfo, at: Location): void {
  if (space === 'param')
    refuse(
      at,
      'an argument that is passed by value cannot be changed',
      'Copy its elements to a local array, in a loop',
    );
  if (!writable) refuseReadOnly(at);
}

/** The value of a store, which must be a bigint just if the elements are. */
export const storedIn = ({ element }: ArrayInfo, value: Operand, at: Location): Node =>
  (isBigElement(element) ? bigOf : plainOf)({ value, at });

export class Arrays {
  readonly #builder: Builder;
  /** For each local array, a variable for each of PROPERTY_KEYS. Vectors need none: on the CPU they ignore those keys. */
  readonly #properties = new Map<Node, Variable[]>();
  readonly #made: { array: Node; at: Location }[] = [];

  constructor(builder: Builder) {
    this.#builder = builder;
  }

  create(element: ElementType, length: number, at: Location): Node {
    const builder = this.#builder;
    const array = builder.add({ op: 'local' }, [], { space: 'local', element, writable: true, length });
    this.#made.push({ array, at });
    const keys = isBigElement(element) ? [] : PROPERTY_KEYS;
    this.#properties.set(
      array,
      keys.map((key) => builder.newHidden(String(key), builder.constant(undefined))),
    );
    return array;
  }

  /** Checks their size, once it is known whether the kernel has nested loops. */
  finish(hasNestedLoops: boolean): void {
    let [own, shared] = [0, 0];
    for (const { array, at } of this.#made) {
      const info = array.array as Required<ArrayInfo>;
      info.isShared = hasNestedLoops && !array.isNested;
      const bytes = info.length * bytesOf(info.element);
      if (info.isShared) shared += sharedBytesOf(bytes);
      else own += bytes;
      if (own <= MOST_LOCAL_BYTES && shared <= MOST_SHARED_BYTES) continue;
      const problem = `the local arrays take more than ${info.isShared ? MOST_SHARED_BYTES : MOST_LOCAL_BYTES} bytes`;
      refuse(at, problem, 'Give each call a part of a vector');
    }
  }

  element(array: Node, index: Node, at: Location): Reference {
    const info = array.array as ArrayInfo;
    return {
      get: () => this.#load(array, index),
      set: (value, where) => {
        checkWritable(info, at);
        this.#store(array, index, storedIn(info, value, where));
      },
    };
  }

  lengthOf(array: Node): Node {
    const { length } = array.array as ArrayInfo;
    return length === undefined ? this.#builder.apply('length', array) : this.#builder.constant(length);
  }

  #load(array: Node, index: Node): Node {
    const builder = this.#builder;
    let value = builder.apply('load', array, index);
    for (const [variable, isKey] of this.#keysFor(array, index))
      value = builder.apply('select', isKey, builder.bindings.get(variable) as Node, value);
    return value;
  }

  #store(array: Node, index: Node, value: Node): void {
    const builder = this.#builder;
    builder.apply('store', array, index, value);
    for (const [variable, isKey] of this.#keysFor(array, index))
      builder.bindings.set(variable, builder.apply('select', isKey, value, builder.bindings.get(variable) as Node));
  }

  #keysFor(array: Node, index: Node): [Variable, isKey: Node][] {
    if (index.op === 'constant' && typeof index.value === 'number') return [];
    const builder = this.#builder;
    // The inner calls of a nested loop have no order in which they could hand those properties on.
    if (builder.isNested && !array.isNested) return [];
    return (this.#properties.get(array) ?? []).map((variable, which) => [
      variable,
      builder.apply('===', index, builder.constant(PROPERTY_KEYS[which])),
    ]);
  }
}
