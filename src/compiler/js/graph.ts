// A kernel with JavaScript's meaning, as basic blocks in static single assignment. The value of a node that is no array
// is a number, a boolean or undefined, or else always a bigint.
import type { DType, ScalarType } from '../../types/descriptors.js';
import type { ElementType } from '../ir/ir.js';
import type { Location } from '../refusal.js';

export type Primitive = number | bigint | boolean | undefined;
export type Precision = 'float64' | 'float32';

/** A vector comes as an address and a length. After all parameters comes the number of calls, as a `uint64`. */
export interface Parameter {
  readonly name: string;
  readonly dtype: DType;
  readonly access: 'value' | 'read' | 'write';
  /** Where it lies among the argument bytes. */
  readonly offset: number;
  readonly size: number;
  readonly alignment: number;
  /** Under `precision: 'float32'` it counts as a literal with a fraction does, and not as `float64` storage. */
  readonly isLiteral?: boolean;
}

/** Where something lies among the arguments. */
export interface Place {
  readonly parameter: number;
  readonly offset: number;
}

export interface ArrayInfo {
  /** A vector, a local typed array, an array that was passed by value, or a table of constants. */
  readonly space: 'global' | 'local' | 'param' | 'constant';
  readonly element: ElementType;
  readonly writable: boolean;
  /** A vector has no fixed length. */
  readonly length?: number;
  /** The type that a vector or a member of its records is declared with, which tells the 16-bit floats from `uint16`. */
  readonly dtype?: ScalarType;
  /** It is one member of a vector of records, and sees all of their bytes as its elements: so many for each record. */
  readonly perRecord?: number;
  /** It is a local array of the outer call, in a kernel with nested loops. */
  isShared?: boolean;
}

export type Relation = '<' | '<=' | '>' | '>=';
export type Arithmetic = '+' | '-' | '*' | '/' | '%';
export type Bitwise = '&' | '|' | '^' | '<<' | '>>' | '>>>' | 'imul' | 'clz32';
export type Rounding = 'floor' | 'ceil' | 'trunc' | 'round';
export type Test = Relation | '==' | '===' | '!' | 'isNaN' | 'isFinite' | 'all';
/** `from` is `BigInt(x)`. `asIntN` and `asUintN` take the value first, and then the number of bits as a constant. */
export type BigOperator = Arithmetic | '&' | '|' | '^' | '<<' | '>>' | 'asIntN' | 'asUintN' | 'from';
export type AtomicName = 'add' | 'sub' | 'and' | 'or' | 'xor' | 'exchange' | 'compareExchange';

/** The operators that take nothing but their inputs. */
export type Operator =
  | Arithmetic
  | Bitwise
  | Rounding
  | Test
  | 'toNumber'
  | 'negate'
  | 'abs'
  | 'sign'
  | 'sqrt'
  | 'fround'
  /** `a * b + c` with one rounding, and `1 / Math.sqrt(a)`. Only precision.ts makes these. */
  | 'fma'
  | 'rsqrt'
  | 'min'
  | 'max'
  | 'fromFloat16'
  | 'fromBfloat16'
  | 'toFloat16'
  | 'toBfloat16'
  /** These take a seed and a number. */
  | 'random'
  | 'normal'
  /** `Number(x)` of a bigint. */
  | 'fromBig'
  /** Its input if brackets would take that for a whole number, and else NaN. A second input is a constant length. */
  | 'asIndex'
  /** A nested loop is a plain one that counts from `lane` in steps of `stride`, with a `barrier` on either side. */
  | 'lane'
  | 'stride'
  | 'barrier'
  /** A condition, and the value for true and for false. */
  | 'select'
  /** The number of this call. */
  | 'index'
  /** What the function of a `map` gives. */
  | 'result'
  /** These take an array, then an index, then a value. */
  | 'length'
  | 'load'
  | 'store'
  /** A new local array of zeros. */
  | 'local'
  /** One input for each predecessor of its block. */
  | 'phi';

export type Operation =
  | { readonly op: Operator }
  | { readonly op: 'constant'; readonly value: Primitive }
  /** A number, a vector or an array among the arguments. */
  | {
      readonly op: 'argument';
      readonly place: Place;
      readonly element: ElementType;
      readonly isLiteral?: boolean | undefined;
    }
  | { readonly op: 'table'; readonly values: readonly (number | bigint)[] }
  /** A function of math.cu. */
  | { readonly op: 'call'; readonly name: string }
  | { readonly op: 'atomic'; readonly name: AtomicName; readonly hasFenceBefore?: true; readonly hasFenceAfter?: true }
  | { readonly op: 'big'; readonly name: BigOperator }
  /** It compares two bigints. */
  | { readonly op: 'compare'; readonly name: Relation | '===' }
  /** Its input, which a nested loop has accumulated. Where threads share the loop, it joins their parts. */
  | { readonly op: 'reduce'; readonly name: '+' | 'min' | 'max' }
  /** Its first input, at a point where a comparison with its second is known to have come out as `holds`. */
  | { readonly op: 'refine'; readonly relation: Relation; readonly holds: boolean };

export type Node = Operation & {
  readonly inputs: Node[];
  readonly array?: ArrayInfo;
  /** The expression that it was lowered from. */
  readonly at?: Location;
  /** The number of loops around it. */
  readonly depth: number;
  /** Under `precision: 'float32'`: its result is rounded to a single. For `refine`, the comparison's operands were. */
  isSingle?: boolean;
  readonly isBig?: boolean;
  /** It is part of a nested loop. */
  readonly isNested?: boolean;
  /** For a bigint: see bigints/widths.ts. */
  width?: BigWidth;
};

export type BigRange = readonly [min: bigint, max: bigint];

/** Its values are in `range`, and so many of their lowest words of 64 bits are computed. */
export interface BigWidth {
  readonly range: BigRange;
  readonly words: number;
}

export type NodeOf<Op> = Node & { readonly op: Op };

export type Exit =
  | { readonly kind: 'jump'; readonly to: Block }
  /** Its targets have no phis. */
  | { readonly kind: 'branch'; readonly condition: Node; readonly yes: Block; readonly no: Block }
  | { readonly kind: 'return' };

export interface Block {
  readonly predecessors: Block[];
  /** Whether it is the first block of a loop. */
  readonly isLoop: boolean;
  /** The number of loops that it is part of. */
  readonly depth: number;
  /** Phis come first. */
  nodes: Node[];
  exit: Exit;
}

export interface Program {
  readonly parameters: readonly Parameter[];
  /**
   * The first has the arguments. The blocks of a loop stand together, and only the last of them may jump backwards.
   * Nothing but a constant or a local array leaves a loop except through a phi.
   */
  readonly blocks: readonly Block[];
  /** How many sizes `threads` has, if the first parameter is a pattern, and else 0. */
  readonly rank: number;
}

export const nodesOf = ({ blocks }: Program): Node[] => blocks.flatMap(({ nodes }) => nodes);
export const isAccess = ({ op }: Node): boolean => op === 'load' || op === 'store' || op === 'atomic';
export const isNestedCounter = ({ op, inputs }: Node): boolean => op === 'phi' && inputs[0].op === 'lane';

export function unrefined(node: Node): Node {
  while (node.op === 'refine') node = node.inputs[0];
  return node;
}

/** The node itself, without the steps that leave a number as it is. */
export function numberOf(node: Node): Node {
  let origin = unrefined(node);
  while (origin.op === 'toNumber') origin = unrefined(origin.inputs[0]);
  return origin;
}

/** The arguments and local arrays that an array may stand for, where a variable chooses between them. */
export function arraysOf(array: Node): Node[] {
  const all = new Set([array]);
  for (const { inputs } of all) for (const input of inputs) all.add(input);
  return [...all].filter(({ op }) => op !== 'phi');
}

/** What is added to the phi of a loop in each round, or with a `sign` of -1 taken from it, if that is all that changes it. */
export function stepOf(phi: Node): { step: Node; sign: 1 | -1 } | undefined {
  const next = phi.inputs.length === 2 ? numberOf(phi.inputs[1]) : undefined;
  if ((next?.op !== '+' && next?.op !== '-') || next.isSingle || numberOf(next.inputs[0]) !== phi) return undefined;
  return { step: next.inputs[1], sign: next.op === '+' ? 1 : -1 };
}

/** The nodes that take each node as an input, once for each time. A branch counts as a use by its own condition. */
export function usersOf({ blocks }: Program): Map<Node, Node[]> {
  const users = new Map<Node, Node[]>();
  const add = (input: Node, user: Node): unknown => users.get(input)?.push(user) ?? users.set(input, [user]);
  for (const { nodes, exit } of blocks) {
    for (const node of nodes) for (const input of node.inputs) add(input, node);
    if (exit.kind === 'branch') add(exit.condition, exit.condition);
  }
  return users;
}
