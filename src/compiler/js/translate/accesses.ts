// Translates the loads, stores and atomics of one copy of a kernel's code.
import { type Step, stepped } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import type { Value } from '../../ir/ir.js';
import type { Update } from '../access/updates.js';
import { type ArrayInfo, type Node, type NodeOf, numberOf } from '../graph.js';
import type { Context } from './context.js';
import { atomicIndex, type Element } from './memory.js';
import { type Operands, stepOf } from './updates.js';
import { asInteger, machineType } from './values.js';

const STEPS: Record<string, 'add' | 'sub' | 'mul' | undefined> = { '+': 'add', '-': 'sub', '*': 'mul' };

export class Accesses {
  /** For the variables that choose between vectors. */
  readonly choices = new Map<Node, Value>();
  readonly #context: Context;
  readonly #code: Builder;
  readonly #operands: Operands;
  readonly #proven: ReadonlySet<Node>;
  readonly #isCold: boolean;

  /** `proven` are the accesses that need no guard. */
  constructor(context: Context, operands: Operands, proven: ReadonlySet<Node>, isCold: boolean) {
    this.#context = context;
    this.#code = context.code;
    this.#operands = operands;
    this.#proven = proven;
    this.#isCold = isCold;
  }

  length(array: Node): Value {
    const { code, memories } = this.#context;
    const choices = memories.choices(array, this.choices.get(array));
    const lengths = choices.map(([each, isChosen]) => [isChosen, memories.countOf(each)]);
    return lengths.reduce((rest, each) => code.apply('select', ...each, rest), lengths[0][1]);
  }

  /** Gives the element, and whether it is out of bounds. */
  load(node: Node): [value: Value, isMissing: Value] {
    const [code, elements] = [this.#code, this.#elements(node)];
    const loaded = this.#anyOf(node, elements, ({ memory, index, guard }) =>
      code.access('load', memory, [index, guard]),
    );
    return [loaded, code.not(code.or(...elements.map(({ guard }) => guard)))];
  }

  store(node: Node): void {
    const [{ code, updates, updater }, operands] = [this.#context, this.#operands];
    const [update, value] = [
      updates.get(node),
      operands.stored(node.inputs[2], (node.inputs[0].array as ArrayInfo).element),
    ];
    for (const element of this.#elements(node)) {
      const isOwn = element.memory.space === 'local';
      if (update && !isOwn && updater?.update(update, this.#once(node, element, true), operands, this.#isCold))
        continue;
      const { memory, index, guard } = this.#once(node, element, false);
      code.access('store', memory, [index, guard, value]);
    }
  }

  /** Gives the old value. */
  atomic(node: NodeOf<'atomic'>): Value {
    const [{ code, updates, updater }, operands] = [this.#context, this.#operands];
    const update: Update = updates.get(node) ?? { access: node, loads: [] };
    if (node.hasFenceBefore) code.effect('fence', []);
    const before = this.#anyOf(node, this.#elements(node), (element) => {
      const { memory, index, guard } = element;
      if (memory.space !== 'local') return updater?.update(update, element, operands, this.#isCold) as Value;
      const old = code.access('load', memory, [index, guard]);
      code.access('store', memory, [index, guard, stepped(code, stepOf(code, update, operands) as Step, old)]);
      return old;
    });
    if (node.hasFenceAfter) code.effect('fence', []);
    return before;
  }

  /** Outside the nested loops, only the leader of a group makes an access. */
  #once(access: Node, element: Element, isUpdate: boolean): Element {
    const { code, group, needs } = this.#context;
    if (!group || !needs?.ofLeader.has(access) || (group.isInStep && !isUpdate)) return element;
    return { ...element, guard: code.and(element.guard, group.isLeader) };
  }

  /** Makes an access for each, and gives the result of the one whose guard is true. */
  #anyOf(node: Node, elements: readonly Element[], access: (element: Element) => Value): Value {
    const { code, group, needs } = this.#context;
    const made = elements.map((element) => this.#once(node, element, node.op === 'atomic'));
    const result = made.map(access).reduce((rest, each, at) => code.apply('select', elements[at].guard, each, rest));
    const isNeeded = group?.isInStep || needs?.ofAll.has(node);
    return group && made[0] !== elements[0] && isNeeded ? group.broadcast(result) : result;
  }

  #elements(access: Node): Element[] {
    const { code, memories } = this.#context;
    const [array, index] = access.inputs;
    if (this.#proven.has(access))
      return [{ array, memory: memories.of(array), index: this.#narrow(index), guard: code.true }];
    const given = this.#operands.find(index);
    const position = access.op === 'atomic' ? atomicIndex(code, given) : given;
    return memories
      .choices(array, this.choices.get(array))
      .map(([each, isChosen]) => memories.locate(each, position, isChosen));
  }

  /** An index that is known to fit 32 bits, in arithmetic that wraps there. */
  #narrow(index: Node): Value {
    const [code, { op, inputs }, value] = [this.#code, numberOf(index), this.#operands.find(index)];
    const step = STEPS[op];
    if (machineType(value.held) !== 'i32' && step)
      return code.apply(step, ...inputs.map((input) => this.#narrow(input)));
    return value.held === 'f64' ? code.convert('i32', asInteger(code, value, 'i64')) : asInteger(code, value, 'i32');
  }
}
