// JavaScript's values in registers, and the conversions between them.
//
// A value is its number, in the narrowest register that holds it, and flags for what that register cannot say. So an
// element that may be out of bounds stays an integer, with a flag for `undefined`, and so does arithmetic on it.
import { INT32, isWithin, UINT32, type ValueType } from '../infer/value-type.js';
import { type Assembly, type Flag, literal, type RegisterType } from './assembly.js';

export type FloatType = 'f32' | 'f64';

export interface Value {
  readonly type: ValueType;
  readonly held: RegisterType;
  /** A register or a literal. A float holds NaN for `undefined`. An integer holds anything while `nan` is set. */
  readonly operand: string;
  /** These two are for integers. `nan` is set for `undefined` too, and comes before `negativeZero`. */
  readonly nan: Flag;
  readonly negativeZero: Flag;
  readonly isBoolean: Flag;
  readonly isUndefined: Flag;
  readonly constant?: number;
  /** The same value in the register from which it was converted. */
  readonly origin?: Value;
}

export const FLAGS = ['nan', 'negativeZero', 'isBoolean', 'isUndefined'] as const;
export type Flags = Pick<Value, (typeof FLAGS)[number]>;
const NO_FLAGS: Flags = { nan: false, negativeZero: false, isBoolean: false, isUndefined: false };

export const isFloat = (held: RegisterType): held is FloatType => held === 'f32' || held === 'f64';

/** Returns the register that holds the value as a number, so never `pred`. */
export function numericRegister(type: ValueType): RegisterType {
  if (type.isWhole && isWithin(type, INT32.min, INT32.max)) return 's32';
  if (type.isWhole && isWithin(type, UINT32.min, UINT32.max)) return 'u32';
  if (type.isWhole && isWithin(type, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER)) return 's64';
  return type.isSingle ? 'f32' : 'f64';
}

export function registerFor(type: ValueType): RegisterType {
  return type.boolean && !type.number && !type.undefined ? 'pred' : numericRegister(type);
}

/** Flags that the type settles become constants. */
export function newValue(type: ValueType, held: RegisterType, operand: Flag, flags: Partial<Flags> = {}): Value {
  const { nan, negativeZero, isBoolean, isUndefined } = { ...NO_FLAGS, ...flags };
  return {
    type,
    held,
    operand: operand as string,
    nan: !isFloat(held) && type.nan && nan,
    negativeZero: !isFloat(held) && type.negativeZero && negativeZero,
    isBoolean: type.boolean && (held === 'pred' || isBoolean),
    isUndefined: type.undefined && isUndefined,
  };
}

export function constantValue(type: ValueType, value: unknown): Value {
  const [held, constant] = [numericRegister(type), Number(value)];
  const flags = { nan: true, negativeZero: true, isBoolean: true, isUndefined: true };
  return { ...newValue(type, held, literal(held, constant), flags), constant };
}

export function isNotANumber(code: Assembly, { type, held, operand, nan }: Value): Flag {
  return isFloat(held) ? type.nan && code.compare('nan', held, operand, operand) : nan;
}

function isNegativeZero(code: Assembly, { type, held, operand, negativeZero }: Value): Flag {
  if (!isFloat(held) || !type.negativeZero) return negativeZero;
  if (held === 'f32') return code.compare('eq', 'u32', code.compute('u32', 'mov.b32', operand), '0x80000000');
  return code.compare('eq', 'u64', code.compute('s64', 'mov.b64', operand), '0x8000000000000000');
}

/** The number in an integer register, without its flags. It must fit, or have come from an integer register. */
export function asInteger(code: Assembly, value: Value, to: RegisterType): string {
  const { held, operand, constant } = value;
  if (constant !== undefined && !isFloat(held)) return literal(to, to === 's64' ? constant : constant | 0);
  if (held === 'pred') return code.select(to, operand, '1', '0');
  if (isFloat(held)) return code.compute(to, `cvt.rzi.${to}.${held}`, operand);
  if ((held === 's64') === (to === 's64')) return operand;
  return code.compute(to, `cvt.${to}.${value.type.min >= 0 && to === 's64' ? 'u32' : held}`, operand);
}

/** The value as a number. Where `f32` cannot hold it, it is rounded as by `Math.fround`. */
export function asFloat(code: Assembly, value: Value, to: FloatType): string {
  const { held, operand, constant, origin } = value;
  if (constant !== undefined) return literal(to, constant);
  if (held === to) return operand;
  if (origin?.held === to) return origin.operand;
  if (held === 'pred') return code.select(to, operand, literal(to, 1), literal(to, 0));
  const converted = code.compute(to, `cvt${held === 'f32' ? '' : '.rn'}.${to}.${held}`, operand);
  return code.select(to, value.nan, literal(to, NaN), code.select(to, value.negativeZero, literal(to, -0), converted));
}

export function isTruthy(code: Assembly, { held, operand, nan, constant }: Value): Flag {
  if (constant !== undefined) return Boolean(constant);
  return held === 'pred' ? operand : code.and(code.compare('ne', held, operand, literal(held, 0)), code.not(nan));
}

/** The same value as one of a type that it is known to have, in that type's register. */
export function convert(code: Assembly, value: Value, type: ValueType): Value {
  const held = registerFor(type);
  if (held === value.held) return { ...value, ...newValue(type, held, value.operand, value) };
  if (held === 'pred') return newValue(type, held, isTruthy(code, value));
  if (isFloat(held)) return { ...newValue(type, held, asFloat(code, value, held), value), origin: value };
  const flags = { ...value, nan: isNotANumber(code, value), negativeZero: isNegativeZero(code, value) };
  return { ...newValue(type, held, asInteger(code, value, held), flags), origin: value };
}

/** JavaScript's ToInt32, whose bits are also those of ToUint32. */
export function asInt32(code: Assembly, value: Value): string {
  const { type, held, operand, constant } = value;
  if (constant !== undefined) return String(constant | 0);
  if (!isFloat(held)) return code.select('s32', value.nan, '0', asInteger(code, value, 's32'));
  let double = asFloat(code, value, 'f64');
  if (!isWithin(type, -(2 ** 62), 2 ** 62)) {
    // The remainder by 2^32 is exact, and is NaN for an infinity.
    const times = (a: string, factor: number): string => code.compute('f64', 'mul.rn.f64', a, literal('f64', factor));
    const high = code.compute('f64', 'cvt.rzi.f64.f64', times(double, 2 ** -32));
    double = code.compute('f64', 'sub.rn.f64', double, times(high, 2 ** 32));
  } else if (held === 'f32') {
    return code.compute('s32', 'cvt.s32.s64', code.compute('s64', 'cvt.rzi.s64.f32', operand));
  }
  // NaN becomes 2^63, whose low half is 0.
  return code.compute('s32', 'cvt.s32.s64', code.compute('s64', 'cvt.rzi.s64.f64', double));
}
