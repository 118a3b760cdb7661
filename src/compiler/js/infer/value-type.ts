// What is known of a value. Each field errs on the safe side: a value may be less than its type allows, never more.
import { bytesOf, type ElementType } from '../../ir/ir.js';
import type { Primitive } from '../graph.js';

export interface ValueType {
  /** Bounds of the value as a number, NaN aside. With `min` above `max` it is always NaN, or it is never computed. */
  readonly min: number;
  readonly max: number;
  /** As a number it has no fraction. It may still be infinite or NaN. */
  readonly isWhole: boolean;
  /** As a number it is exact in `float32`. */
  readonly isSingle: boolean;
  /** As a number it may be NaN, which is also what `undefined` gives. */
  readonly nan: boolean;
  readonly negativeZero: boolean;
  /** What `typeof` may say. */
  readonly number: boolean;
  readonly boolean: boolean;
  readonly undefined: boolean;
}

/** The type of code that cannot be reached. */
export const NEVER: ValueType = {
  min: Infinity,
  max: -Infinity,
  isWhole: true,
  isSingle: true,
  nan: false,
  negativeZero: false,
  number: false,
  boolean: false,
  undefined: false,
};

export const isNever = (type: ValueType): boolean => !type.number && !type.boolean && !type.undefined;
export const isEmpty = ({ min, max }: ValueType): boolean => min > max;
export const isFalsy = ({ min, max }: ValueType): boolean => min === 0 && max === 0;
export const mayBeZero = ({ min, max }: ValueType): boolean => min <= 0 && max >= 0;
export const mayBeInfinite = ({ min, max }: ValueType): boolean => min === -Infinity || max === Infinity;
export const mayHaveSign = ({ min, negativeZero }: ValueType): boolean => min < 0 || negativeZero;
export const isWithin = (type: ValueType, min: number, max: number): boolean => type.min >= min && type.max <= max;

type Facts = Partial<Pick<ValueType, 'isWhole' | 'isSingle' | 'nan' | 'negativeZero'>>;

/** A number. A bound that is NaN says nothing. */
export function numberType(low: number, high: number, facts: Facts): ValueType {
  const { isWhole = false, isSingle = false, nan = false, negativeZero = false } = facts;
  const [min, max] = [Number.isNaN(low) ? -Infinity : low + 0, Number.isNaN(high) ? Infinity : high + 0];
  if (min > max) return { ...NEVER, nan, number: true };
  return {
    ...NEVER,
    min,
    max,
    isWhole,
    isSingle: isSingle || (isWhole && min >= -(2 ** 24) && max <= 2 ** 24),
    nan,
    negativeZero: negativeZero && min <= 0 && max >= 0,
    number: true,
  };
}

export const integers = (min: number, max: number): ValueType => numberType(min, max, { isWhole: true });

export const INT32: ValueType = integers(-(2 ** 31), 2 ** 31 - 1);
export const UINT32: ValueType = integers(0, 2 ** 32 - 1);
export const DOUBLE: ValueType = numberType(-Infinity, Infinity, { nan: true, negativeZero: true });
export const SINGLE: ValueType = { ...DOUBLE, isSingle: true };
export const BOOLEAN: ValueType = { ...NEVER, min: 0, max: 1, boolean: true };
export const UNDEFINED: ValueType = { ...NEVER, nan: true, undefined: true };
export const ANYTHING: ValueType = { ...DOUBLE, boolean: true, undefined: true };

export function typeOfConstant(value: Primitive): ValueType {
  if (value === undefined) return UNDEFINED;
  if (typeof value === 'boolean') return { ...BOOLEAN, min: Number(value), max: Number(value) };
  if (typeof value === 'bigint') return NEVER;
  if (Number.isNaN(value)) return { ...NEVER, nan: true, number: true };
  const facts = { isWhole: Math.trunc(value) === value, isSingle: Math.fround(value) === value };
  return numberType(value, value, { ...facts, negativeZero: Object.is(value, -0) });
}

export function typeOfElement(element: ElementType): ValueType {
  if (element.includes('float')) return element === 'float64' ? DOUBLE : SINGLE;
  const count = 2 ** (8 * bytesOf(element));
  return element.startsWith('int') ? integers(-count / 2, count / 2 - 1) : integers(0, count - 1);
}

export function union(a: ValueType, b: ValueType): ValueType {
  return {
    min: Math.min(a.min, b.min),
    max: Math.max(a.max, b.max),
    isWhole: a.isWhole && b.isWhole,
    isSingle: a.isSingle && b.isSingle,
    nan: a.nan || b.nan,
    negativeZero: a.negativeZero || b.negativeZero,
    number: a.number || b.number,
    boolean: a.boolean || b.boolean,
    undefined: a.undefined || b.undefined,
  };
}

export function isSameType(a: ValueType, b: ValueType): boolean {
  for (const key in a) if (a[key as keyof ValueType] !== b[key as keyof ValueType]) return false;
  return true;
}
