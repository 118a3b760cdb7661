// Elements as machine values, and the conversions between their types. A 16-bit float is held as its bits, and a
// narrower integer as an `i32`.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import { bytesOf, isFloat, type Type, typeOfStored, type Value } from '../ir/ir.js';
import { fromHalf } from '../js/translate/bits.js';
import { storedAs } from '../js/translate/memory.js';

export const isFloatType = (dtype: ScalarType): boolean => dtype.includes('float');
export const isHalf = (dtype: ScalarType): boolean => dtype.endsWith('float16');
const isUnsigned = (dtype: ScalarType): boolean => dtype[0] === 'u';

export const machineTypeOf = (dtype: ScalarType): Type => typeOfStored(storedAs(dtype));

/** The type that arithmetic on floats of this type has. */
export const computedAs = (dtype: ScalarType): ScalarType => (isHalf(dtype) ? 'float32' : dtype);

function limitsOf(dtype: ScalarType): [min: bigint, max: bigint] {
  const count = 1n << BigInt(8 * bytesOf(dtype));
  return isUnsigned(dtype) ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}

export const isNan = (code: Builder, value: Value): Value => code.not(code.apply('eq', value, value));

/** Devices make NaNs with different bits. This gives the plain quiet one. */
export const withPlainNan = (code: Builder, value: Value): Value =>
  code.apply('select', code.apply('eq', value, value), value, code.constant(value.type, NaN));

/** Tells whether `a` is below `b`, for the machine values of integers and of floats of 32 bits or more. */
export const isBelow = (code: Builder, dtype: ScalarType, a: Value, b: Value): Value =>
  code.apply(isUnsigned(dtype) && bytesOf(dtype) >= 4 ? 'ult' : 'lt', a, b);

function betweenIntegers(code: Builder, given: Value, from: ScalarType, to: ScalarType): Value {
  const [[least, most], [min, max], type] = [limitsOf(from), limitsOf(to), machineTypeOf(to)];
  let value = given;
  if (least < min) value = code.applyTo('max', value, min);
  if (most > max) value = code.applyTo(isUnsigned(from) ? 'umin' : 'min', value, max);
  return code.make(isUnsigned(from) && type === 'i64' ? 'uconvert' : 'convert', type, [value]);
}

function toInteger(code: Builder, value: Value, to: ScalarType): Value {
  const [[min, max], type] = [limitsOf(to), machineTypeOf(to)];
  const float = (number: bigint): Value => code.constant(value.type, Number(number));
  const select = (when: Value, yes: Value, no: Value): Value => code.apply('select', when, yes, no);
  const known = min < 0n ? select(code.apply('eq', value, value), value, float(0n)) : value;
  const raised = select(code.apply('lt', float(min), known), known, float(min));
  const isWithin = code.apply('lt', raised, float(max));
  if (bytesOf(to) < 4) return code.convert('i32', select(isWithin, raised, float(max)));
  let whole = code.convert(type, code.convert(to === 'int32' ? 'i32' : 'i64', raised));
  if (to === 'uint64') {
    const upper = code.applyTo('xor', code.convert('i64', code.apply('sub', raised, float(1n << 63n))), 1n << 63n);
    whole = select(code.apply('lt', raised, float(1n << 63n)), whole, upper);
  }
  return select(isWithin, whole, code.constant(type, max));
}

/** Where it has more digits than a double, one low bit stands for those that are dropped. It is then rounded only once. */
function withStickyBit(code: Builder, value: Value, dtype: ScalarType): Value {
  const size = isUnsigned(dtype) ? value : code.apply('abs', value);
  const dropsBits = code.not(
    code.or(code.applyTo('ult', size, 2 ** 53), code.applyTo('eq', code.applyTo('and', value, 0x7ff), 0)),
  );
  return code.apply('select', dropsBits, code.applyTo('or', code.applyTo('and', value, ~0x7ff), 0x800), value);
}

/** Floats round to the nearest, ties to even. To an integer type, values truncate and saturate, and NaN gives 0. */
export function convertElement(code: Builder, value: Value, from: ScalarType, to: ScalarType): Value {
  if (from === to) return value;
  if (isHalf(from)) return convertElement(code, fromHalf(code, from === 'bfloat16', value), 'float32', to);
  if (!isFloatType(to))
    return isFloat(value.type) ? toInteger(code, value, to) : betweenIntegers(code, value, from, to);
  if (!isHalf(to))
    return code.make(isUnsigned(from) && bytesOf(from) >= 4 ? 'uconvert' : 'convert', machineTypeOf(to), [value]);
  const exact = value.type === 'i64' ? withStickyBit(code, value, from) : value;
  const float = isFloat(value.type)
    ? value
    : convertElement(code, exact, from, bytesOf(from) < 4 ? 'float32' : 'float64');
  return code.make('call', 'i32', [float], { name: to === 'float16' ? 'toFloat16' : 'toBfloat16' });
}
