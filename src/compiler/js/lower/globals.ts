// What `Math`, `Number`, `BigInt` and `Atomics` stand for.

import { isBigElement } from '../../ir/ir.js';
import { refuse } from '../../refusal.js';
import type { AtomicName, Node, Operator } from '../graph.js';
import { USE_LOCAL_ARRAY } from '../syntax.js';
import { checkWritable, storedIn } from './arrays.js';
import { toBigint, toNumber, wrapTo } from './bigints.js';
import type { Builder } from './builder.js';
import {
  type Argument,
  bigOf,
  type Callable,
  type Composite,
  fixed,
  isNode,
  type Operand,
  plainOf,
  primitiveOf,
} from './operands.js';
import { binary, numberIn } from './operators.js';

const words = (text: string): string[] => text.split(' ');

const MATH_OPERATORS = words('abs ceil clz32 floor fround round sign sqrt trunc');
const MATH_CALLS = words(
  'acos acosh asin asinh atan atanh cbrt cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh',
);
const ATOMICS = words('add sub and or xor exchange compareExchange load store');

/** The remedies for functions that `Math` lacks in a kernel. */
const REMEDIES = new Map([
  ['random', 'Write random(seed, i), from the third parameter of each or the second of map'],
  ['f16round', 'Write fromFloat16(toFloat16(v)), from the third parameter of each or the second of map'],
]);

/** A function of numbers. Arguments that are missing from the first `arity` are undefined. */
export function numeric(builder: Builder, arity: number, lower: (...inputs: Node[]) => Node): Callable {
  return {
    op: 'callable',
    call(args) {
      const inputs = args.map(plainOf);
      while (inputs.length < arity) inputs.push(builder.constant(undefined));
      return lower(...inputs);
    },
  };
}

function unaryFunction(builder: Builder, name: string): Callable {
  return numeric(builder, 1, (a) => builder.apply(name as Operator, a));
}

/** V8's steps: Kahan's sum of the squares, scaled by the largest. A chain of calls would add an error for each term. */
function hypotOfMany(builder: Builder, terms: readonly Node[]): Node {
  const [zero, infinity] = [builder.constant(0), builder.constant(Infinity)];
  const sizes = terms.map((term) => builder.apply('abs', term));
  const largest = sizes.reduce((a, b) => builder.apply('max', a, b));
  let [sum, lost] = [zero, zero];
  for (const size of sizes) {
    const ratio = builder.apply('select', size, builder.apply('/', size, largest), zero);
    const summand = builder.apply('-', builder.apply('*', ratio, ratio), lost);
    const next = builder.apply('+', sum, summand);
    [sum, lost] = [next, builder.apply('-', builder.apply('-', next, sum), summand)];
  }
  // An infinite term decides, even beside NaN.
  return sizes.reduce(
    (result, size) => builder.apply('select', builder.apply('===', size, infinity), infinity, result),
    builder.apply('*', builder.apply('sqrt', sum), largest),
  );
}

function mathFunction(builder: Builder, name: string): Callable | undefined {
  const call = (...inputs: Node[]): Node => builder.add({ op: 'call', name }, inputs);
  const fold =
    (ofNone: number, first: Operator, next: (a: Node, b: Node) => Node) =>
    (...all: Node[]): Node =>
      all.length === 0
        ? builder.constant(ofNone)
        : all.slice(1).reduce((a, b) => next(a, b), builder.apply(first, all[0]));
  const ofOne = (a: Node): Node => {
    // Math.fround of a constant stays, since it asks for single precision.
    const number = name === 'fround' ? undefined : numberIn(a);
    if (number !== undefined) return builder.constant(Math[name as 'abs'](number));
    return MATH_CALLS.includes(name) ? call(a) : builder.apply(name as Operator, a);
  };
  if (MATH_OPERATORS.includes(name) || MATH_CALLS.includes(name)) return numeric(builder, 1, ofOne);
  switch (name) {
    case 'atan2':
      return numeric(builder, 2, (a, b) => call(a, b));
    case 'pow':
      return numeric(builder, 2, (a, b) => binary(builder, '**', a, b));
    case 'imul':
      return numeric(builder, 2, (a, b) => builder.apply('imul', a, b));
    case 'min':
    case 'max':
      return numeric(
        builder,
        0,
        fold(name === 'min' ? Infinity : -Infinity, 'toNumber', (a, b) => builder.apply(name, a, b)),
      );
    case 'hypot':
      return numeric(builder, 0, (...all) =>
        all.length > 2 ? hypotOfMany(builder, all) : fold(0, 'abs', call)(...all),
      );
    case 'f16round':
      return name in Math
        ? numeric(builder, 1, (a) => builder.apply('fromFloat16', builder.apply('toFloat16', a)))
        : undefined;
    default:
      return undefined;
  }
}

/** As `Atomics` reads an index or a value: NaN and -0 become 0. */
function toInteger(builder: Builder, value: Node): Node {
  const whole = builder.apply('trunc', value);
  return builder.apply('select', whole, whole, builder.constant(0));
}

function atomic(builder: Builder, name: string): Callable {
  return {
    op: 'callable',
    call(args, at) {
      const nothing: Argument = { value: builder.constant(undefined), at };
      const [first = nothing, place = nothing, ...rest] = args;
      const vector = first.value as Node;
      const array = isNode(first.value) ? vector.array : undefined;
      if (!array || array.space === 'param' || !array.element.includes('int'))
        refuse(first.at, 'Atomics needs a vector or a local array of integers', 'Use += for floats and for members');
      const [index, zero] = [plainOf(place), builder.constant(isBigElement(array.element) ? 0n : 0)];
      if (name === 'load' && !array.writable) {
        const loaded = builder.apply('load', vector, toInteger(builder, index));
        return loaded.isBig ? loaded : builder.apply('select', loaded, loaded, zero);
      }
      checkWritable(array, first.at);
      if (name === 'load') return builder.add({ op: 'atomic', name: 'or' }, [vector, index, zero]);
      const operands = [rest[0] ?? nothing, ...(name === 'compareExchange' ? [rest[1] ?? nothing] : [])].map((each) =>
        storedIn(array, each.value, each.at),
      );
      const inputs = [vector, index, ...operands];
      if (name !== 'store') return builder.add({ op: 'atomic', name: name as AtomicName }, inputs);
      builder.add({ op: 'atomic', name: 'exchange' }, inputs);
      return operands[0].isBig ? operands[0] : toInteger(builder, operands[0]);
    },
  };
}

function namespace(
  title: string,
  find: (name: string) => Operand | undefined,
  remedy: (name: string) => string,
): Composite {
  return {
    op: 'composite',
    member: (name, at) => fixed(find(name) ?? refuse(at, `a kernel has no ${title}.${name}`, remedy(name))),
  };
}

/** `Number` and `BigInt` convert their argument, and have members too. */
function conversion(builder: Builder, convert: typeof toNumber, { member }: Composite): Callable {
  return {
    op: 'callable',
    member,
    call: ([first]) => convert(builder, first ? primitiveOf(first) : builder.constant(0)),
  };
}

function wrapping(builder: Builder, name: 'asIntN' | 'asUintN'): Callable {
  return {
    op: 'callable',
    call([count, value], at) {
      const bits = count && numberIn(plainOf(count));
      if (!value || !Number.isInteger(bits) || (bits as number) < 0)
        refuse(at, 'the number of bits must be a constant whole number', `Write BigInt.${name}(64, value)`);
      return wrapTo(builder, name, bigOf(value), bits as number);
    },
  };
}

function constantOf(builder: Builder, holder: object, name: string): Node | undefined {
  const value: unknown = /^[A-Z]/.test(name) ? Reflect.get(holder, name) : undefined;
  return typeof value === 'number' ? builder.constant(value) : undefined;
}

/** Lowers one of the GLOBALS of syntax.ts. */
export function lowerGlobal(builder: Builder, global: string): Operand {
  switch (global) {
    case 'undefined':
      return builder.constant(undefined);
    case 'NaN':
    case 'Infinity':
      return builder.constant(Number(global));
    case 'Math':
      return namespace(
        global,
        (name) => constantOf(builder, Math, name) ?? mathFunction(builder, name),
        (name) => REMEDIES.get(name) ?? 'Write it out',
      );
    case 'Number': {
      const find = (name: string): Operand | undefined =>
        name === 'isNaN' || name === 'isFinite' ? unaryFunction(builder, name) : constantOf(builder, Number, name);
      const remedy = 'Use Number.isNaN, Number.isFinite, or a comparison such as Math.trunc(v) === v';
      return conversion(
        builder,
        toNumber,
        namespace(global, find, () => remedy),
      );
    }
    case 'BigInt': {
      const find = (name: string): Operand | undefined =>
        name === 'asIntN' || name === 'asUintN' ? wrapping(builder, name) : undefined;
      return conversion(
        builder,
        toBigint,
        namespace(global, find, () => 'Use BigInt.asIntN or BigInt.asUintN'),
      );
    }
    case 'Atomics':
      return namespace(
        global,
        (name) => (ATOMICS.includes(name) ? atomic(builder, name) : undefined),
        () => `Use one of ${ATOMICS.join(', ')}`,
      );
    default:
      return namespace(
        global,
        () => undefined,
        () => USE_LOCAL_ARRAY,
      );
  }
}
