// Arrow's names for element types, and ours.
import * as arrow from 'apache-arrow';
import { fail } from '../../errors/error.js';
import type { DType } from '../../types/dtypes.js';
import { elementLayout } from '../../types/elements.js';

type ArrowTypes = { [T in keyof typeof CLASSES]: InstanceType<(typeof CLASSES)[T]> };

/** The element types that Arrow has too. */
export type ArrowScalar = keyof ArrowTypes;

/** Arrow's type for elements of `T`. */
export type ArrowType<T extends ArrowScalar> = ArrowTypes[T];

type Matching<Id> = { [T in ArrowScalar]: ArrowTypes[T]['TType'] extends Id ? T : never }[ArrowScalar];

/** The elements that a column of type `A` gives: any of them, if `A` does not tell. */
export type ArrowElement<A extends arrow.DataType> = 0 extends 1 & A
  ? ArrowScalar
  : A extends arrow.FixedSizeList<infer Item> | arrow.List<infer Item>
    ? ArrowElement<Item>
    : A extends { typeId: arrow.Type.Dictionary; indices: infer Code extends arrow.DataType }
      ? ArrowElement<Code>
      : A extends arrow.Bool
        ? 'uint8'
        : A['TType'] extends TemporalOf32Bits
          ? 'int32'
          : A['TType'] extends TemporalOf64Bits
            ? 'int64'
            : [Matching<A['TType']>] extends [never]
              ? ArrowScalar
              : Matching<A['TType']>;

type TemporalOf32Bits = (typeof arrow.Type)['DateDay' | 'TimeSecond' | 'TimeMillisecond'];
type TemporalOf64Bits = (typeof arrow.Type)[
  | 'DateMillisecond'
  | `Time${'Microsecond' | 'Nanosecond'}`
  | `${'Timestamp' | 'Duration'}${'' | 'Second' | 'Millisecond' | 'Microsecond' | 'Nanosecond'}`];

const CLASSES = {
  int8: arrow.Int8,
  uint8: arrow.Uint8,
  int16: arrow.Int16,
  uint16: arrow.Uint16,
  int32: arrow.Int32,
  uint32: arrow.Uint32,
  int64: arrow.Int64,
  uint64: arrow.Uint64,
  float16: arrow.Float16,
  float32: arrow.Float32,
  float64: arrow.Float64,
};

/** Arrow's `Precision` is an index into this list. */
export const FLOATS = ['float16', 'float32', 'float64'] as const;

/** Older versions of Arrow have no name for this type id. */
const LARGE_LIST = 21;

export function isList(type: arrow.DataType): boolean {
  return arrow.DataType.isFixedSizeList(type) || arrow.DataType.isList(type) || type.typeId === LARGE_LIST;
}

/** The type inside any lists. */
export function itemOf(type: arrow.DataType): arrow.DataType {
  return isList(type) ? itemOf(type.children[0].type) : type;
}

/** Goes by fields and not by classes: a column that was read from a file has the base classes. */
export function elementOf(column: arrow.DataType): ArrowScalar {
  const type = itemOf(column);
  if (arrow.DataType.isDictionary(type)) return elementOf(type.indices);
  if (arrow.DataType.isTimestamp(type) || arrow.DataType.isDuration(type)) return 'int64';
  if (arrow.DataType.isDate(type)) return type.unit === arrow.DateUnit.DAY ? 'int32' : 'int64';
  if (arrow.DataType.isTime(type)) return `int${type.bitWidth}`;
  if (arrow.DataType.isBool(type)) return 'uint8';
  if (arrow.DataType.isInt(type)) return `${type.isSigned ? 'int' : 'uint'}${type.bitWidth}`;
  if (arrow.DataType.isFloat(type)) return FLOATS[type.precision];
  return fail(
    'DTYPE',
    `a column of ${column} is not supported. Cast it to numbers, booleans, times, a dictionary, or lists of those.`,
  );
}

export function arrowTypeOf(dtype: DType): arrow.Int | arrow.Float {
  const { name } = elementLayout(dtype);
  if (Object.hasOwn(CLASSES, name)) return new CLASSES[name as ArrowScalar]();
  const bits = dtype === 'bfloat16' ? 'uint16' : 'uint8';
  return fail('DTYPE', `elements of ${name} are not supported. Lease their bits, with reinterpret('${bits}').`);
}
