// What a variant of a kernel takes for granted. With ordinary sizes, indices can be computed in 32 bits. Each launch
// checks its arguments, and gets a variant that assumes less if it has to.
import { LONGEST_NARROW } from '../../ir/ir.js';
import { type Node, type Program, unrefined } from '../graph.js';
import { integers, typeOfElement, type ValueType } from './value-type.js';

export interface Assumptions {
  /** The type of the number of calls, and of the length of every vector. */
  readonly count: ValueType;
  /** The types that are assumed for some of the numbers among the arguments. */
  readonly numbers: ReadonlyMap<Node, ValueType>;
}

/** No launch has more threads, and no vector more elements. */
export const NO_ASSUMPTIONS: Assumptions = { count: integers(0, 2 ** 46), numbers: new Map() };

export const ORDINARY_COUNTS: Assumptions = { count: integers(0, LONGEST_NARROW), numbers: new Map() };

/** The bound on a factor such as a row's width. Its product with an index, plus another, is then exact in a double. */
const LARGEST_FACTOR = 2 ** 21;

const ARITHMETIC = new Set(['+', '-', '*', '/', '%', '<', '<=', '>', '>=']);

/** Integer arguments in arithmetic are taken not to be negative, divisors not to be 0, and factors to be small. */
export function ordinarySizes({ blocks }: Program): Assumptions {
  const numbers = new Map<Node, ValueType>();
  for (const { op, inputs } of blocks.flatMap(({ nodes }) => nodes)) {
    if (!ARITHMETIC.has(op)) continue;
    for (const [side, input] of inputs.map(unrefined).entries()) {
      if (input.op !== 'argument' || input.isBig) continue;
      const { min, max, isWhole } = numbers.get(input) ?? typeOfElement(input.element);
      const least = side === 1 && (op === '/' || op === '%') ? 1 : 0;
      if (isWhole)
        numbers.set(input, integers(Math.max(min, least), Math.min(max, op === '*' ? LARGEST_FACTOR : LONGEST_NARROW)));
    }
  }
  return { ...ORDINARY_COUNTS, numbers };
}
