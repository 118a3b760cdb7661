// The members and elements of any operand.
import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';
import type { Arrays } from './arrays.js';
import type { Builder } from './builder.js';
import { fixed, isNode, type Operand, type Reference, refuseAs } from './operands.js';
import { numberIn } from './operators.js';

export const USUAL_FORM = 'The arguments come in one object, as in each(i, { x, y }, helpers)';

export function memberOf(arrays: Arrays, object: Operand, name: string, at: Location): Reference {
  if ((object.op === 'composite' || object.op === 'callable') && object.member) return object.member(name, at);
  if (!isNode(object) || !object.array) refuseAs('an object', object, at, 'Use operators and the functions of Math');
  if (name !== 'length') refuse(at, `in a kernel an array has no ${name}`, 'Use x[k] and x.length, in a loop');
  return fixed(arrays.lengthOf(object));
}

export function elementOf(arrays: Arrays, object: Operand, index: Node, at: Location): Reference {
  if (isNode(object) && object.array) return arrays.element(object, index, at);
  if (object.op !== 'composite')
    refuseAs(
      'an array',
      object,
      at,
      'For each, pass a vector, as in { read: … }. For map, look values up with gather() first',
    );
  const constant = numberIn(index);
  if (object.element && (constant === undefined || !object.isLiteral)) return object.element(index, at);
  if (constant !== undefined) return object.member(String(constant), at);
  return refuse(at, 'this takes no index that varies', `Pass an array of structs as a vector. ${USUAL_FORM}`);
}

export const isArray = (operand: Operand): boolean =>
  isNode(operand)
    ? operand.array !== undefined
    : operand.op === 'composite' && (operand.length !== undefined || operand.element !== undefined);

/** Lowers `body` for each whole number below `count`, as a plain loop. It may assign no variable. */
export function countTo(builder: Builder, count: number, body: (index: Node) => void): void {
  const counter = { name: 'counter' };
  builder.bindings.set(counter, builder.constant(0));
  const loop = builder.openLoop([counter]);
  const [index, done] = builder.whileBelow(builder.bindings.get(counter) as Node, builder.constant(count));
  body(index);
  builder.bindings.set(counter, builder.apply('+', index, builder.constant(1)));
  builder.closeLoop(loop, builder.at);
  builder.join([done]);
  builder.bindings.delete(counter);
}
