// Elements of vectors and arrays, and the making of local arrays.

import { bytesOf, type ElementType } from '../../ir/ir.js';
import { MOST_LOCAL_BYTES } from '../../limits.js';
import { type Location, refuse } from '../../refusal.js';
import type { Variable } from '../check.js';
import type { ArrayInfo, Node } from '../graph.js';
import type { Builder } from './builder.js';
import { refuseReadOnly } from './operands.js';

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

export class Arrays {
  readonly #builder: Builder;
  /** For each local array, a variable for each of PROPERTY_KEYS. Vectors need none: on the CPU they ignore those keys. */
  readonly #properties = new Map<Node, Variable[]>();
  #localBytes = 0;

  constructor(builder: Builder) {
    this.#builder = builder;
  }

  /** Any loop may assign these. */
  get hiddenVariables(): Variable[] {
    return [...this.#properties.values()].flat();
  }

  create(element: ElementType, length: number, at: Location): Node {
    this.#localBytes += length * bytesOf(element);
    if (this.#localBytes > MOST_LOCAL_BYTES)
      refuse(at, `the local arrays take more than ${MOST_LOCAL_BYTES} bytes`, 'Give each call a part of a vector');
    const builder = this.#builder;
    const array = builder.add({ op: 'local' }, [], { space: 'local', element, writable: true, length });
    const variables = PROPERTY_KEYS.map((key) => ({ name: String(key) }));
    for (const variable of variables) builder.bindings.set(variable, builder.constant(undefined));
    this.#properties.set(array, variables);
    return array;
  }

  lengthOf(array: Node): Node {
    const { length } = array.array as ArrayInfo;
    return length === undefined ? this.#builder.apply('length', array) : this.#builder.constant(length);
  }

  load(array: Node, index: Node): Node {
    const builder = this.#builder;
    let value = builder.apply('load', array, index);
    for (const [variable, isKey] of this.#keysFor(array, index))
      value = builder.apply('select', isKey, builder.bindings.get(variable) as Node, value);
    return value;
  }

  store(array: Node, index: Node, value: Node): void {
    const builder = this.#builder;
    builder.apply('store', array, index, value);
    for (const [variable, isKey] of this.#keysFor(array, index))
      builder.bindings.set(variable, builder.apply('select', isKey, value, builder.bindings.get(variable) as Node));
  }

  #keysFor(array: Node, index: Node): [Variable, isKey: Node][] {
    if (index.op === 'constant' && typeof index.value === 'number') return [];
    const builder = this.#builder;
    return (this.#properties.get(array) ?? []).map((variable, which) => [
      variable,
      builder.apply('===', index, builder.constant(PROPERTY_KEYS[which])),
    ]);
  }
}
