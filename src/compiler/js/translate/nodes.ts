// Translates the nodes of one copy of a kernel's code.
import type { Builder } from '../../ir/builder.js';
import { type ElementType, isBigElement, type Value } from '../../ir/ir.js';
import { chainOf, type Update } from '../access/updates.js';
import type { ArrayInfo, Node, NodeOf } from '../graph.js';
import { isFalsy, isNever, NEVER, SINGLE, type ValueType } from '../infer/value-type.js';
import { Accesses } from './accesses.js';
import { Arithmetic } from './arithmetic.js';
import { Bigints } from './bigints.js';
import { fromHalf, isBitwise, toHalf, translateBitwise } from './bits.js';
import { isTest, translateTest } from './comparisons.js';
import type { Context } from './context.js';
import { asIndex, clamped } from './memory.js';
import { translateRandom } from './random.js';
import type { Operands } from './updates.js';
import { asFloat, constantValue, convert, FLAGS, heldIn, isTruthy, type JsValue, newValue } from './values.js';

export class Nodes implements Operands {
  /** What the end of the code gives. Only the function of a `map` gives anything. */
  readonly results: Value[] = [];
  readonly #context: Context;
  readonly #code: Builder;
  readonly #arithmetic: Arithmetic;
  readonly #bigints: Bigints;
  readonly #accesses: Accesses;
  readonly #values = new Map<Node, JsValue>();

  /** `proven` are the accesses that need no guard. A cold copy seldom runs. */
  constructor(context: Context, proven: ReadonlySet<Node>, isCold: boolean) {
    this.#context = context;
    this.#code = context.code;
    this.#arithmetic = new Arithmetic(context.code, this.find);
    this.#bigints = new Bigints(context.code, this.find);
    this.#accesses = new Accesses(context, this, proven, isCold);
  }

  /** A node that has not been met is translated now. It must depend on no memory and no phi. */
  readonly find = (node: Node): JsValue => {
    if (!this.#values.has(node)) this.add(node);
    return this.#values.get(node) as JsValue;
  };

  stored(node: Node, element: ElementType): Value {
    if (isBigElement(element)) return this.#bigints.find(node, 1)[0];
    if (element === 'float32') return this.#arithmetic.asSingle(node);
    if (element === 'float64') return asFloat(this.#code, this.find(node), 'f64');
    return element === 'clamped' ? clamped(this.#code, this.find(node)) : this.#arithmetic.asInt32(node);
  }

  /** Nothing but the update's store uses the nodes that this translates again. */
  recompute(update: Update, old: Value): Value {
    const { code, memories, typeOf, users } = this.#context;
    const [array, , value] = update.access.inputs;
    const { element } = array.array as ArrayInfo;
    for (const load of update.loads) {
      if (load.isBig) this.#bigints.set(load, [old]);
      else this.#values.set(load, convert(code, memories.loaded(element, old, typeOf(load), code.false), typeOf(load)));
    }
    for (const node of chainOf(update, users)) this.add(node);
    return this.stored(value, element);
  }

  add(node: Node): void {
    const { code, memories, typeOf, group, needs, inlined } = this.#context;
    if (node.op === 'local') {
      const memory = memories.of(node);
      if (memory.space === 'shared') group?.clear(memory);
      else code.effect('clear', [], { memory });
    } else if (node.op === 'store') this.#accesses.store(node);
    else if (node.op === 'result') this.results.push(inlined?.finish(this, node.inputs[0]) as Value);
    else if (node.op === 'barrier') {
      if (needs?.barriers.has(node)) group?.barrier();
    } else if (node.isBig) this.#addBigint(node);
    else if (!node.array) {
      const type = typeOf(node);
      if (isNever(type)) this.#values.set(node, constantValue(code, NEVER, 0));
      else if (node.op === 'constant') this.#values.set(node, constantValue(code, type, node.value));
      else this.#values.set(node, convert(code, this.#compute(node, type), type));
    }
  }

  /** The machine values that a jump passes for a phi. */
  partsFor(phi: Node, input: Node): Value[] {
    if (phi.width) return [...this.#bigints.find(input, phi.width.words)];
    if (phi.array) return [this.#accesses.choices.get(input) ?? this.#context.memories.numberOf(input)];
    return this.#partsOf(convert(this.#code, this.find(input), this.#context.typeOf(phi)));
  }

  /** Gives a phi its value, which it takes off the end of `parts`. They are in reverse. */
  setPhi(phi: Node, parts: Value[]): void {
    if (phi.width) this.#bigints.set(phi, parts.splice(-phi.width.words).reverse());
    else if (phi.array) this.#accesses.choices.set(phi, parts.pop() as Value);
    else this.#values.set(phi, this.#fromParts(this.#context.typeOf(phi), parts));
  }

  /** Only the flags that the type allows. */
  #flagsOf(type: ValueType): (typeof FLAGS)[number][] {
    const code = this.#code;
    const all = newValue(
      code,
      type,
      heldIn(type),
      code.true,
      Object.fromEntries(FLAGS.map((flag) => [flag, code.true])),
    );
    return FLAGS.filter((flag) => all[flag] === code.true);
  }

  #partsOf(value: JsValue): Value[] {
    return [value.operand, ...this.#flagsOf(value.type).map((flag) => value[flag])];
  }

  #fromParts(type: ValueType, parts: Value[]): JsValue {
    const operand = parts.pop() as Value;
    const flags = Object.fromEntries(this.#flagsOf(type).map((flag) => [flag, parts.pop()]));
    return newValue(this.#code, type, heldIn(type), operand, flags);
  }

  #addBigint(node: Node): void {
    if (node.op === 'argument') this.#bigints.set(node, [this.#context.memories.read('s64', node.place)]);
    else if (node.op === 'load') this.#bigints.set(node, [this.#accesses.load(node)[0]]);
    else if (node.op === 'atomic') this.#bigints.set(node, [this.#accesses.atomic(node)]);
    else this.#bigints.add(node);
  }

  /** A flag of the result is set if it is for any thread. */
  #reduce({ name, inputs }: NodeOf<'reduce'>, type: ValueType): JsValue {
    const [{ code, group }, own] = [this.#context, this.find(inputs[0])];
    if (!group) return own;
    const [[operand, ...flags], zero] = [this.#partsOf(own), code.constant('i32', 0)];
    const any = flags.map((flag) => group.join('or', code.apply('select', flag, code.constant('i32', 1), zero)));
    const parts = [
      group.join(name === '+' ? 'add' : name, operand),
      ...any.map((each) => code.apply('lt', zero, each)),
    ];
    return this.#fromParts(type, parts.reverse());
  }

  #compute(node: Node, type: ValueType): JsValue {
    const { code, memories, width, group, inlined } = this.#context;
    const { op, inputs } = node;
    const asInt32 = (input: Node): Value => this.#arithmetic.asInt32(input);
    if (isTest(op)) return newValue(code, type, 'bool', translateTest(code, op, inputs.map(this.find)));
    if (isBitwise(op))
      return newValue(code, type, op === '>>>' ? 'u32' : 'i32', translateBitwise(code, op, inputs.map(asInt32)));
    switch (node.op) {
      case 'index':
        return newValue(code, type, width, inlined?.index ?? code.make(group?.isInStep ? 'first' : 'index', width, []));
      case 'lane':
      case 'stride':
        return newValue(code, type, 'i32', group?.[node.op] ?? code.constant('i32', Number(op === 'stride')));
      case 'reduce':
        return this.#reduce(node, type);
      case 'argument':
        return memories.argument(node.place, node.element, type);
      case 'length':
        return newValue(code, type, width, this.#accesses.length(inputs[0]));
      case 'load': {
        const [loaded, isMissing] = this.#accesses.load(node);
        return memories.loaded((inputs[0].array as ArrayInfo).element, loaded, type, isMissing);
      }
      case 'atomic':
        return newValue(code, type, type.min < 0 ? 'i32' : 'u32', this.#accesses.atomic(node));
      case 'asIndex':
        return asIndex(code, this.find(inputs[0]), type);
      case 'compare':
        return newValue(code, type, 'bool', this.#bigints.compare(node));
      case 'fromBig':
        return this.#bigints.toNumber(inputs[0], type);
      case 'random':
      case 'normal':
        return translateRandom(code, node.op, inputs.map(this.find), type);
      case 'refine':
      case 'toNumber':
        return this.find(inputs[0]);
      case 'select': {
        const [condition, yes, no] = inputs.map(this.find);
        if (isFalsy(condition.type)) return no;
        const [flag, [whenYes, whenNo]] = [
          isTruthy(code, condition),
          [yes, no].map((each) => this.#partsOf(convert(code, each, type))),
        ];
        return this.#fromParts(type, whenYes.map((part, at) => code.apply('select', flag, part, whenNo[at])).reverse());
      }
      case 'fromFloat16':
      case 'fromBfloat16':
        return newValue(code, SINGLE, 'f32', fromHalf(code, op === 'fromBfloat16', asInt32(inputs[0])));
      case 'toFloat16':
      case 'toBfloat16':
        return newValue(code, type, 'i32', toHalf(code, op, this.find(inputs[0])));
      default:
        return this.#arithmetic.translate(node, type);
    }
  }
}
