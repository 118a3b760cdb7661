// Arithmetic and `Math`: on integers where the types show that nothing is lost, and otherwise on floats.
import { isRoundedToSingle } from '../infer/rules.js';
import { integers, isWithin, mayBeZero, UINT32, type ValueType } from '../infer/value-type.js';
import { type Node, type Precision, unrefined } from '../ir.js';
import { type Assembly, type Flag, literal } from './assembly.js';
import type { MathLibrary } from './math-library.js';
import {
  asFloat,
  asInt32,
  asInteger,
  type Flags,
  type FloatType,
  isFloat,
  isNotANumber,
  newValue,
  numericRegister,
  type Value,
} from './values.js';

const OPCODES: Record<string, string> = { '+': 'add', '-': 'sub', '*': 'mul', '/': 'div', sqrt: 'sqrt' };
const ROUNDING_MODES: Record<string, string> = { floor: 'rmi', ceil: 'rpi', trunc: 'rzi', round: 'rmi' };

const isInteger = ({ held }: Value): boolean => !isFloat(held);

export class Arithmetic {
  readonly #code: Assembly;
  readonly #library: MathLibrary;
  readonly #precision: Precision;
  readonly #valueOf: (node: Node) => Value;

  constructor(code: Assembly, library: MathLibrary, precision: Precision, find: (node: Node) => Value) {
    this.#code = code;
    this.#library = library;
    this.#precision = precision;
    this.#valueOf = find;
  }

  /** The result may be in another register than its type's. */
  emit(node: Node, type: ValueType): Value {
    const inputs = node.inputs.map(this.#valueOf);
    if (node.op === 'fround') return newValue(type, 'f32', this.asSingle(node.inputs[0]));
    const quotient = node.op === 'floor' || node.op === 'trunc' ? this.#wholeQuotient(node.inputs[0]) : undefined;
    if (quotient) return quotient;
    const exact = inputs.every(isInteger) && !isFloat(numericRegister(type)) && this.#onIntegers(node.op, inputs, type);
    if (exact) return exact;
    const isRounded = isRoundedToSingle(
      inputs.map(({ type }) => type),
      this.#precision,
    );
    const isSingle = type.isSingle && (isRounded || inputs.every((input) => input.type.isSingle));
    const held = isSingle ? 'f32' : 'f64';
    return newValue(type, held, this.#onFloats(node, held, isRounded));
  }

  /**
   * As `Math.fround`. One operation on singles, rounded to a double and then to a single, gives what it gives in single
   * precision, because a double has more than twice the digits.
   */
  asSingle(node: Node): string {
    const value = this.#valueOf(node);
    const isOneOperation = node.op in OPCODES && node.inputs.every((input) => this.#valueOf(input).type.isSingle);
    if (value.held === 'f64' && isOneOperation) return this.#onFloats(node, 'f32', false);
    return asFloat(this.#code, value, 'f32');
  }

  /** As JavaScript's ToInt32. */
  asInt32(node: Node): string {
    return asInt32(this.#code, this.#wholeQuotient(node) ?? this.#valueOf(node));
  }

  /** The whole part of a division of 32-bit integers. A double has the digits never to round that up. */
  #wholeQuotient(division: Node): Value | undefined {
    const { op, inputs } = unrefined(division);
    if (op !== '/') return undefined;
    const [a, b] = inputs.map(this.#valueOf);
    if (!isInteger(a) || !isInteger(b) || !isWithin(a.type, 0, UINT32.max) || !isWithin(b.type, 1, UINT32.max))
      return undefined;
    const code = this.#code;
    const type = { ...integers(0, UINT32.max), nan: true, negativeZero: true };
    const quotient = code.compute('u32', 'div.u32', asInteger(code, a, 'u32'), asInteger(code, b, 'u32'));
    return newValue(type, 'u32', quotient, { nan: code.or(a.nan, b.nan), negativeZero: a.negativeZero });
  }

  #isNegative(value: Value): Flag {
    return value.type.min < 0 && this.#code.compare('lt', value.held, value.operand, 0);
  }

  #isZero(value: Value): Flag {
    const held = numericRegister(value.type);
    return mayBeZero(value.type) && this.#code.compare('eq', held, asInteger(this.#code, value, held), 0);
  }

  /** Wrapping arithmetic gives the right bits wherever the result fits, so operands are cut to the result's width. */
  #onIntegers(op: Node['op'], inputs: readonly Value[], type: ValueType): Value | undefined {
    const code = this.#code;
    const [a, b] = inputs;
    const held = numericRegister(type);
    const signed = held === 's64' ? 's64' : 's32';
    const apply = (opcode: string): string =>
      code.compute(held, `${opcode}.${signed}`, ...inputs.map((input) => asInteger(code, input, held)));
    const hasSign = (value: Value): Flag => code.or(this.#isNegative(value), value.negativeZero);
    const nan = code.or(...inputs.map((input) => input.nan));
    const result = (operand: string, flags: Partial<Flags> = {}): Value =>
      newValue(type, held, operand, { nan, ...flags });
    switch (op) {
      case '+':
        return result(apply('add'), { negativeZero: code.and(a.negativeZero, b.negativeZero) });
      case '-':
        return result(apply('sub'), {
          negativeZero: code.and(a.negativeZero, this.#isZero(b), code.not(b.negativeZero)),
        });
      case '*': {
        const product = apply('mul.lo');
        return result(product, {
          negativeZero: code.and(code.compare('eq', held, product, 0), code.xor(hasSign(a), hasSign(b))),
        });
      }
      case '%': {
        const wide = inputs.some((input) => input.held === 's64') ? 's64' : 's32';
        const magnitudes = inputs.map((input) => this.#magnitude(input, wide));
        const rest = code.compute(wide, wide === 's64' ? 'rem.u64' : 'rem.u32', ...magnitudes);
        const operand = code.select(wide, this.#isNegative(a), code.compute(wide, `neg.${wide}`, rest), rest);
        const negativeZero = code.and(code.compare('eq', wide, rest, 0), hasSign(a));
        return newValue(type, wide === 's64' ? wide : held, operand, {
          nan: code.or(nan, this.#isZero(b)),
          negativeZero,
        });
      }
      case 'negate':
        return result(apply('neg'), { negativeZero: code.and(this.#isZero(a), code.not(a.negativeZero)) });
      case 'abs':
        return a.held === 's64'
          ? newValue(type, 's64', this.#magnitude(a, 's64'), { nan })
          : result(this.#magnitude(a, 's32'));
      case 'min':
      case 'max': {
        if (inputs.some((input) => input.negativeZero !== false)) return undefined;
        const common = numericRegister(integers(Math.min(a.type.min, b.type.min), Math.max(a.type.max, b.type.max)));
        const operands = inputs.map((input) => asInteger(code, input, common));
        return newValue(type, common, code.compute(common, `${op}.${common}`, ...operands), { nan });
      }
      default:
        return op in ROUNDING_MODES ? a : undefined;
    }
  }

  #magnitude(value: Value, width: 's32' | 's64'): string {
    const operand = asInteger(this.#code, value, width);
    return value.type.min < 0 ? this.#code.compute(width, `abs.${width}`, operand) : operand;
  }

  /** The rounding mode that is named in an instruction keeps the driver from fusing it with the next. */
  #onFloats(node: Node, held: FloatType, mayFuse: boolean): string {
    const code = this.#code;
    const inputs = node.inputs.map(this.#valueOf);
    const operands = inputs.map((input) => asFloat(code, input, held));
    const [a] = operands;
    const apply = (opcode: string, ...all: string[]): string => code.compute(held, `${opcode}.${held}`, ...all);
    const number = (value: number): string => literal(held, value);
    const { op } = node;
    if (op in OPCODES) return apply(mayFuse && '+-*'.includes(op) ? OPCODES[op] : `${OPCODES[op]}.rn`, ...operands);
    switch (op) {
      case 'call':
      case '%':
        return this.#library.call(code, `${node.op === 'call' ? node.name : 'fmod'}_${held}`, held, held, operands);
      case 'negate':
        return apply('neg', a);
      case 'abs':
        return apply('abs', a);
      case 'sign':
        return code.select(held, code.compare('ne', held, a, number(0)), apply('copysign', a, number(1)), a);
      case 'min':
      case 'max': {
        const nan = code.or(...inputs.map((input) => isNotANumber(code, input)));
        return code.select(held, nan, number(NaN), apply(op, ...operands));
      }
      default: {
        const whole = apply(`cvt.${ROUNDING_MODES[op]}.${held}`, a);
        if (op !== 'round') return whole;
        const isUp = code.compare('ge', held, apply('sub.rn', a, whole), number(0.5));
        return apply('copysign', a, code.select(held, isUp, apply('add.rn', whole, number(1)), whole));
      }
    }
  }
}
