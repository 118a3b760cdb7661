// Updates of vectors on a GPU. A block collects them in its private memory, as far as the launch has given it room, and
// merges the rest within a warp.
import { applyAtomically, mergeInWarp, type Place, type Step, stepped } from './atomics.js';
import type { Builder } from './builder.js';
import { isFloat, type Memory, type Stored, sizeOf, typeOfStored, type Value } from './ir.js';

/** The threads of a block spread over up to 2⁸ copies of each element, so that few of them meet. */
const MOST_COPY_BITS = 8;
/** A longer vector fits no block's memory. */
const LONGEST = 2 ** 20;

/** The private copy of one vector. The reduced vectors have equal shares of the block's memory. */
export interface Table {
  readonly vector: Memory;
  readonly memory: Memory;
  readonly name: Step['name'];
  /** What an element holds until it is updated. */
  readonly identity: Value;
  /** It holds so many of the vector's first elements. */
  readonly held: Value;
  readonly start: Value;
  /** There are 2 to the power of this copies of each element, side by side. */
  readonly copyBits: Value;
  readonly slots: Value;
}

function identityOf(name: Step['name'], stored: Stored): number | bigint {
  if (name === 'add') return -0;
  if (name !== 'min' && name !== 'max') return name === 'and' || name === 'umin' ? -1 : 0;
  if (isFloat(stored)) return name === 'min' ? Infinity : -Infinity;
  const sign = 1n << BigInt(8 * sizeOf(stored) - 1);
  return name === 'min' ? sign - 1n : -sign;
}

export class Tables {
  readonly all: Table[] = [];
  readonly #code: Builder;
  readonly #count: number;
  readonly #hasDoubleAtomics: boolean;

  /** `count` tables will be added. */
  constructor(code: Builder, count: number, hasDoubleAtomics: boolean) {
    this.#code = code;
    this.#count = count;
    this.#hasDoubleAtomics = hasDoubleAtomics;
  }

  /** For a vector of so many elements, whose updates are collected in that type. */
  add(vector: Memory, elements: Value, name: Step['name'], collected: Stored): Table {
    const code = this.#code;
    const stored = sizeOf(collected) < 4 ? 's32' : collected;
    const words = code.applyTo('udiv', code.make('privateBytes', 'i32', []), 8 * this.#count);
    const room = code.applyTo('mul', words, 8 / sizeOf(stored));
    const length = code.convert('i32', code.applyTo('min', elements, LONGEST));
    const copies = code.apply('udiv', room, code.applyTo('max', length, 1));
    const bits = code.apply('sub', code.constant('i32', 31), code.apply('clz', code.applyTo('or', copies, 1)));
    const [copyBits, held] = [code.applyTo('min', bits, MOST_COPY_BITS), code.apply('min', length, room)];
    const table: Table = {
      ...{ vector, name, held, copyBits },
      memory: { space: 'private', stored, place: 0 },
      identity: code.constant(typeOfStored(stored), identityOf(name, stored)),
      start: code.applyTo('mul', room, this.all.length),
      slots: code.apply('shl', held, copyBits),
    };
    this.all.push(table);
    return table;
  }

  /** The code with which a block begins. */
  clear(): void {
    const code = this.#code;
    this.#forSlots(({ memory, identity }, index) => code.access('store', memory, [index, code.true, identity]));
    code.effect('barrier', []);
  }

  /** The code with which a block ends. */
  flush(): void {
    const code = this.#code;
    code.effect('barrier', []);
    this.#forSlots((table, index, slot) => {
      const collected = code.access('load', table.memory, [index, code.true]);
      const guard = code.not(code.apply('eq', code.bitsOf(collected), code.bitsOf(table.identity)));
      this.merge(
        { memory: table.vector, index: code.apply('ushr', slot, table.copyBits), guard },
        table.name,
        collected,
      );
    });
  }

  #forSlots(visit: (table: Table, index: Value, slot: Value) => void): void {
    const code = this.#code;
    for (const table of this.all) {
      code.count([code.make('thread', 'i32', []), table.slots, code.make('threads', 'i32', [])], (slot) => {
        visit(table, code.apply('add', table.start, slot), slot);
        return [];
      });
    }
  }

  /** Its guard is false for an element that the table does not hold. */
  slotOf({ memory, start, copyBits, held }: Table, place: Place): Place {
    const [code, { index }] = [this.#code, place];
    const guard = code.and(place.guard, code.apply('lt', index, code.convert(index.type, held)));
    const copies = code.apply('shl', code.constant('i32', 1), copyBits);
    const own = code.apply(
      'add',
      start,
      code.apply('and', code.make('thread', 'i32', []), code.applyTo('sub', copies, 1)),
    );
    return { memory, guard, index: code.apply('add', code.apply('shl', code.convert('i32', index), copyBits), own) };
  }

  collect(table: Table, place: Place, operand: Value): void {
    const [code, { name, identity }, slot] = [this.#code, table, this.slotOf(table, place)];
    this.apply(slot, { name, operands: [code.convert(identity.type, operand)] });
    this.merge({ ...place, guard: code.and(place.guard, code.not(slot.guard)) }, name, operand);
  }

  merge(place: Place, name: Step['name'], operand: Value): void {
    const code = this.#code;
    mergeInWarp(
      code,
      place,
      operand,
      (a, b) => stepped(code, { name, operands: [b] }, a),
      (first, joined) => this.apply(first, { name, operands: [joined] }),
    );
  }

  apply(place: Place, step: Step): Value {
    const code = this.#code;
    return applyAtomically(code, place, step, (old) => stepped(code, step, old), this.#hasDoubleAtomics);
  }
}
