// JavaScript's values as machine values, and the conversions between them.
//
// A value is its number, in the narrowest type that holds it, and flags for what that type cannot say. So an element
// that may be out of bounds stays an integer, with a flag for `undefined`, and so does arithmetic on it.
import type { Builder } from '../../ir/builder.js';
import { isFloat, type Type, type Value } from '../../ir/ir.js';
import { INT32, isWithin, UINT32, type ValueType } from '../infer/value-type.js';

/** `u32` is an `i32` that is read as unsigned. */
export type Held = Type | 'u32';
export type FloatType = 'f32' | 'f64';

export const machineType = (held: Held): Type => (held === 'u32' ? 'i32' : held);

export interface JsValue {
  readonly type: ValueType;
  readonly held: Held;
  /** A float holds NaN for `undefined`. An integer holds anything while `nan` is set. */
  readonly operand: Value;
  /** These two are for integers. `nan` is set for `undefined` too, and comes before `negativeZero`. */
  readonly nan: Value;
  readonly negativeZero: Value;
  readonly isBoolean: Value;
  readonly isUndefined: Value;
  /** The same value in the type from which it was converted. */
  readonly origin?: JsValue;
  /** The same rounded to a single, where that can be had without a double. */
  readonly rounded?: Value;
}

export const FLAGS = ['nan', 'negativeZero', 'isBoolean', 'isUndefined'] as const;
export type Flags = Pick<JsValue, (typeof FLAGS)[number]>;

/** Returns the type that holds the value as a number, so never `bool`. */
export function heldAsNumber(type: ValueType): Held {
  if (type.isWhole && isWithin(type, INT32.min, INT32.max)) return 'i32';
  if (type.isWhole && isWithin(type, UINT32.min, UINT32.max)) return 'u32';
  if (type.isWhole && isWithin(type, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER)) return 'i64';
  return type.isSingle ? 'f32' : 'f64';
}

export function heldIn(type: ValueType): Held {
  return type.boolean && !type.number && !type.undefined ? 'bool' : heldAsNumber(type);
}

/** Flags that the type settles become constants. */
export function newValue(
  code: Builder,
  type: ValueType,
  held: Held,
  operand: Value,
  flags: Partial<Flags> = {},
): JsValue {
  const only = (isPossible: boolean, flag: Value | undefined): Value => (isPossible && flag) || code.false;
  return {
    type,
    held,
    operand,
    nan: only(!isFloat(held) && type.nan, flags.nan),
    negativeZero: only(!isFloat(held) && type.negativeZero, flags.negativeZero),
    isBoolean: only(type.boolean, held === 'bool' ? code.true : flags.isBoolean),
    isUndefined: only(type.undefined, flags.isUndefined),
  };
}

export function constantValue(code: Builder, type: ValueType, value: unknown): JsValue {
  const held = heldAsNumber(type);
  const flags = { nan: code.true, negativeZero: code.true, isBoolean: code.true, isUndefined: code.true };
  return newValue(code, type, held, code.constant(machineType(held), Number(value)), flags);
}

export function isNotANumber(code: Builder, { type, held, operand, nan }: JsValue): Value {
  return isFloat(held) && type.nan ? code.not(code.apply('eq', operand, operand)) : nan;
}

function isNegativeZero(code: Builder, { type, held, operand, negativeZero }: JsValue): Value {
  if (!isFloat(held) || !type.negativeZero) return negativeZero;
  const bits = code.bitsOf(operand);
  return code.and(
    code.apply('eq', operand, code.constant(held, 0)),
    code.apply('lt', bits, code.constant(bits.type, 0)),
  );
}

/** The number as an integer, without its flags. It must fit, or have been an integer. */
export function asInteger(code: Builder, { held, operand, type }: JsValue, to: Held): Value {
  const target = machineType(to);
  if (held === 'bool') return code.apply('select', operand, code.constant(target, 1), code.constant(target, 0));
  if (isFloat(held) && to === 'u32') return code.convert('i32', code.convert('i64', operand));
  const isUnsigned = operand.type === 'i32' && target === 'i64' && (held === 'u32' || type.min >= 0);
  return code.make(isUnsigned ? 'uconvert' : 'convert', target, [operand]);
}

/** The value as a number. Where `f32` cannot hold it, it is rounded as by `Math.fround`. */
export function asFloat(code: Builder, value: JsValue, to: FloatType): Value {
  const { held, operand, origin } = value;
  if (held === to) return operand;
  if (origin?.held === to) return origin.operand;
  if (to === 'f32' && value.rounded) return value.rounded;
  const number = (given: number): Value => code.constant(to, given);
  if (held === 'bool') return code.apply('select', operand, number(1), number(0));
  const converted = code.make(held === 'u32' ? 'uconvert' : 'convert', to, [operand]);
  return code.apply('select', value.nan, number(NaN), code.apply('select', value.negativeZero, number(-0), converted));
}

export function isTruthy(code: Builder, { held, operand, nan }: JsValue): Value {
  if (held === 'bool') return operand;
  const zero = code.constant(operand.type, 0);
  if (isFloat(held)) return code.apply('lt', zero, code.apply('abs', operand));
  return code.not(code.or(code.apply('eq', operand, zero), nan));
}

/** The same value as one of a type that it is known to have, held as that type is. */
export function convert(code: Builder, value: JsValue, type: ValueType): JsValue {
  const held = heldIn(type);
  if (held === value.held) return { ...value, ...newValue(code, type, held, value.operand, value) };
  if (held === 'bool') return newValue(code, type, held, isTruthy(code, value));
  if (isFloat(held)) return { ...newValue(code, type, held, asFloat(code, value, held), value), origin: value };
  const flags = { ...value, nan: isNotANumber(code, value), negativeZero: isNegativeZero(code, value) };
  return { ...newValue(code, type, held, asInteger(code, value, held), flags), origin: value };
}

/** JavaScript's ToInt32, whose bits are also those of ToUint32. */
export function asInt32(code: Builder, value: JsValue): Value {
  const { type, held, operand } = value;
  if (!isFloat(held)) return code.apply('select', value.nan, code.constant('i32', 0), asInteger(code, value, 'i32'));
  if (!isWithin(type, 1 - 2 ** 30, 2 ** 30)) return code.make('wrap', 'i32', [operand]);
  return code.apply('select', isNotANumber(code, value), code.constant('i32', 0), code.convert('i32', operand));
}
