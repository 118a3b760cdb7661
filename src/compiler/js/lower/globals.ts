// What `Math`, `Number`, `Atomics` and the conversions of 16-bit floats stand for.

import { refuse } from '../../refusal.js';
import type { AtomicName, Node, Operator } from '../graph.js';
import { USE_LOCAL_ARRAY } from '../syntax.js';
import { checkWritable } from './arrays.js';
import type { Builder } from './builder.js';
import { type Callable, isNode, type Namespace, type Operand, primitiveOf } from './operands.js';
import { binary, numberIn } from './operators.js';

const words = (text: string): string[] => text.split(' ');

const MATH_OPERATORS = words('abs ceil clz32 floor fround round sign sqrt trunc');
const MATH_CALLS = words(
  'acos acosh asin asinh atan atanh cbrt cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh',
);
const ATOMICS = words('add sub and or xor exchange compareExchange');
export const HALF_CONVERSIONS = words('fromFloat16 toFloat16 fromBfloat16 toBfloat16');

/** The remedies for functions that `Math` and `Atomics` lack in a kernel. */
const REMEDIES = new Map([
  ['random', 'Hash i and a seed with Math.imul, or pass a vector of random numbers'],
  ['f16round', 'Write fromFloat16(toFloat16(v)), from the third parameter of each'],
  ['load', 'Write Atomics.or(vector, index, 0), with the vector as { write: … } in params'],
  ['store', 'Write Atomics.exchange(vector, index, value)'],
]);

/** A function of primitives. Arguments that are missing from the first `arity` are undefined. */
function numeric(builder: Builder, arity: number, lower: (...inputs: Node[]) => Node): Callable {
  return {
    op: 'callable',
    call(args) {
      const inputs = args.map(primitiveOf);
      while (inputs.length < arity) inputs.push(builder.constant(undefined));
      return lower(...inputs);
    },
  };
}

export function unaryFunction(builder: Builder, name: string): Callable {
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

function atomic(builder: Builder, name: AtomicName): Callable {
  return {
    op: 'callable',
    call([first, ...rest], at) {
      const vector = first && isNode(first.value) ? first.value : undefined;
      if (vector?.array?.space !== 'global' || !/^u?int32$/.test(vector.array.element))
        refuse(first?.at ?? at, 'Atomics needs a vector of int32 or uint32', 'Use one of those, with scaled numbers');
      checkWritable(vector.array, first.at);
      const arity = name === 'compareExchange' ? 3 : 2;
      const lower = (...inputs: Node[]): Node =>
        builder.add({ op: 'atomic', name }, [vector, ...inputs.slice(0, arity)]);
      return numeric(builder, arity, lower).call(rest, at);
    },
  };
}

function namespace(
  title: string,
  find: (name: string) => Operand | undefined,
  remedy: (name: string) => string,
): Namespace {
  return {
    op: 'namespace',
    member: (name, at) => find(name) ?? refuse(at, `a kernel has no ${title}.${name}`, remedy(name)),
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
    case 'Number':
      return namespace(
        global,
        (name) =>
          name === 'isNaN' || name === 'isFinite' ? unaryFunction(builder, name) : constantOf(builder, Number, name),
        () => 'Use Number.isNaN, Number.isFinite, or a comparison such as Math.trunc(v) === v',
      );
    case 'Atomics':
      return namespace(
        global,
        (name) => (ATOMICS.includes(name) ? atomic(builder, name as AtomicName) : undefined),
        (name) => REMEDIES.get(name) ?? `Use one of ${ATOMICS.join(', ')}`,
      );
    default:
      return namespace(
        global,
        () => undefined,
        () => USE_LOCAL_ARRAY,
      );
  }
}
