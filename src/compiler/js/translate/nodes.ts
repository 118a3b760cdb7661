// Translates the nodes of one copy of a kernel's code.
import type { Builder } from '../../ir/builder.js';
import type { Value } from '../../ir/ir.js';
import type { Update } from '../access/updates.js';
import { type ArrayInfo, type Node, type NodeOf, numberOf } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import { isNever, isWithin, NEVER, SINGLE, typeOfElement, type ValueType } from '../infer/value-type.js';
import { Arithmetic } from './arithmetic.js';
import { fromHalf, isBitwise, toHalf, translateBitwise } from './bits.js';
import { isTest, translateTest } from './comparisons.js';
import { atomicIndex, clamped, type Element, type Memories } from './memory.js';
import {
  asFloat,
  asInteger,
  constantValue,
  convert,
  FLAGS,
  heldIn,
  isTruthy,
  type JsValue,
  machineType,
  newValue,
} from './values.js';

export interface Context {
  readonly code: Builder;
  readonly memories: Memories;
  readonly typeOf: TypeOf;
  /** The type of `i`. */
  readonly width: 'i32' | 'i64';
  /** The updates that calls may meet in, by their store. */
  readonly shared: ReadonlyMap<Node, Update>;
}

const STEPS: Record<string, string> = { '+': 'add', '-': 'sub', '*': 'mul', '&': 'and', '|': 'or', '^': 'xor' };

export class Nodes {
  readonly #context: Context;
  readonly #code: Builder;
  readonly #proven: ReadonlySet<Node>;
  readonly #arithmetic: Arithmetic;
  readonly #values = new Map<Node, JsValue>();
  /** For the variables that choose between vectors. */
  readonly #choices = new Map<Node, Value>();

  /** `proven` are the accesses that need no guard. */
  constructor(context: Context, proven: ReadonlySet<Node>) {
    this.#context = context;
    this.#code = context.code;
    this.#proven = proven;
    this.#arithmetic = new Arithmetic(context.code, this.find);
  }

  /** A node that has not been met is translated now. It must depend on no memory and no phi. */
  readonly find = (node: Node): JsValue => {
    if (!this.#values.has(node)) this.add(node);
    return this.#values.get(node) as JsValue;
  };

  add(node: Node): void {
    const { code, memories, typeOf } = this.#context;
    if (node.op === 'local') code.effect('clear', [], { memory: memories.of(node) });
    else if (node.op === 'store') this.#store(node);
    else if (!node.array) {
      const type = typeOf(node);
      if (isNever(type)) this.#values.set(node, constantValue(code, NEVER, 0));
      else if (node.op === 'constant') this.#values.set(node, constantValue(code, type, node.value));
      else this.#values.set(node, convert(code, this.#compute(node, type), type));
    }
  }

  /** The machine values that a jump passes for a phi. */
  partsFor(phi: Node, input: Node): Value[] {
    if (phi.array) return [this.#choices.get(input) ?? this.#context.memories.numberOf(input)];
    return this.#partsOf(convert(this.#code, this.find(input), this.#context.typeOf(phi)));
  }

  /** Gives a phi its value, which it takes off the end of `parts`. They are in reverse. */
  setPhi(phi: Node, parts: Value[]): void {
    if (phi.array) this.#choices.set(phi, parts.pop() as Value);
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

  #compute(node: Node, type: ValueType): JsValue {
    const { code, memories, width } = this.#context;
    const { op, inputs } = node;
    const asInt32 = (input: Node): Value => this.#arithmetic.asInt32(input);
    if (isTest(op)) return newValue(code, type, 'bool', translateTest(code, op, inputs.map(this.find)));
    if (isBitwise(op))
      return newValue(code, type, op === '>>>' ? 'u32' : 'i32', translateBitwise(code, op, inputs.map(asInt32)));
    switch (node.op) {
      case 'index':
        return newValue(code, type, width, code.make('index', width, []));
      case 'argument':
        return memories.argument(node.place, node.element, type);
      case 'length': {
        const choices = memories.choices(inputs[0], this.#choices.get(inputs[0]));
        const lengths = choices.map(([array, isChosen]) => [isChosen, memories.lengthOf(array)]);
        return newValue(
          code,
          type,
          width,
          lengths.reduce((rest, each) => code.apply('select', ...each, rest), lengths[0][1]),
        );
      }
      case 'load': {
        const elements = this.#elements(node);
        const loaded = this.#anyOf(elements, ({ memory, index, guard }) => code.access('load', memory, [index, guard]));
        const isMissing = code.not(code.or(...elements.map(({ guard }) => guard)));
        return memories.loaded((inputs[0].array as ArrayInfo).element, loaded, type, isMissing);
      }
      case 'atomic':
        return this.#atomic(node, type);
      case 'refine':
      case 'toNumber':
        return this.find(inputs[0]);
      case 'select': {
        const [condition, yes, no] = inputs.map(this.find);
        if (condition.type.max === 0) return no;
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

  /** An index that is known to fit 32 bits, in arithmetic that wraps there. */
  #narrow(index: Node): Value {
    const { op, inputs } = numberOf(index);
    const value = this.find(index);
    if (machineType(value.held) === 'i32' || !['+', '-', '*'].includes(op))
      return value.held === 'f64'
        ? this.#code.convert('i32', asInteger(this.#code, value, 'i64'))
        : asInteger(this.#code, value, 'i32');
    return this.#code.apply(STEPS[op] as 'add', ...inputs.map((input) => this.#narrow(input)));
  }

  #elements(access: Node): Element[] {
    const { code, memories } = this.#context;
    const [array, index] = access.inputs;
    if (this.#proven.has(access)) return [{ memory: memories.of(array), index: this.#narrow(index), guard: code.true }];
    const position = access.op === 'atomic' ? atomicIndex(code, this.find(index)) : this.find(index);
    return memories
      .choices(array, this.#choices.get(array))
      .map(([each, isChosen]) => memories.locate(each, position, isChosen));
  }

  /** Makes an access for each, and gives the result of the one whose guard is true. */
  #anyOf(elements: readonly Element[], access: (element: Element) => Value): Value {
    return elements
      .map(access)
      .reduce((rest, result, at) => this.#code.apply('select', elements[at].guard, result, rest));
  }

  #update(access: Node, name: string, operands: readonly Value[]): Value {
    return this.#anyOf(this.#elements(access), ({ memory, index, guard }) =>
      this.#code.access('update', memory, [index, guard, ...operands], { name }),
    );
  }

  #atomic(node: NodeOf<'atomic'>, type: ValueType): JsValue {
    const code = this.#code;
    const operands = node.inputs.slice(2).map((input) => this.#arithmetic.asInt32(input));
    if (node.hasFenceBefore) code.effect('fence', []);
    const before = this.#update(node, node.name, operands);
    if (node.hasFenceAfter) code.effect('fence', []);
    return newValue(code, type, type.min < 0 ? 'i32' : 'u32', before);
  }

  #store(node: Node): void {
    const code = this.#code;
    const [array, , value] = node.inputs;
    const { element } = array.array as ArrayInfo;
    const update = this.#context.shared.get(node);
    if (update && this.#updateInOneStep(update)) return;
    if (update) code.isSequential = true;
    let operand: Value;
    if (element === 'float32') operand = this.#arithmetic.asSingle(value);
    else if (element === 'float64') operand = asFloat(code, this.find(value), 'f64');
    else operand = element === 'clamped' ? clamped(code, this.find(value)) : this.#arithmetic.asInt32(value);
    for (const { memory, index, guard } of this.#elements(node)) code.access('store', memory, [index, guard, operand]);
  }

  /** Tells whether it could. */
  #updateInOneStep({ access, step }: Update): boolean {
    const code = this.#code;
    const { element } = access.inputs[0].array as ArrayInfo;
    const { isWhole } = typeOfElement(element);
    if (!step || (isWhole ? step.combine.isSingle : isBitwise(step.combine.op))) return false;
    const { op, inputs } = step.combine;
    const operand = this.find(inputs[step.side]);
    const isExactSum =
      (op === '+' || op === '-') && operand.type.isWhole && isWithin(operand.type, -(2 ** 52), 2 ** 52);
    const onIntegers = isWhole && (isBitwise(op) || (isExactSum && operand.nan === code.false));
    // In doubles, an element of uint32 must be read as unsigned.
    const name = `${STEPS[op] ?? op}${!onIntegers && element === 'uint32' ? 'Unsigned' : ''}`;
    const held = element === 'float32' && operand.type.isSingle ? 'f32' : 'f64';
    this.#update(access, name, [
      onIntegers ? this.#arithmetic.asInt32(inputs[step.side]) : asFloat(code, operand, held),
    ]);
    return true;
  }
}
