// JavaScript's binary operators as nodes. Constants are folded, so that `4 * 4` can be the length of a local array.
import type { Node, Operator } from '../graph.js';
import { bigBinary, bigUnary } from './bigints.js';
import type { Builder } from './builder.js';

const FOLDS: Record<string, ((a: number, b: number) => number) | undefined> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '**': (a, b) => a ** b,
  '&': (a, b) => a & b,
  '|': (a, b) => a | b,
  '^': (a, b) => a ^ b,
  '<<': (a, b) => a << b,
  '>>': (a, b) => a >> b,
  '>>>': (a, b) => a >>> b,
};

export function numberIn(node: Node): number | undefined {
  return node.op === 'constant' && typeof node.value === 'number' ? node.value : undefined;
}

/** Small powers become products. Those stay within 4 ulp, and are exact wherever the true result can be held. */
function power(builder: Builder, base: Node, exponent: Node): Node {
  const count = numberIn(exponent);
  if (count !== 2 && count !== 3 && count !== 4) return builder.add({ op: 'call', name: 'pow' }, [base, exponent]);
  const square = builder.apply('*', base, base);
  return count === 2 ? square : builder.apply('*', square, count === 3 ? base : square);
}

export function binary(builder: Builder, operator: string, a: Node, b: Node): Node {
  if (a.isBig || b.isBig) return bigBinary(builder, operator, a, b);
  const [fold, left, right] = [FOLDS[operator], numberIn(a), numberIn(b)];
  if (fold && left !== undefined && right !== undefined) return builder.constant(fold(left, right));
  if (operator === '**') return power(builder, a, b);
  if (operator.startsWith('!')) return builder.apply('!', binary(builder, `=${operator.slice(1)}`, a, b));
  return builder.apply(operator as Operator, a, b);
}

export function unary(builder: Builder, operator: string, a: Node): Node {
  if (a.isBig) return bigUnary(builder, operator, a);
  const number = numberIn(a);
  if (operator === '-') return number === undefined ? builder.apply('negate', a) : builder.constant(-number);
  if (operator === '~') return binary(builder, '^', a, builder.constant(-1));
  return builder.apply(operator === '+' ? 'toNumber' : '!', a);
}

/** A node that is no bigint, and is truthy just if this one is. */
export function truthOf(builder: Builder, node: Node): Node {
  return node.isBig ? builder.apply('!', unary(builder, '!', node)) : node;
}
