// The type of each operation's result, from those of its inputs. Rounding is monotonic, so bounds that are computed in
// doubles hold for values that are.
import type { Arithmetic, Bitwise, Node, NodeOf, Rounding } from '../graph.js';
import {
  BOOLEAN,
  DOUBLE,
  INT32,
  integers,
  isEmpty,
  isFalsy,
  isWithin,
  mayBeInfinite,
  mayBeZero,
  mayHaveSign,
  NEVER,
  numberType,
  SINGLE,
  typeOfConstant,
  UINT32,
  union,
  type ValueType,
} from './value-type.js';

/** No vector is longer. */
export const LARGEST_INDEX = 2 ** 46;
/** Above the root of -2 ln 2⁻⁵³. */
const LARGEST_NORMAL = 9;

const largestMagnitude = ({ min, max }: ValueType): number => Math.max(-min, max);

function arithmetic(op: Arithmetic, a: ValueType, b: ValueType): ValueType {
  if (isEmpty(a) || isEmpty(b)) return typeOfConstant(NaN);
  const isWhole = a.isWhole && b.isWhole;
  const nan = a.nan || b.nan;
  const bothInfinite = mayBeInfinite(a) && mayBeInfinite(b);
  const eitherSigned = mayHaveSign(a) || mayHaveSign(b);
  const fromCorners = (compute: (x: number, y: number) => number): [number, number] => {
    const corners = [a.min, a.max].flatMap((x) => [compute(x, b.min), compute(x, b.max)]);
    return [Math.min(...corners), Math.max(...corners)];
  };
  switch (op) {
    case '+': {
      const negativeZero = a.negativeZero && b.negativeZero;
      return numberType(a.min + b.min, a.max + b.max, { isWhole, nan: nan || bothInfinite, negativeZero });
    }
    case '-': {
      const negativeZero = a.negativeZero && mayBeZero(b);
      return numberType(a.min - b.max, a.max - b.min, { isWhole, nan: nan || bothInfinite, negativeZero });
    }
    case '*': {
      const zeroTimesInfinity = (mayBeZero(a) && mayBeInfinite(b)) || (mayBeZero(b) && mayBeInfinite(a));
      const bounds = fromCorners((x, y) => x * y || 0);
      return numberType(...bounds, { isWhole, nan: nan || zeroTimesInfinity, negativeZero: eitherSigned });
    }
    case '/':
      if (mayBeZero(b) || bothInfinite) return DOUBLE;
      return numberType(...fromCorners((x, y) => x / y), { nan, negativeZero: eitherSigned });
    case '%': {
      const belowDivisor = largestMagnitude(b) - (isWhole ? 1 : 0);
      const [min, max] = [Math.min(Math.max(a.min, -belowDivisor), 0), Math.max(Math.min(a.max, belowDivisor), 0)];
      const facts = { isWhole, isSingle: a.isSingle && b.isSingle, negativeZero: mayHaveSign(a) };
      return numberType(min, max, { ...facts, nan: nan || mayBeZero(b) || mayBeInfinite(a) });
    }
  }
}

function square(a: ValueType): ValueType {
  return numberType(0, largestMagnitude(a) * largestMagnitude(a), { isWhole: a.isWhole, nan: a.nan });
}

/** Returns the type after JavaScript's conversion to `whole`, which is INT32 or UINT32. */
function truncated(type: ValueType, whole: ValueType): ValueType {
  if (!isWithin(type, whole.min, whole.max)) return whole;
  const bounds = integers(Math.trunc(type.min), Math.trunc(type.max));
  return type.nan || isEmpty(type) ? union(bounds, integers(0, 0)) : bounds;
}

function bitwise(op: Bitwise, left: ValueType, right: ValueType): ValueType {
  if (op === 'clz32') return integers(0, 32);
  const [a, b] = [truncated(left, op === '>>>' ? UINT32 : INT32), truncated(right, INT32)];
  const shift = isWithin(b, 0, 31) ? b : integers(0, 31);
  const unlessItWraps = (type: ValueType): ValueType =>
    isWithin(type, INT32.min, INT32.max) ? integers(type.min, type.max) : INT32;
  switch (op) {
    case '&':
      if (a.min < 0 && b.min < 0) return INT32;
      return integers(0, Math.min(a.min < 0 ? Infinity : a.max, b.min < 0 ? Infinity : b.max));
    case '|':
    case '^':
      if (b.min === 0 && b.max === 0) return a;
      return a.min < 0 || b.min < 0 ? INT32 : integers(0, 2 ** (32 - Math.clz32(Math.max(a.max, b.max))) - 1);
    case '<<':
      return unlessItWraps(arithmetic('*', a, integers(2 ** shift.min, 2 ** shift.max)));
    case 'imul':
      return unlessItWraps(arithmetic('*', a, b));
    default: {
      const { min, max } = arithmetic('/', a, integers(2 ** shift.min, 2 ** shift.max));
      return integers(Math.floor(min), Math.floor(max));
    }
  }
}

function rounding(op: Rounding, a: ValueType): ValueType {
  const negativeZero = a.isWhole || op === 'floor' ? a.negativeZero : mayHaveSign(a);
  return numberType(Math[op](a.min), Math[op](a.max), { ...a, isWhole: true, negativeZero });
}

function asIndex(a: ValueType, length: ValueType | undefined): ValueType {
  const [least, most] = length ? [0, length.max - 1] : [-LARGEST_INDEX, LARGEST_INDEX];
  const nan = a.nan || a.boolean || !a.isWhole || !isWithin(a, least, most);
  return numberType(Math.max(Math.ceil(a.min), least), Math.min(Math.floor(a.max), most), { isWhole: true, nan });
}

function refinement({ relation, holds }: NodeOf<'refine'>, a: ValueType, b: ValueType): ValueType {
  // A comparison also fails where either side is NaN.
  if (!holds && b.nan) return a;
  const isBelow = relation.startsWith('<') === holds;
  const isStrict = (relation.length === 1) === holds;
  let { min, max } = a;
  if (isBelow) max = Math.min(max, a.isWhole ? (isStrict ? Math.ceil(b.max) - 1 : Math.floor(b.max)) : b.max);
  else min = Math.max(min, a.isWhole ? (isStrict ? Math.floor(b.min) + 1 : Math.ceil(b.min)) : b.min);
  const nan = a.nan && !holds;
  if (min > max && !nan) return NEVER;
  return {
    ...numberType(min, max, { ...a, nan }),
    number: a.number,
    boolean: a.boolean,
    undefined: a.undefined && nan,
  };
}

/** The inputs must be primitives, and none may be NEVER. */
export function typeOfResult(node: Node, inputs: readonly ValueType[]): ValueType {
  const [a, b, c] = inputs;
  if (node.isSingle) return node.op === 'refine' ? a : SINGLE;
  switch (node.op) {
    case '+':
    case '-':
    case '*':
    case '/':
    case '%':
      return node.op === '*' && node.inputs[0] === node.inputs[1] ? square(a) : arithmetic(node.op, a, b);
    case '&':
    case '|':
    case '^':
    case '<<':
    case '>>':
    case '>>>':
    case 'imul':
    case 'clz32':
      return bitwise(node.op, a, b);
    case 'floor':
    case 'ceil':
    case 'trunc':
    case 'round':
      return rounding(node.op, a);
    case 'toNumber':
      return numberType(a.min, a.max, a);
    case 'negate':
      return numberType(-a.max, -a.min, { ...a, negativeZero: true });
    case 'abs':
      return numberType(Math.max(a.min, -a.max, 0), largestMagnitude(a), { ...a, negativeZero: false });
    case 'sign':
      return numberType(Math.sign(a.min), Math.sign(a.max), { ...a, isWhole: true });
    case 'sqrt':
      return numberType(0, Math.sqrt(Math.max(a.max, 0)), { nan: a.nan || a.min < 0, negativeZero: a.negativeZero });
    case 'fround':
      return numberType(Math.fround(a.min), Math.fround(a.max), { ...a, isSingle: true, negativeZero: mayHaveSign(a) });
    case 'min':
    case 'max':
      if (isEmpty(a) || isEmpty(b)) return typeOfConstant(NaN);
      return numberType(Math[node.op](a.min, b.min), Math[node.op](a.max, b.max), union(a, b));
    case 'call':
      return DOUBLE;
    case 'random':
      return numberType(0, 1 - 2 ** -53, {});
    case 'normal':
      return numberType(-LARGEST_NORMAL, LARGEST_NORMAL, { negativeZero: true });
    case 'reduce':
      return a;
    case 'asIndex':
      return asIndex(a, b);
    case 'fromFloat16':
    case 'fromBfloat16':
      return SINGLE;
    case 'toFloat16':
    case 'toBfloat16':
      return integers(0, 0xffff);
    case 'select':
      return isFalsy(a) ? c : union(b, c);
    case 'refine':
      return refinement(node, a, b);
    case '===': {
      const mayBeAlike = (a.number && b.number) || (a.boolean && b.boolean) || (a.undefined && b.undefined);
      return mayBeAlike ? BOOLEAN : typeOfConstant(false);
    }
    default:
      return BOOLEAN;
  }
}
