// The fourth stage: finds a type for each node, by widening them until none changes.
import type { ArrayInfo, Node, Program } from '../ir.js';
import type { Assumptions } from './assumptions.js';
import { typeOfResult } from './rules.js';
import {
  ANYTHING,
  BOOLEAN,
  integers,
  isEmpty,
  isNever,
  isSameType,
  NEVER,
  typeOfConstant,
  typeOfElement,
  UNDEFINED,
  union,
  type ValueType,
} from './value-type.js';

export type TypeOf = (node: Node) => ValueType;

/** A bound that moves from one round of a loop to the next goes on to one of these. */
const MAXIMA = [0, 1, 2 ** 16, 2 ** 31 - 1, 2 ** 32 - 1, Number.MAX_SAFE_INTEGER, Infinity];
const MINIMA = [0, -1, -(2 ** 16), -(2 ** 31), Number.MIN_SAFE_INTEGER, -Infinity];

/** After this many passes, the variables of loops widen to ANYTHING, so that inference ends. */
const MOST_PASSES = 40;

function widened(before: ValueType, after: ValueType): ValueType {
  if (isEmpty(before)) return after;
  return {
    ...after,
    min: after.min < before.min ? (MINIMA.find((bound) => bound <= after.min) as number) : after.min,
    max: after.max > before.max ? (MAXIMA.find((bound) => bound >= after.max) as number) : after.max,
  };
}

export function infer({ blocks, precision }: Program, { count, numbers }: Assumptions): TypeOf {
  const types = new Map<Node, ValueType>();
  const typeOf: TypeOf = (node) => types.get(node) ?? NEVER;

  function compute(node: Node): ValueType {
    const element = (): ValueType => typeOfElement((node.inputs[0].array as ArrayInfo).element);
    switch (node.op) {
      case 'constant':
        return typeOfConstant(node.value);
      case 'index':
        return integers(0, count.max - 1);
      case 'length':
        return count;
      case 'argument':
        return numbers.get(node) ?? typeOfElement(node.element);
      case 'load':
        return union(element(), UNDEFINED);
      case 'run':
        return BOOLEAN;
      case 'loadFromRun':
      case 'atomic':
        return element();
      case 'phi':
        return node.inputs.map(typeOf).reduce(union);
      default: {
        const inputs = node.inputs.map(typeOf);
        return inputs.some(isNever) ? NEVER : typeOfResult(node, inputs, precision);
      }
    }
  }

  // All other types follow from those of the loops' phis, so only those need to settle.
  for (let pass = 0, changed = true; changed; pass++) {
    for (const { nodes, isLoop } of blocks) {
      for (const node of nodes) {
        if (node.array || node.op === 'store') continue;
        const isCarried = isLoop && node.op === 'phi';
        types.set(node, isCarried ? union(typeOf(node), typeOf(node.inputs[0])) : compute(node));
      }
    }
    changed = false;
    for (const phi of blocks.flatMap(({ nodes, isLoop }) => (isLoop ? nodes : []))) {
      if (phi.op !== 'phi' || phi.array) continue;
      const before = typeOf(phi);
      const after = pass < MOST_PASSES ? widened(before, union(before, compute(phi))) : ANYTHING;
      changed ||= !isSameType(before, after);
      types.set(phi, after);
    }
  }
  return typeOf;
}
