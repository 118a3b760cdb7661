// What an expression can stand for. Only nodes exist on the GPU; the rest is resolved while compiling.

import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';

/** The arguments, a struct, an array of structs, the helpers, or a global such as `Math`. */
export interface Namespace {
  readonly op: 'namespace';
  /** Refuses a name that it does not have. */
  member(name: string, at: Location): Operand;
}

export interface Argument {
  readonly value: Operand;
  readonly at: Location;
}

export interface Callable {
  readonly op: 'callable';
  call(args: readonly Argument[], at: Location): Operand;
}

/** What a variable holds where paths meet that gave it things of different kinds. It is refused only if it is used. */
export const CONFLICT = { op: 'conflict' } as const;

export type Operand = Node | Namespace | Callable | typeof CONFLICT;

export function isNode(operand: Operand): operand is Node {
  return 'inputs' in operand;
}

export function refuseConflict(at: Location): never {
  return refuse(
    at,
    'what this stands for depends on the path taken',
    'A variable may hold numbers, or on every path a vector of one element type. Give each local array, struct and function a const of its own',
  );
}

export function refuseReadOnly(at: Location): never {
  return refuse(at, 'this stores to a read parameter', 'Declare it as { write: … } in params');
}

export function refuseAs(wanted: string, operand: Operand, at: Location, remedy: string): never {
  if (operand === CONFLICT) refuseConflict(at);
  const kinds = { namespace: 'an object', callable: 'a function' };
  const found = isNode(operand) ? (operand.array ? 'an array' : 'a number') : kinds[operand.op as 'callable'];
  return refuse(at, `this is ${found}, where ${wanted} is needed`, remedy);
}

/** A number, a boolean or undefined. */
export function primitiveOf({ value, at }: Argument): Node {
  if (isNode(value) && !value.array) return value;
  return refuseAs('a number', value, at, 'Take an element, a member or the result of a call');
}
