// Bigints as words of 64 bits. bigints/widths.ts has found how many each one needs.
import type { Builder } from '../../ir/builder.js';
import { divide } from '../../ir/division.js';
import { isFloat, type Value } from '../../ir/ir.js';
import { WordMath, type Words } from '../../ir/words.js';
import { ascending, magnitudeOf } from '../bigints/ranges.js';
import { wordsOf } from '../bigints/widths.js';
import type { BigWidth, Node, NodeOf } from '../graph.js';
import { isWithin, type ValueType } from '../infer/value-type.js';
import { asInteger, heldAsNumber, isNotANumber, isTruthy, type JsValue, newValue } from './values.js';

const LOGIC = { '&': 'and', '|': 'or', '^': 'xor' } as const;

const widthOf = (node: Node): BigWidth => node.width as BigWidth;
const isSigned = (node: Node): boolean => widthOf(node).range[0] < 0n;

export class Bigints {
  readonly #code: Builder;
  readonly #math: WordMath;
  readonly #numberOf: (node: Node) => JsValue;
  readonly #values = new Map<Node, Words>();

  constructor(code: Builder, find: (node: Node) => JsValue) {
    this.#code = code;
    this.#math = new WordMath(code);
    this.#numberOf = find;
  }

  set(node: Node, words: Words): void {
    this.#values.set(node, words);
  }

  /** So many of its lowest words. */
  find(node: Node, count: number = widthOf(node).words): Words {
    if (node.op === 'constant') return this.#math.constant(node.value as bigint, count);
    return this.#math.resize(this.#values.get(node) as Words, count, isSigned(node));
  }

  /** For a node that touches no memory. */
  add(node: Node): void {
    const [{ words }, [a, b, c]] = [widthOf(node), node.inputs];
    if (node.op === 'refine') this.set(node, this.find(a, words));
    else if (node.op === 'big') this.set(node, this.#math.resize(this.#operation(node, words), words));
    else if (node.op === 'select')
      this.set(
        node,
        this.#math.select(isTruthy(this.#code, this.#numberOf(a)), this.find(b, words), this.find(c, words)),
      );
  }

  compare({ name, inputs }: NodeOf<'compare'>): Value {
    const [code, math] = [this.#code, this.#math];
    const ends = inputs.flatMap((input) => widthOf(input).range).sort(ascending);
    const [a, b] = inputs.map((input) => this.find(input, wordsOf([ends[0], ends[3]])));
    if (name === '===') return code.and(...a.map((word, at) => code.apply('eq', word, b[at])));
    const isBelow = name === '<' || name === '>=' ? math.isBelow(a, b, ends[0] < 0n) : math.isBelow(b, a, ends[0] < 0n);
    return name.length === 1 ? isBelow : code.not(isBelow);
  }

  /** As `Number`, which rounds once. */
  toNumber(node: Node, type: ValueType): JsValue {
    const [code, math, words] = [this.#code, this.#math, this.find(node)];
    if (!isFloat(heldAsNumber(type))) return newValue(code, type, 'i64', words[0]);
    if (words.length === 1)
      return newValue(code, type, 'f64', code.make(isSigned(node) ? 'convert' : 'uconvert', 'f64', words));
    // The top 64 bits are converted, with the lowest of them set if anything below them is.
    const [size, isNegative] = this.#magnitude(node);
    const zeros = size.reduce((rest, word, at) => {
      const own = code.applyTo('add', code.apply('clz', word), 64 * (size.length - 1 - at));
      return code.apply('select', code.applyTo('eq', word, 0), rest, own);
    }, math.zero);
    const shifted = math.shiftLeft(size, zeros, 64 * size.length);
    const top = code.apply('or', shifted[size.length - 1], math.bit(code.not(math.isZero(shifted.slice(0, -1)))));
    const exponent = code.apply('sub', code.constant('i64', 1023 + 64 * (size.length - 1)), zeros);
    const scale = code.make('bitcast', 'f64', [code.applyTo('shl', exponent, 52)]);
    const number = code.apply('mul', code.make('uconvert', 'f64', [top]), scale);
    return newValue(code, type, 'f64', code.apply('select', isNegative, code.apply('neg', number), number));
  }

  #operation(node: NodeOf<'big'>, count: number): Words {
    const [code, math, { name, inputs }] = [this.#code, this.#math, node];
    if (name === 'from') return this.#fromNumber(this.#numberOf(inputs[0]), count);
    if (name === '/' || name === '%') return this.#divide(name, inputs, count);
    if (name === '<<' || name === '>>') return this.#shift(name, inputs, count);
    const [a, b] = inputs.map((input) => this.find(input, count));
    switch (name) {
      case '+':
        return math.add(a, b);
      case '-':
        return math.sub(a, b);
      case '*':
        return math.mul(a, b);
      case 'asIntN':
      case 'asUintN': {
        const bits = b[0].number as number;
        if (bits >= 64 * count) return a;
        if (bits === 0) return [];
        const [kept, unused, hasSign] = [a.slice(0, Math.ceil(bits / 64)), -bits & 63, name === 'asIntN'];
        const top = code.applyTo(hasSign ? 'shr' : 'ushr', code.applyTo('shl', kept[kept.length - 1], unused), unused);
        return math.resize(kept.with(-1, top), count, hasSign);
      }
      default:
        return a.map((word, at) => code.apply(LOGIC[name], word, b[at]));
    }
  }

  #magnitude(node: Node): [size: Words, isNegative: Value] {
    const [code, words] = [this.#code, this.find(node, wordsOf(widthOf(node).range))];
    const isNegative = isSigned(node) ? code.applyTo('lt', words[words.length - 1], 0) : code.false;
    const count = wordsOf([0n, magnitudeOf(widthOf(node).range)]);
    return [this.#math.negateIf(isNegative, words).slice(0, count), isNegative];
  }

  #divide(name: '/' | '%', inputs: readonly Node[], count: number): Words {
    const [code, math] = [this.#code, this.#math];
    const [[a, isNegative], [b, isDivisorNegative]] = inputs.map((input) => this.#magnitude(input));
    const [dividends, divisors] = inputs.map((input) => widthOf(input).range);
    const isByZero = divisors[0] > 0n ? code.false : math.isZero(b);
    const constant = divisors[0] === divisors[1] ? magnitudeOf(divisors) : undefined;
    const divisor = constant
      ? math.constant(constant, b.length)
      : b.with(0, code.apply('or', b[0], math.bit(isByZero)));
    const { quotient, remainder } = divide(math, a, divisor, magnitudeOf(dividends), constant);
    const hasSign = name === '%' ? isNegative : code.apply('xor', isNegative, isDivisorNegative);
    const result = math.negateIf(hasSign, math.resize(name === '%' ? remainder : quotient, count));
    return math.select(isByZero, math.constant(0n, count), result);
  }

  /** A negative count shifts the other way. */
  #shift(name: '<<' | '>>', [value, by]: readonly Node[], count: number): Words {
    const [code, math, [min, max]] = [this.#code, this.#math, widthOf(by).range];
    const [size, isNegative] = this.#magnitude(by);
    const bits = code.apply('select', math.isZero(size.slice(1)), size[0], code.constant('i64', -1));
    const shifted = (isLeft: boolean, most: bigint): Words =>
      isLeft
        ? math.shiftLeft(this.find(value, count), bits, Number(most))
        : math.shiftRight(this.find(value), bits, Number(most), isSigned(value), count);
    const usual = shifted(name === '<<', max);
    return min < 0n ? math.select(isNegative, shifted(name !== '<<', -min), usual) : usual;
  }

  /** It cuts off a fraction, and gives 0 for what is not finite. */
  #fromNumber(value: JsValue, count: number): Words {
    const [code, math, { type, held, operand }] = [this.#code, this.#math, value];
    if (!isFloat(held) || isWithin(type, -(2 ** 62), 2 ** 62)) {
      const word = code.apply('select', isNotANumber(code, value), math.zero, asInteger(code, value, 'i64'));
      return math.resize([word], count, type.min < 0);
    }
    const [digits, highest] = held === 'f32' ? [23, 255] : [52, 2047];
    const bits = code.convert('i64', code.bitsOf(operand));
    const exponent = code.applyTo('and', code.applyTo('ushr', bits, digits), highest);
    const whole = [code.applyTo('or', code.applyTo('and', bits, 2 ** digits - 1), 2 ** digits)];
    const up = code.applyTo('sub', exponent, (highest >> 1) + digits);
    const size = math.select(
      code.applyTo('lt', up, 0),
      math.shiftRight(whole, code.apply('neg', up), highest, false, count),
      math.shiftLeft(math.resize(whole, count), up, highest),
    );
    const signed = math.negateIf(code.applyTo('lt', bits, 0), size);
    return math.select(code.applyTo('eq', exponent, highest), math.constant(0n, count), signed);
  }
}
