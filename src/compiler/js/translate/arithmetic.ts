// Arithmetic and `Math`: on integers where the types show that nothing is lost, and otherwise on floats.
import type { Builder } from '../../ir/builder.js';
import { isFloat, type Op, type Value } from '../../ir/ir.js';
import { type Node, unrefined } from '../graph.js';
import { integers, isWithin, mayBeZero, type ValueType } from '../infer/value-type.js';
import {
  asFloat,
  asInt32,
  asInteger,
  type Flags,
  type FloatType,
  heldAsNumber,
  type JsValue,
  machineType,
  newValue,
} from './values.js';

/** Those that are rounded once, and correctly. */
const ROUNDED: Record<string, Op> = { '+': 'add', '-': 'sub', '*': 'mul', '/': 'div', sqrt: 'sqrt' };
const ROUNDINGS = ['floor', 'ceil', 'trunc', 'round'];
/** How far `asSingle` looks into nested calls of `min` and `max`. */
const MOST_LEVELS = 4;

const isInteger = ({ held }: JsValue): boolean => !isFloat(held);

export class Arithmetic {
  readonly #code: Builder;
  readonly #valueOf: (node: Node) => JsValue;

  constructor(code: Builder, find: (node: Node) => JsValue) {
    this.#code = code;
    this.#valueOf = find;
  }

  /** The result may be held otherwise than its type is. */
  translate(node: Node, type: ValueType): JsValue {
    const { op } = node;
    const inputs = node.inputs.map(this.#valueOf);
    if (op === 'fround') return newValue(this.#code, type, 'f32', this.asSingle(node.inputs[0]));
    const quotient = op === 'floor' || op === 'trunc' ? this.#wholeQuotient(node.inputs[0], op) : undefined;
    if (quotient) return quotient;
    const exact = inputs.every(isInteger) && !isFloat(heldAsNumber(type)) && this.#onIntegers(op, inputs, type);
    if (exact) return exact;
    if (type.isSingle && (op === 'min' || op === 'max'))
      return newValue(this.#code, type, 'f32', this.#extreme(node, 0));
    const held = type.isSingle && inputs.every((input) => input.type.isSingle) ? 'f32' : 'f64';
    return newValue(this.#code, type, held, this.#onFloats(node, held));
  }

  /**
   * As `Math.fround`. One operation on singles, rounded to a double and then to a single, gives what it gives in single
   * precision, because a double has more than twice the digits.
   */
  asSingle(node: Node, level = 0): Value {
    const [value, { op, inputs }] = [this.#valueOf(node), node];
    if (value.held === 'f64' && op in ROUNDED && inputs.every((input) => this.#valueOf(input).type.isSingle))
      return this.#onFloats(node, 'f32');
    if (value.held === 'f64' && level < MOST_LEVELS) {
      if (op === 'toNumber') return this.asSingle(inputs[0], level + 1);
      if (op === 'min' || op === 'max') return this.#extreme(node, level + 1);
    }
    return asFloat(this.#code, value, 'f32');
  }

  /** As JavaScript's ToInt32. */
  asInt32(node: Node): Value {
    return asInt32(this.#code, this.#wholeQuotient(node, 'trunc') ?? this.#valueOf(node));
  }

  /** Rounding keeps the order of numbers, so it may come before `min` and `max`. */
  #extreme({ op, inputs }: Node, level: number): Value {
    return this.#code.apply(op as Op, ...inputs.map((input) => this.asSingle(input, level)));
  }

  /** The whole part of a division of integers. A double has the digits never to round a quotient to the next one. */
  #wholeQuotient(division: Node, rounding: 'floor' | 'trunc'): JsValue | undefined {
    const { op, inputs, isSingle } = unrefined(division);
    if (op !== '/' || isSingle) return undefined;
    const [code, [a, b]] = [this.#code, inputs.map(this.#valueOf)];
    if (!isInteger(a) || !isInteger(b) || b.type.min < 1 || !isWithin(a.type, -(2 ** 52), 2 ** 52)) return undefined;
    const width = [a, b].some(({ held }) => held === 'i64') ? 'i64' : 'i32';
    const [isNegative, divisor] = [this.#isNegative(a), asInteger(code, b, width)];
    // Rounding down takes a negative quotient away from 0.
    const one = code.constant(width, 1);
    const short =
      rounding === 'floor' ? code.apply('select', isNegative, one, code.constant(width, 0)) : code.constant(width, 0);
    const size = code.apply(
      'add',
      code.apply('udiv', code.apply('sub', this.#magnitude(a, width), short), divisor),
      short,
    );
    const type = { ...integers(Math.min(a.type.min, 0), Math.max(a.type.max, 0)), nan: true, negativeZero: true };
    const negativeZero = code.or(a.negativeZero, code.and(isNegative, code.apply('eq', size, code.constant(width, 0))));
    const quotient = code.apply('select', isNegative, code.apply('neg', size), size);
    return newValue(code, type, width === 'i64' ? width : heldAsNumber(type), quotient, {
      nan: code.or(a.nan, b.nan),
      negativeZero,
    });
  }

  #isNegative({ type, operand }: JsValue): Value {
    return type.min < 0 ? this.#code.apply('lt', operand, this.#code.constant(operand.type, 0)) : this.#code.false;
  }

  #isZero(value: JsValue): Value {
    const code = this.#code;
    const operand = asInteger(code, value, heldAsNumber(value.type));
    return mayBeZero(value.type) ? code.apply('eq', operand, code.constant(operand.type, 0)) : code.false;
  }

  /** Wrapping arithmetic gives the right bits wherever the result fits, so operands are cut to the result's width. */
  #onIntegers(op: Node['op'], inputs: readonly JsValue[], type: ValueType): JsValue | undefined {
    const code = this.#code;
    const [a, b] = inputs;
    const held = heldAsNumber(type);
    const apply = (inner: Op): Value => code.apply(inner, ...inputs.map((input) => asInteger(code, input, held)));
    const hasSign = (value: JsValue): Value => code.or(this.#isNegative(value), value.negativeZero);
    const isZero = (operand: Value): Value => code.apply('eq', operand, code.constant(operand.type, 0));
    const nan = code.or(...inputs.map((input) => input.nan));
    const result = (operand: Value, flags: Partial<Flags> = {}, as = held): JsValue =>
      newValue(code, type, as, operand, { nan, ...flags });
    /** The sign of a zero takes several instructions, which most types show to be needless. */
    const signed = (operand: Value, isNegativeZero: () => Value): JsValue =>
      result(operand, { negativeZero: type.negativeZero ? isNegativeZero() : code.false });
    switch (op) {
      case '+':
        return signed(apply('add'), () => code.and(a.negativeZero, b.negativeZero));
      case '-':
        return signed(apply('sub'), () => code.and(a.negativeZero, this.#isZero(b), code.not(b.negativeZero)));
      case '*': {
        const product = apply('mul');
        return signed(product, () => code.and(isZero(product), code.apply('xor', hasSign(a), hasSign(b))));
      }
      case '%': {
        const width = inputs.some((input) => input.held === 'i64') ? 'i64' : 'i32';
        const rest = code.apply('urem', ...inputs.map((input) => this.#magnitude(input, width)));
        const flags = { nan: code.or(nan, this.#isZero(b)), negativeZero: code.and(isZero(rest), hasSign(a)) };
        return result(
          code.apply('select', this.#isNegative(a), code.apply('neg', rest), rest),
          flags,
          width === 'i64' ? width : held,
        );
      }
      case 'negate':
        return signed(apply('neg'), () => code.and(this.#isZero(a), code.not(a.negativeZero)));
      case 'abs':
        return a.held === 'i64' ? result(this.#magnitude(a, 'i64'), {}, 'i64') : result(this.#magnitude(a, 'i32'));
      case 'min':
      case 'max': {
        if (inputs.some((input) => input.negativeZero !== code.false)) return undefined;
        const common = heldAsNumber(integers(Math.min(a.type.min, b.type.min), Math.max(a.type.max, b.type.max)));
        const operands = inputs.map((input) => asInteger(code, input, common));
        return result(code.make(common === 'u32' ? `u${op}` : op, machineType(common), operands), {}, common);
      }
      default:
        return ROUNDINGS.includes(op) ? a : undefined;
    }
  }

  #magnitude(value: JsValue, width: 'i32' | 'i64'): Value {
    const operand = asInteger(this.#code, value, width);
    return value.type.min < 0 ? this.#code.apply('abs', operand) : operand;
  }

  #onFloats(node: Node, held: FloatType): Value {
    const code = this.#code;
    const operands = node.inputs.map((input) => asFloat(code, this.#valueOf(input), held));
    const [a] = operands;
    const number = (value: number): Value => code.constant(held, value);
    switch (node.op) {
      case 'call':
      case '%':
        return code.make('call', held, operands, { name: node.op === 'call' ? node.name : 'fmod' });
      case 'negate':
        return code.apply('neg', a);
      case 'sign':
        return code.apply(
          'select',
          code.apply('lt', number(0), code.apply('abs', a)),
          code.apply('copysign', a, number(1)),
          a,
        );
      case 'round': {
        const whole = code.apply('floor', a);
        const isUp = code.apply('le', number(0.5), code.apply('sub', a, whole));
        return code.apply('copysign', a, code.apply('select', isUp, code.apply('add', whole, number(1)), whole));
      }
      default:
        return code.apply(ROUNDED[node.op] ?? (node.op as Op), ...operands);
    }
  }
}
