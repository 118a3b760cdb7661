// What an expression can stand for. Only nodes exist on the GPU; the rest is resolved while compiling.

import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';

/** What the builder keeps a value for on each path. */
export interface Variable {
  readonly name: string;
  /** It was made inside a nested loop, which may assign no other. */
  readonly isNested?: boolean;
  /** Of two variables that can be assigned, the later made has the higher. */
  readonly serial?: number;
}

/** Something that can be read, and perhaps assigned. Its object and its index have been evaluated. */
export interface Reference {
  get(): Operand;
  set(value: Operand, at: Location): void;
}

/** An object or an array that is no node: a literal, a record, the arguments, or a global such as `Math`. */
export interface Composite {
  readonly op: 'composite';
  /** Refuses a name that it does not have. */
  member(name: string, at: Location): Reference;
  /** For an index that varies. */
  element?(index: Node, at: Location): Reference;
  /** For an array whose length is fixed. */
  readonly length?: number | undefined;
  /** It is an array of the function's text or of its `uses`, whose elements may be anything. */
  readonly isLiteral?: boolean;
  /** It refers to a vector's memory. */
  readonly isRecord?: boolean;
  /** Without this, a variable cannot choose between it and another. */
  readonly merging?: Merging | undefined;
}

/** Where paths meet, composites of one kind become a new one, with a phi for each part. */
export interface Merging {
  readonly kind: string;
  readonly parts: readonly Operand[];
  /** The number of loops around the place where it was made. */
  readonly depth: number;
  /** `isSame` if all paths had this very one. */
  with(parts: readonly Operand[], isSame: boolean): Operand;
}

export interface Argument {
  readonly value: Operand;
  readonly at: Location;
}

export interface Callable {
  readonly op: 'callable';
  call(args: readonly Argument[], at: Location): Operand;
  /** `Number` and `BigInt` have members too. */
  member?: Composite['member'];
}

/** What a variable holds where paths meet that gave it things of different kinds. It is refused only if it is used. */
export const CONFLICT = { op: 'conflict' } as const;

export type Operand = Node | Composite | Callable | typeof CONFLICT;

export function isNode(operand: Operand): operand is Node {
  return 'inputs' in operand;
}

export function refuseConflict(at: Location): never {
  return refuse(
    at,
    'what this stands for depends on the path taken',
    'A variable must hold the same kind of thing on every path: a number, a bigint, a vector of one type, or an array or ' +
      'object of one form whose members are never assigned. Give each local array and function a const of its own',
  );
}

export function refuseReadOnly(at: Location): never {
  return refuse(at, 'this stores to a read parameter', 'Declare it as { write: … } in params');
}

export function refuseAs(wanted: string, operand: Operand, at: Location, remedy: string): never {
  if (operand === CONFLICT) refuseConflict(at);
  const kinds = { composite: 'an object', callable: 'a function' };
  const ofNode = ({ array, isBig }: Node): string => (array ? 'an array' : isBig ? 'a bigint' : 'a number');
  const found = isNode(operand) ? ofNode(operand) : kinds[operand.op as 'callable'];
  return refuse(at, `this is ${found}, where ${wanted} is needed`, remedy);
}

/** A number, a bigint, a boolean or undefined. */
export function primitiveOf({ value, at }: Argument): Node {
  if (isNode(value) && !value.array) return value;
  return refuseAs(
    'a number',
    value,
    at,
    'Take an element, a member or the result of a call. A parameter names its members as in ({ x }) => 2 * x',
  );
}

/** A number, a boolean or undefined. */
export function plainOf(argument: Argument): Node {
  const node = primitiveOf(argument);
  return node.isBig ? refuseAs('a number', node, argument.at, 'Convert it with Number(value)') : node;
}

export function bigOf(argument: Argument): Node {
  const node = primitiveOf(argument);
  return node.isBig
    ? node
    : refuseAs('a bigint', node, argument.at, 'Convert it with BigInt(value), or write 1n for 1');
}

/** A reference to what cannot be assigned. */
export function fixed(value: Operand): Reference {
  return {
    get: () => value,
    set: (_, at) => refuse(at, 'this cannot be assigned', 'Copy it to a variable, and assign that'),
  };
}

/** An object whose members cannot be assigned. Each is lowered once, at its first use, and must suit every path. */
export function namespace(find: (name: string, at: Location) => Operand, length?: number): Composite {
  const known = new Map<string, Operand>();
  return {
    op: 'composite',
    length,
    member(name, at) {
      if (!known.has(name)) known.set(name, find(name, at));
      return fixed(known.get(name) as Operand);
    },
  };
}
