// Checks that a kernel keeps the rules of ir.ts. The tests run it after every pass.
import {
  inputsOf,
  isFloat,
  isInteger,
  type Kernel,
  LARGEST_OFFSET,
  type Label,
  type Loop,
  type Statement,
  type Type,
  typeOfStored,
  type Value,
} from './ir.js';

type Rule = (type: Type, inputs: Type[], value: Value) => boolean;

const isNumber = (type: Type): boolean => type !== 'bool';
const isLogical = (type: Type): boolean => type === 'bool' || isInteger(type);
const alike =
  (count: number, allows: (type: Type) => boolean): Rule =>
  (type, inputs) =>
    allows(type) && inputs.length === count && inputs.every((input) => input === type);
const comparing =
  (allows: (type: Type) => boolean): Rule =>
  (type, inputs, value) =>
    type === 'bool' && alike(2, allows)(inputs[0], inputs, value);
const accessing =
  (rule: (operands: Type[], stored: Type, value: Value) => boolean): Rule =>
  (_, [index, guard, ...operands], value) =>
    isInteger(index) &&
    guard === 'bool' &&
    Math.abs(value.number as number) <= LARGEST_OFFSET &&
    value.memory !== undefined &&
    (value.op === 'load' || value.memory.space !== 'param') &&
    rule(operands, typeOfStored(value.memory.stored), value);

const RULES: [ops: string, rule: Rule][] = [
  ['add sub mul min max', alike(2, isNumber)],
  ['neg abs', alike(1, isNumber)],
  ['umin umax udiv mulhi shl shr ushr ramp', alike(2, isInteger)],
  ['clz width', alike(1, isInteger)],
  ['and or xor', alike(2, isLogical)],
  ['not', alike(1, (type) => type === 'bool')],
  ['div copysign', alike(2, isFloat)],
  ['fma', alike(3, (type) => type === 'f32')],
  ['sqrt rsqrt floor ceil trunc rint', alike(1, isFloat)],
  ['lt le eq', comparing(isNumber)],
  ['ult ule', comparing(isInteger)],
  ['select', (type, [when, ...rest], value) => when === 'bool' && alike(2, isNumber)(type, rest, value)],
  ['convert', (type, [from]) => isNumber(type) && isNumber(from) && type !== from],
  ['uconvert', (type, [from]) => isInteger(from) && (isFloat(type) || (from === 'i32' && type === 'i64'))],
  ['wrap', (type, [from]) => type === 'i32' && isFloat(from)],
  ['bitcast', (type, [from]) => type.slice(1) === from.slice(1) && type !== from],
  ['half', (type, [from]) => type === 'f32' && from === 'i32'],
  ['call', (_, inputs, value) => value.name !== undefined && alike(inputs.length, isFloat)(inputs[0], inputs, value)],
  ['argument', (type, _, { memory }) => memory?.space === 'param' && type === typeOfStored(memory.stored)],
  [
    'index first lanes thread threads privateBytes activeLanes',
    (type, inputs) => isInteger(type) && inputs.length === 0,
  ],
  ['load', accessing((operands, stored, { type }) => operands.length === 0 && type === stored)],
  ['store', accessing((operands, stored) => operands.length > 0 && operands.every((operand) => operand === stored))],
  ['part', alike(1, isNumber)],
  ['update', accessing((operands, _, { type }) => operands.every((operand) => operand === type))],
  ['source', (_, inputs, { memory }) => memory !== undefined && inputs.length === 0],
  ['copy', accessing(([, index, guard, count]) => isInteger(index) && guard === 'bool' && count === index)],
  ['clear', (_, inputs, { memory }) => memory?.length !== undefined && inputs.length === 0],
  ['fence', (_, inputs) => inputs.length === 0],
  ['barrier', (_, inputs) => inputs.join() === 'i32' || inputs.length === 0],
  ['shuffle', (type, inputs) => isNumber(type) && inputs.join() === `i32,${type},i32`],
  ['ballot', (type, inputs) => type === 'i32' && inputs.join() === 'i32,bool'],
  ['across prefix', alike(1, isNumber)],
];

function check(holds: unknown, problem: string): void {
  if (!holds) throw new Error(`the IR is malformed: ${problem}`);
}

/** Gives the values that every path to its end has computed, or undefined if none leads there. `arrivals` has those of the labels ahead. */
function verifyRegion(
  statements: readonly Statement[],
  before: ReadonlySet<Value>,
  arrivals: Map<Label, Value[] | undefined>,
  depth: number,
  loop?: Loop,
): Set<Value> | undefined {
  let defined: Set<Value> | undefined = new Set(before);
  for (const statement of statements) if (statement.kind === 'label') arrivals.set(statement, undefined);
  for (const statement of statements) {
    if (statement.kind === 'label') {
      check(!defined, 'code falls into a label');
      const arrived = arrivals.get(statement);
      check(arrived, 'no jump goes to a label');
      defined = new Set([...(arrived as Value[]).filter((value) => value.depth <= depth), ...statement.parameters]);
      arrivals.delete(statement);
      continue;
    }
    check(defined, 'a statement cannot be reached');
    const known = defined as Set<Value>;
    for (const input of inputsOf(statement))
      check(input.op === 'constant' || known.has(input), `${input.op} ${input.id} is used where it is not defined`);
    if (statement.kind === 'value') {
      const { op, type, inputs } = statement;
      const types = inputs.map((input) => input.type);
      const rule = RULES.find(([ops]) => ops.split(' ').includes(op))?.[1];
      check(rule?.(type, types, statement), `${op} of ${types.join(', ')} gives ${type}`);
      check(statement.depth === depth, `${op} has the wrong depth`);
      known.add(statement);
      continue;
    }
    const { parameters } = statement.kind === 'loop' ? statement : statement.to;
    const [passed, taken] = [statement.args, parameters].map((values) => values.map(({ type }) => type).join());
    check(passed === taken, `${passed} is passed for ${taken}`);
    if (statement.kind === 'loop') {
      const inside = new Set([...known, ...parameters]);
      check(!verifyRegion(statement.body, inside, arrivals, depth + 1, statement), 'a loop does not end in a jump');
    } else if (statement.to.kind === 'loop') {
      check(statement.to === loop && statement === statements.at(-1) && !statement.when, 'a jump goes backwards');
    } else {
      check(arrivals.has(statement.to), 'a jump goes to no label ahead of it');
      check((statement.when?.type ?? 'bool') === 'bool', 'a condition is no boolean');
      arrivals.set(statement.to, arrivals.get(statement.to)?.filter((value) => known.has(value)) ?? [...known]);
    }
    if (statement.kind === 'loop' || !statement.when) defined = undefined;
  }
  return defined;
}

export function verify({ setup, body }: Kernel): void {
  check(
    setup.every(({ kind }) => kind === 'value'),
    'the setup has a jump',
  );
  verifyRegion(body, verifyRegion(setup, new Set(), new Map(), 0) as Set<Value>, new Map(), 1);
}
