// Finds a type for each node that is no bigint, by widening them until none changes.
import type { Work } from '../../ir/ir.js';
import { LARGEST_GROUP } from '../../limits.js';
import type { ArrayInfo, Node, Program } from '../graph.js';
import type { Assumptions } from './assumptions.js';
import { Growth } from './growth.js';
import { typeOfResult } from './rules.js';
import {
  ANYTHING,
  BOOLEAN,
  integers,
  isEmpty,
  isNever,
  isSameType,
  NEVER,
  numberType,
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

const tableTypes = new WeakMap<object, ValueType>();

function typeOfTable(values: readonly (number | bigint)[]): ValueType {
  if (!tableTypes.has(values)) tableTypes.set(values, values.map(typeOfConstant).reduce(union));
  return tableTypes.get(values) as ValueType;
}

export function* infer({ blocks }: Program, { count, numbers }: Assumptions): Work<TypeOf> {
  const types = new Map<Node, ValueType>();
  const typeOf: TypeOf = (node) => types.get(node) ?? NEVER;

  const growth = new Growth(blocks, typeOf);
  const carried = blocks.flatMap(({ nodes, isLoop }) =>
    nodes.filter(({ op, array, isBig }) => isLoop && op === 'phi' && !array && !isBig),
  );

  function nextTypeOf(phi: Node, pass: number): ValueType {
    if (pass >= MOST_PASSES) return ANYTHING;
    const before = typeOf(phi);
    const after = union(before, compute(phi));
    const range = after.isWhole && pass < MOST_PASSES / 2 && growth.rangeOf(phi);
    if (!range) return widened(before, after);
    const [min, max] = [Math.min(before.min, range[0]), Math.max(before.max, range[1])];
    return { ...after, min, max, isSingle: integers(min, max).isSingle };
  }

  function compute(node: Node): ValueType {
    const element = (): ValueType => typeOfElement((node.inputs[0].array as ArrayInfo).element);
    switch (node.op) {
      case 'constant':
        return typeOfConstant(node.value);
      case 'index':
        return integers(0, count.max - 1);
      case 'lane':
        return integers(0, LARGEST_GROUP - 1);
      case 'stride':
        return integers(1, LARGEST_GROUP);
      case 'compare':
        return BOOLEAN;
      case 'fromBig': {
        const [min, max] = node.inputs[0].width?.range.map(Number) ?? [-Infinity, Infinity];
        return numberType(min, max, { isWhole: true });
      }
      case 'length':
        return count;
      case 'argument':
        return numbers.get(node) ?? typeOfElement(node.element);
      case 'load': {
        const [array] = node.inputs;
        return union(array.op === 'table' ? typeOfTable(array.values) : element(), UNDEFINED);
      }
      case 'atomic':
        return element();
      case 'phi':
        return node.inputs.map(typeOf).reduce(union);
      default: {
        const inputs = node.inputs.map(typeOf);
        return inputs.some(isNever) ? NEVER : typeOfResult(node, inputs);
      }
    }
  }

  // All other types follow from those of the loops' phis, so only those need to settle.
  for (let pass = 0, changed = true; changed; pass++) {
    for (const { nodes, isLoop } of blocks) {
      for (const node of nodes) {
        if (node.array || node.isBig || node.op === 'store' || node.op === 'barrier' || node.op === 'result') continue;
        const isCarried = isLoop && node.op === 'phi';
        types.set(node, isCarried ? union(typeOf(node), typeOf(node.inputs[0])) : compute(node));
        yield;
      }
    }
    changed = false;
    for (const phi of carried) {
      const [before, after] = [typeOf(phi), nextTypeOf(phi, pass)];
      changed ||= !isSameType(before, after);
      types.set(phi, after);
      yield;
    }
  }
  return typeOf;
}
