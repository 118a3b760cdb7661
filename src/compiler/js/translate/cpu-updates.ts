// Updates on the CPU. Its instruction makes them lane by lane, so calls may meet in an element as long as they are on one
// core. To use all cores, each collects its updates of a reduced vector in a private copy, which the addon joins in.
import { modify } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import type { Memory, Value } from '../../ir/ir.js';
import { reductionOf } from '../access/reductions.js';
import type { Update } from '../access/updates.js';
import type { Node } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import type { Element, Memories } from './memory.js';
import { collectedAs, elementOf, isAlwaysExact, type Operands, operandOf, stepOf, type Updater } from './updates.js';
import { asFloat } from './values.js';

/** The operations that the instruction can make in doubles, whatever the element is. */
const IN_DOUBLES: Record<string, string | undefined> = { '+': 'add', '-': 'sub', '*': 'mul', min: 'min', max: 'max' };

export class CpuUpdater implements Updater {
  readonly #code: Builder;
  readonly #shared: ReadonlySet<Node>;
  readonly #copies = new Map<Node, Memory>();

  /** `shared` are the arrays in whose elements calls may meet. */
  constructor(
    code: Builder,
    memories: Memories,
    typeOf: TypeOf,
    shared: ReadonlySet<Node>,
    reduced: ReadonlyMap<Node, Update[]>,
  ) {
    this.#code = code;
    this.#shared = shared;
    for (const [vector, updates] of reduced) {
      if (!updates.every((update) => isAlwaysExact(update, typeOf))) continue;
      const [stored, reduction] = [collectedAs(updates, typeOf), `${reductionOf(updates[0])}.${elementOf(updates[0])}`];
      this.#copies.set(vector, { ...memories.of(vector), space: 'private', stored, reduction });
    }
  }

  update(update: Update, { array, index, guard, ...element }: Element, operands: Operands): Value | undefined {
    const [code, isShared, copy] = [this.#code, this.#shared.has(array), this.#copies.get(array)];
    if (!isShared && update.access.op !== 'atomic') return undefined;
    const memory = copy ?? element.memory;
    code.staysOnOneCore ||= isShared && memory.space === 'global';
    const make = (name: string, values: readonly Value[]): Value =>
      code.access('update', memory, [index, guard, ...values], { name });

    const step = stepOf(code, update, operands);
    const isOnIntegers = !elementOf(update).startsWith('float');
    if (step?.isExact === code.true && !(isOnIntegers && /min|max/.test(step.name)))
      return make(step.name, memory.stored === 'f64' ? [code.convert('f64', step.operands[0])] : step.operands);
    const combine = update.step?.combine;
    const name = combine && elementOf(update) !== 'clamped' && IN_DOUBLES[combine.op];
    // In doubles, an element of uint32 must be read as unsigned.
    const suffix = elementOf(update) === 'uint32' ? 'Unsigned' : '';
    if (name) return make(name + suffix, [asFloat(code, operands.find(operandOf(update)), 'f64')]);
    return modify(code, { memory, index, guard }, (old) => operands.recompute(update, old), true);
  }
}
