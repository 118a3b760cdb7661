// Updates on a GPU. Those of a reduced vector are collected in the block's private memory, as far as the launch has given
// it room, and are otherwise merged within a warp. Any other update is one atomic step by itself.
import { applyAtomically, mergeInWarp, modify, type Place } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import { isFloat, type Memory, sizeOf, typeOfStored, type Value } from '../../ir/ir.js';
import { reductionOf } from '../access/reductions.js';
import type { Update } from '../access/updates.js';
import type { Node } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import type { Element, Memories } from './memory.js';
import { collectedAs, elementOf, type Operands, type Step, stepOf, stepped, type Updater } from './updates.js';

/** The threads of a block spread over up to 2⁸ copies of each element, so that few of them meet. */
const MOST_COPY_BITS = 8;
/** A longer vector fits no block's memory. */
const LONGEST = 2 ** 20;

/** The private copy of one vector. The reduced vectors have equal shares of the block's memory. */
interface Table {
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

function identityOf(name: Step['name'], isOnFloats: boolean): number {
  if (name === 'add') return -0;
  if (name === 'min' || name === 'max')
    return (name === 'min' ? 1 : -1) * (isOnFloats ? Infinity : 2 ** 31) - Number(name === 'min');
  return name === 'and' || name === 'umin' ? -1 : 0;
}

export class GpuUpdater implements Updater {
  readonly tables = new Map<Node, Table>();
  readonly #code: Builder;
  readonly #shared: ReadonlySet<Node>;
  readonly #hasDoubleAtomics: boolean;

  /** `shared` are the arrays in whose elements calls may meet. */
  constructor(
    code: Builder,
    memories: Memories,
    typeOf: TypeOf,
    shared: ReadonlySet<Node>,
    reduced: ReadonlyMap<Node, Update[]>,
    hasDoubleAtomics: boolean,
  ) {
    this.#code = code;
    this.#shared = shared;
    this.#hasDoubleAtomics = hasDoubleAtomics;
    for (const [vector, updates] of reduced) {
      const collected = collectedAs(updates, typeOf);
      const stored = sizeOf(collected) < 4 ? 's32' : collected;
      const words = code.applyTo('udiv', code.make('privateBytes', 'i32', []), 8 * reduced.size);
      const room = code.applyTo('mul', words, 8 / sizeOf(stored));
      const length = code.convert('i32', code.applyTo('min', memories.lengthOf(vector), LONGEST));
      const copies = code.apply('udiv', room, code.applyTo('max', length, 1));
      const bits = code.apply('sub', code.constant('i32', 31), code.apply('clz', code.applyTo('or', copies, 1)));
      const [copyBits, held] = [code.applyTo('min', bits, MOST_COPY_BITS), code.apply('min', length, room)];
      const reduction = reductionOf(updates[0]) as 'min';
      const name =
        elementOf(updates[0]) === 'uint32' && /min|max/.test(reduction) ? (`u${reduction}` as const) : reduction;
      this.tables.set(vector, {
        vector: memories.of(vector),
        memory: { space: 'private', stored, place: 0 },
        name,
        identity: code.constant(typeOfStored(stored), identityOf(name, isFloat(stored))),
        held,
        start: code.applyTo('mul', room, this.tables.size),
        copyBits,
        slots: code.apply('shl', held, copyBits),
      });
    }
  }

  update(update: Update, element: Element, operands: Operands, isCold: boolean): Value | undefined {
    const [code, { access }] = [this.#code, update];
    if (access.op !== 'atomic' && !this.#shared.has(element.array)) return undefined;
    const [step, table] = [stepOf(code, update, operands), isCold ? undefined : this.tables.get(element.array)];
    const exact = { ...element, guard: code.and(element.guard, step?.isExact ?? code.false) };
    let old = code.constant('i32', 0);
    if (step && table) this.#collect(table, exact, step.operands[0]);
    else if (step) old = this.#apply(exact, step);

    code.when(code.and(element.guard, code.not(step?.isExact ?? code.false)), () => {
      const here = { ...element, guard: code.true };
      // What this call has collected so far comes first, since the two do not commute.
      if (table) {
        const slot = this.#slotOf(table, here);
        const collected = this.#apply(slot, { name: 'exchange', operands: [table.identity] });
        this.#apply({ ...here, guard: slot.guard }, { name: table.name, operands: [collected] });
      }
      modify(code, here, (value) => operands.recompute(update, value));
      return [];
    });
    return old;
  }

  /** The code with which a block begins. */
  clearTables(): void {
    const code = this.#code;
    this.#forSlots(({ memory, identity }, index) => code.access('store', memory, [index, code.true, identity]));
    code.effect('barrier', []);
  }

  /** The code with which a block ends. */
  flushTables(): void {
    const code = this.#code;
    code.effect('barrier', []);
    this.#forSlots((table, index, slot) => {
      const collected = code.access('load', table.memory, [index, code.true]);
      const guard = code.not(code.apply('eq', code.bitsOf(collected), code.bitsOf(table.identity)));
      this.#merge(
        { memory: table.vector, index: code.apply('ushr', slot, table.copyBits), guard },
        table.name,
        collected,
      );
    });
  }

  #forSlots(visit: (table: Table, index: Value, slot: Value) => void): void {
    const code = this.#code;
    for (const table of this.tables.values()) {
      code.count([code.make('thread', 'i32', []), table.slots, code.make('threads', 'i32', [])], (slot) => {
        visit(table, code.apply('add', table.start, slot), slot);
        return [];
      });
    }
  }

  /** Its guard is false for an element that the table does not hold. */
  #slotOf({ memory, start, copyBits, held }: Table, place: Place): Place {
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

  #collect(table: Table, place: Place, operand: Value): void {
    const [code, { name, identity }, slot] = [this.#code, table, this.#slotOf(table, place)];
    this.#apply(slot, { name, operands: [code.convert(identity.type, operand)] });
    this.#merge({ ...place, guard: code.and(place.guard, code.not(slot.guard)) }, name, operand);
  }

  #merge(place: Place, name: Step['name'], operand: Value): void {
    const code = this.#code;
    mergeInWarp(
      code,
      place,
      operand,
      (a, b) => stepped(code, { name, operands: [b] }, a),
      (first, joined) => this.#apply(first, { name, operands: [joined] }),
    );
  }

  #apply(place: Place, step: Omit<Step, 'isExact'>): Value {
    const code = this.#code;
    return applyAtomically(code, place, step, (old) => stepped(code, step, old), this.#hasDoubleAtomics);
  }
}
