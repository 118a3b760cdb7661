// JavaScript's operators on bigints as nodes. It refuses what would throw a TypeError.
import { refuse } from '../../refusal.js';
import type { BigOperator, Node, Operator, Relation } from '../graph.js';
import type { Builder } from './builder.js';

/** Constants are folded up to this size, which bounds the time that takes. Larger ones keep only their low bits anyway. */
const MOST_BITS = 1024n;

const FOLDS: Record<string, (a: bigint, b: bigint) => bigint> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => (b === 0n ? 0n : a / b),
  '%': (a, b) => (b === 0n ? 0n : a % b),
  '&': (a, b) => a & b,
  '|': (a, b) => a | b,
  '^': (a, b) => a ^ b,
  '<<': (a, b) => a << b,
  '>>': (a, b) => a >> b,
};

const bigintIn = (node: Node): bigint | undefined =>
  node.op === 'constant' && typeof node.value === 'bigint' ? node.value : undefined;
const isBelow = (value: bigint | undefined, limit: bigint): value is bigint =>
  value !== undefined && value < limit && value > -limit;

function apply(builder: Builder, name: BigOperator, a: Node, b: Node): Node {
  const [left, right] = [bigintIn(a), bigintIn(b)];
  const mayFold = isBelow(left, 1n << MOST_BITS) && isBelow(right, /[<>]/.test(name) ? MOST_BITS : 1n << MOST_BITS);
  return mayFold ? builder.constant(FOLDS[name](left, right)) : builder.add({ op: 'big', name }, [a, b]);
}

function power(builder: Builder, base: Node, exponent: Node): Node {
  const [count, one] = [bigintIn(exponent), builder.constant(1n)];
  if (bigintIn(base) === 2n) return apply(builder, '<<', one, exponent);
  if (count === undefined || count < 0n)
    refuse(
      builder.at,
      'the power of a bigint needs the base 2n, or a constant exponent that is not negative',
      'Multiply in a loop',
    );
  let [result, square] = [count & 1n ? base : one, base];
  for (let left = count >> 1n; left > 0n; left >>= 1n) {
    square = apply(builder, '*', square, square);
    if (left & 1n) result = result === one ? square : apply(builder, '*', result, square);
  }
  return result;
}

export function toNumber(builder: Builder, value: Node): Node {
  const constant = bigintIn(value);
  if (constant !== undefined) return builder.constant(Number(constant));
  if (value.op === 'constant') return builder.constant(Number(value.value));
  return builder.apply(value.isBig ? 'fromBig' : 'toNumber', value);
}

export function toBigint(builder: Builder, value: Node): Node {
  if (value.isBig) return value;
  if (value.op !== 'constant') return builder.add({ op: 'big', name: 'from' }, [value]);
  const number = Math.trunc(Number(value.value));
  return builder.constant(Number.isFinite(number) ? BigInt(number) : 0n);
}

export function wrapTo(builder: Builder, name: 'asIntN' | 'asUintN', value: Node, bits: number): Node {
  const [constant, count] = [bigintIn(value), Math.min(bits, 4 * Number(MOST_BITS))];
  if (constant !== undefined) return builder.constant(BigInt[name](count, constant));
  return builder.add({ op: 'big', name }, [value, builder.constant(BigInt(count))]);
}

function compare(builder: Builder, operator: string, a: Node, b: Node): Node {
  const name = (operator === '==' ? '===' : operator) as Relation;
  const isWhole = (node: Node): boolean => node.isBig || (node.op === 'constant' && Number.isSafeInteger(node.value));
  if (operator === '===' && a.isBig !== b.isBig) return builder.constant(false);
  const bigints = [a, b].map((side) => toBigint(builder, side));
  if (isWhole(a) && isWhole(b)) return builder.add({ op: 'compare', name }, bigints);
  // Rounding the bigint keeps its order with the number, unless the two become equal. Their difference is small then.
  const [x, y] = [a, b].map((side) => toNumber(builder, side));
  const difference = wrapTo(builder, 'asIntN', apply(builder, '-', bigints[0], bigints[1]), 128);
  const exactly = builder.add({ op: 'compare', name }, [difference, builder.constant(0n)]);
  return builder.apply('select', builder.apply('===', x, y), exactly, builder.apply(name as Operator, x, y));
}

/** At least one operand is a bigint. */
export function bigBinary(builder: Builder, operator: string, a: Node, b: Node): Node {
  if (operator.startsWith('!')) return builder.apply('!', compare(builder, `=${operator.slice(1)}`, a, b));
  if (/^([<>]=?|===?)$/.test(operator)) return compare(builder, operator, a, b);
  if (a.isBig !== b.isBig)
    refuse(builder.at, 'this mixes a bigint with a number', 'Convert one of them, with BigInt(value) or Number(value)');
  if (operator === '>>>') refuse(builder.at, 'bigints have no >>>', 'Write BigInt.asUintN(64, value) >> count');
  return operator === '**' ? power(builder, a, b) : apply(builder, operator as BigOperator, a, b);
}

export function bigUnary(builder: Builder, operator: string, a: Node): Node {
  if (operator === '+') refuse(builder.at, 'bigints have no unary +', 'Write Number(value)');
  if (operator === '!') return compare(builder, '===', a, builder.constant(0n));
  return apply(builder, '-', builder.constant(operator === '~' ? -1n : 0n), a);
}
