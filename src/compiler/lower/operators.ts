// JavaScript's binary operators as nodes. Constants are folded, so that `4 * 4` can be the length of a local array.
import type { Node, NodeOf, Operator } from '../ir.js';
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

export function binary(builder: Builder, operator: string, a: Node, b: Node): Node {
  const [fold, left, right] = [FOLDS[operator], numberIn(a), numberIn(b)];
  if (fold && left !== undefined && right !== undefined) return builder.constant(fold(left, right), a, b);
  if (operator === '**')
    return right === 2 && !(b as NodeOf<'constant'>).isRounded
      ? builder.apply('*', a, a)
      : builder.add({ op: 'call', name: 'pow' }, [a, b]);
  if (operator.startsWith('!')) return builder.apply('!', binary(builder, `=${operator.slice(1)}`, a, b));
  return builder.apply(operator as Operator, a, b);
}

export function unary(builder: Builder, operator: string, a: Node): Node {
  const number = numberIn(a);
  if (operator === '-') return number === undefined ? builder.apply('negate', a) : builder.constant(-number, a);
  if (operator === '~') return binary(builder, '^', a, builder.constant(-1));
  return builder.apply(operator === '+' ? 'toNumber' : '!', a);
}
