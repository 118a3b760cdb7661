// Simplifies an instruction as it is built. Constants move to the outside of integer sums, where accesses take them up.
import { isConstant, isFloat, isInteger, type Op, type Type, type Value } from './ir.js';

export interface Maker {
  constant(type: Type, number: number | bigint): Value;
  make(op: Op, type: Type, inputs: readonly Value[]): Value;
}

type Fold = (a: number, b: number, type: Type) => number | boolean;

const isBelowUnsigned = (a: number, b: number): boolean => (a < 0 === b < 0 ? a < b : b < 0);

/** The type is that of the inputs. */
const FOLDS: Partial<Record<Op, Fold>> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b, type) => (type === 'i32' ? Math.imul(a, b) : a * b),
  div: (a, b) => a / b,
  neg: (a) => -a,
  abs: Math.abs,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  mulhi: (a, b) => Number((BigInt(a >>> 0) * BigInt(b >>> 0)) >> 32n),
  udiv: (a, b) => Math.floor((a >>> 0) / (b >>> 0)),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  not: (a) => !a,
  shl: (a, b) => a << b,
  shr: (a, b) => a >> b,
  ushr: (a, b) => a >>> b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  eq: (a, b) => a === b,
  ult: isBelowUnsigned,
  ule: (a, b) => !isBelowUnsigned(b, a),
  convert: (a) => a,
  uconvert: (a) => a >>> 0,
  wrap: (a) => a | 0,
};

const unsigned = (a: bigint): bigint => BigInt.asUintN(64, a);

/** For inputs of `i64`. The other operations are in `FOLDS`, which is exact for the safe integers that they get. */
const WIDE_FOLDS: Partial<Record<Op, (a: bigint, b: bigint) => bigint | boolean>> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  mulhi: (a, b) => (unsigned(a) * unsigned(b)) >> 64n,
  neg: (a) => -a,
  udiv: (a, b) => unsigned(a) / (unsigned(b) || 1n),
  clz: (a) => BigInt(a === 0n ? 64 : 64 - unsigned(a).toString(2).length),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << (b & 63n),
  shr: (a, b) => a >> (b & 63n),
  ushr: (a, b) => unsigned(a) >> (b & 63n),
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  eq: (a, b) => a === b,
  ult: (a, b) => unsigned(a) < unsigned(b),
  ule: (a, b) => unsigned(a) <= unsigned(b),
};

const COMMUTES = new Set<Op>(['add', 'mul', 'mulhi', 'and', 'or', 'xor', 'min', 'max', 'eq']);
/** How far a cut to 32 bits is passed on to the terms of a sum. */
const MOST_CUT_LEVELS = 4;

function ofConstants(maker: Maker, op: Op, type: Type, [a, b = a]: readonly Value[]): Value | undefined {
  if (a.bits !== undefined) {
    const wide = op === 'convert' && type === 'i32' ? a.bits : WIDE_FOLDS[op]?.(a.bits, b.bits as bigint);
    if (wide !== undefined) return maker.constant(type, BigInt(wide));
    if (op === 'uconvert' || !Number.isSafeInteger(a.number) || !Number.isSafeInteger(b.number)) return undefined;
  }
  const result = FOLDS[op]?.(a.number as number, b.number as number, a.type);
  if (result === undefined) return undefined;
  const number = Number(result);
  if (!isInteger(type)) return maker.constant(type, number);
  const fits = Number.isSafeInteger(number) && (!isFloat(a.type) || Math.abs(number) < 2 ** 31 || op === 'wrap');
  return fits ? maker.constant(type, number) : undefined;
}

function ofBooleans(maker: Maker, op: Op, [a, b]: readonly Value[]): Value | undefined {
  if (op === 'not') return a.op === 'not' ? a.inputs[0] : undefined;
  if (a === b) return op === 'xor' ? maker.constant('bool', 0) : a;
  if (b.op !== 'constant') return undefined;
  if (op === 'xor') return b.number ? maker.make('not', 'bool', [a]) : a;
  return Boolean(b.number) === (op === 'and') ? a : b;
}

const hasConstantTerm = ({ op, inputs }: Value): boolean => op === 'add' && inputs[1].op === 'constant';

function ofIntegers(maker: Maker, op: Op, type: Type, [a, b]: readonly Value[]): Value | undefined {
  const make = (inner: Op, ...inputs: Value[]): Value => maker.make(inner, type, inputs);
  if (b && isConstant(b, 0) && ['add', 'sub', 'or', 'xor', 'shl', 'shr', 'ushr'].includes(op)) return a;
  if (op === 'mul' && b.op === 'constant' && (b.number === 0 || b.number === 1)) return b.number === 0 ? b : a;
  if (op === 'mulhi' && (isConstant(b, 0) || isConstant(b, 1))) return maker.constant(type, 0);
  if (op === 'and' && (isConstant(b, 0) || isConstant(b, -1))) return b.number === 0 ? b : a;
  if (isConstant(a, 0) && ['shl', 'shr', 'ushr'].includes(op)) return a;
  if ((op === 'min' || op === 'max') && a === b) return a;
  if (op === 'sub' && b.op === 'constant') return make('add', a, make('neg', b));
  // As in `i - (i % width)`, where a row begins.
  if (op === 'sub' && b.op === 'sub' && b.inputs[0] === a) return b.inputs[1];
  if (op !== 'add' && op !== 'sub' && op !== 'mul') return undefined;
  if (hasConstantTerm(a)) {
    const [rest, term] = a.inputs;
    if (op === 'mul')
      return b.op === 'constant' || b.depth < rest.depth
        ? make('add', make(op, rest, b), make(op, term, b))
        : undefined;
    if (b.op !== 'constant') return make('add', make(op, rest, b), term);
    const both = ofConstants(maker, op, type, [term, b]);
    return both && make('add', rest, both);
  }
  if (op !== 'mul' && hasConstantTerm(b)) return make(op, make(op, a, b.inputs[0]), b.inputs[1]);
  // Two terms that a loop does not change are added ahead of it.
  const staysToo =
    op === 'add' && a.op === 'add' && b.op !== 'constant' && Math.max(a.inputs[1].depth, b.depth) < a.depth;
  return staysToo && a.depth > 1 ? make('add', a.inputs[0], make('add', a.inputs[1], b)) : undefined;
}

function cut(maker: Maker, wide: Value, levels: number): Value | undefined {
  const { op, inputs } = wide;
  if (op === 'constant') return maker.constant('i32', wide.bits as bigint);
  if ((op === 'convert' || op === 'uconvert') && inputs[0].type === 'i32') return inputs[0];
  if (levels === 0 || (op !== 'add' && op !== 'sub' && op !== 'mul')) return undefined;
  const [a, b] = inputs.map((input) => cut(maker, input, levels - 1));
  return a && b && maker.make(op, 'i32', [a, b]);
}

/** Gives a value that is the same as the instruction, if there is a simpler one. */
export function fold(maker: Maker, op: Op, type: Type, inputs: readonly Value[]): Value | undefined {
  const [a, b, c] = inputs;
  if (op === 'select') {
    if (a.op === 'constant' || b === c) return a.number ? b : c;
    if (type !== 'bool') return a.op === 'not' ? maker.make(op, type, [a.inputs[0], c, b]) : undefined;
    const logic = (inner: Op, ...flags: Value[]): Value => maker.make(inner, type, flags);
    return logic('or', logic('and', a, b), logic('and', logic('not', a), c));
  }
  // The quotient is often needed too.
  if (op === 'urem')
    return maker.make('sub', type, [a, maker.make('mul', type, [maker.make('udiv', type, inputs), b])]);
  if ((op === 'convert' || op === 'uconvert') && a.type === type) return a;
  if (op === 'part') return a.op === 'constant' ? a : undefined;
  if (op === 'bitcast' && a.op === 'bitcast') return a.inputs[0];
  if (a.op === 'constant' && (!b || b.op === 'constant')) return ofConstants(maker, op, type, inputs);
  if (a.op === 'constant' && COMMUTES.has(op)) return maker.make(op, type, [b, a]);
  if (op === 'ult' && (a === b || isConstant(b, 0))) return maker.constant('bool', 0);
  if (op === 'convert' && a.type === 'i64' && type === 'i32') return cut(maker, a, MOST_CUT_LEVELS);
  if (op === 'convert' && type === 'f32' && a.op === 'convert' && a.inputs[0].type === 'f32' && a.type === 'f64')
    return a.inputs[0];
  if (op === 'div' && b.op === 'constant') {
    // The inverse of a power of two is exact.
    const exponent = Math.log2(Math.abs(b.number as number));
    if (Math.abs(exponent) < 100 && 2 ** Math.round(exponent) === Math.abs(b.number as number))
      return maker.make('mul', type, [a, maker.constant(type, 1 / (b.number as number))]);
  }
  if (a.type === 'bool') return ofBooleans(maker, op, inputs);
  return isInteger(type) && a.type === type ? ofIntegers(maker, op, type, inputs) : undefined;
}
