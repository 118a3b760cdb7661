// Updates on a GPU. Those of a reduced vector go through a table. Any other update is one atomic step by itself.
import { modify } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import type { Value } from '../../ir/ir.js';
import { type Table, Tables } from '../../ir/tables.js';
import { reductionOf } from '../access/reductions.js';
import type { Update } from '../access/updates.js';
import type { Node } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import type { Element, Memories } from './memory.js';
import { collectedAs, elementOf, type Operands, stepOf, type Updater } from './updates.js';

export class GpuUpdater implements Updater {
  readonly tables: Tables;
  readonly #byVector = new Map<Node, Table>();
  readonly #code: Builder;
  readonly #shared: ReadonlySet<Node>;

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
    this.tables = new Tables(code, reduced.size, hasDoubleAtomics);
    for (const [vector, updates] of reduced) {
      const reduction = reductionOf(updates[0]) as 'min';
      const name =
        elementOf(updates[0]) === 'uint32' && /min|max/.test(reduction) ? (`u${reduction}` as const) : reduction;
      const table = this.tables.add(memories.of(vector), memories.lengthOf(vector), name, collectedAs(updates, typeOf));
      this.#byVector.set(vector, table);
    }
  }

  update(update: Update, element: Element, operands: Operands, isCold: boolean): Value | undefined {
    const [code, { tables }, { access }] = [this.#code, this, update];
    if (access.op !== 'atomic' && !this.#shared.has(element.array)) return undefined;
    const [step, table] = [stepOf(code, update, operands), isCold ? undefined : this.#byVector.get(element.array)];
    const exact = { ...element, guard: code.and(element.guard, step?.isExact ?? code.false) };
    let old = code.constant('i32', 0);
    if (step && table) tables.collect(table, exact, step.operands[0]);
    else if (step) old = tables.apply(exact, step);

    code.when(code.and(element.guard, code.not(step?.isExact ?? code.false)), () => {
      const here = { ...element, guard: code.true };
      // What this call has collected so far comes first, since the two do not commute.
      if (table) {
        const slot = tables.slotOf(table, here);
        const collected = tables.apply(slot, { name: 'exchange', operands: [table.identity] });
        tables.apply({ ...here, guard: slot.guard }, { name: table.name, operands: [collected] });
      }
      modify(code, here, (value) => operands.recompute(update, value));
      return [];
    });
    return old;
  }
}
