// The intermediate form between checking and emitting: basic blocks in static single assignment. A node that is no
// array has JavaScript's meaning, and its value is a number, a boolean or undefined.
import type { DType, ScalarType } from '../types/descriptors.js';
import type { Location } from './refusal.js';

export type Primitive = number | boolean | undefined;
export type Precision = 'float64' | 'float32';

/** `clamped` is the element of a `Uint8ClampedArray`. A 16-bit float stands for its value here, and not for its bits. */
export type ElementType = Exclude<ScalarType, 'int64' | 'uint64'> | 'clamped';

export function bytesOf(element: ElementType): number {
  return element === 'clamped' ? 1 : Number(/\d+/.exec(element)?.[0]) / 8;
}

/** A vector comes as an address and a length. After all parameters comes the number of calls, as a `uint64`. */
export interface Parameter {
  readonly name: string;
  readonly dtype: DType;
  readonly access: 'value' | 'read' | 'write';
  readonly size: number;
  readonly alignment: number;
}

/** Where something lies among the arguments. */
export interface Place {
  readonly parameter: number;
  readonly offset: number;
}

export interface ArrayInfo {
  /** A vector, a local typed array, or an array that was passed by value. */
  readonly space: 'global' | 'local' | 'param';
  readonly element: ElementType;
  readonly writable: boolean;
  /** A vector has no fixed length. */
  readonly length?: number;
}

export type Relation = '<' | '<=' | '>' | '>=';
export type Arithmetic = '+' | '-' | '*' | '/' | '%';
export type Bitwise = '&' | '|' | '^' | '<<' | '>>' | '>>>' | 'imul' | 'clz32';
export type Rounding = 'floor' | 'ceil' | 'trunc' | 'round';
export type Test = Relation | '==' | '===' | '!' | 'isNaN' | 'isFinite' | 'all';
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
  | 'min'
  | 'max'
  | 'fromFloat16'
  | 'fromBfloat16'
  | 'toFloat16'
  | 'toBfloat16'
  /** A condition, and the value for true and for false. */
  | 'select'
  /** The number of this call. */
  | 'index'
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
  /** `isRounded` says that `precision: 'float32'` has made it differ from what the function itself computes. */
  | { readonly op: 'constant'; readonly value: Primitive; readonly isRounded?: boolean }
  /** A number, a vector or an array among the arguments. */
  | { readonly op: 'argument'; readonly place: Place; readonly element: ElementType }
  /** A function of math.cu. */
  | { readonly op: 'call'; readonly name: string }
  | { readonly op: 'atomic'; readonly name: AtomicName; readonly hasFenceBefore?: true; readonly hasFenceAfter?: true }
  /**
   * Whether an array has the elements from an index to `span` past it. Further inputs are the sums that the index is
   * made of, down to a loop's counter. It is false unless they are exact, and so grow with the counter.
   */
  | { readonly op: 'run'; readonly span: number }
  /** Takes an array and a `run` that has been found true. */
  | { readonly op: 'loadFromRun'; readonly offset: number }
  /** Its first input, at a point where a comparison with its second is known to have come out as `holds`. */
  | { readonly op: 'refine'; readonly relation: Relation; readonly holds: boolean };

/** `at` is the expression that a node was lowered from. */
export type Node = Operation & { readonly inputs: Node[]; readonly array?: ArrayInfo; readonly at?: Location };
export type NodeOf<Op> = Node & { readonly op: Op };

export type Exit =
  | { readonly kind: 'jump'; readonly to: Block }
  /** Its targets have no phis. */
  | { readonly kind: 'branch'; readonly condition: Node; readonly yes: Block; readonly no: Block }
  | { readonly kind: 'return' };

export interface Block {
  readonly predecessors: Block[];
  readonly isLoop: boolean;
  /** Phis come first. */
  nodes: Node[];
  exit: Exit;
}

export interface Program {
  readonly parameters: readonly Parameter[];
  readonly precision: Precision;
  /** The first has the arguments. A block comes after those that define its inputs, unless they are a loop's phis'. */
  readonly blocks: readonly Block[];
}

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
