// One member of a vector of structs, as a strided tensor.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { ArrayType, DType, StructType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { Region } from '../vector/region.js';
import { Geometry } from './geometry.js';
import type { Strided } from './strided.js';

/** The type inside any arrays. */
type Item<T> = T extends ArrayType<infer Of> ? (DType extends Of ? DType : Item<Of>) : T;

/** The names of the members of `T`, and the paths to theirs. */
export type FieldPath<T> = DType extends T
  ? string
  : Item<T> extends StructType<infer M>
    ? { [K in keyof M & string]: K | `${K}.${FieldPath<M[K]>}` }[keyof M & string]
    : never;

export type FieldType<T, P> = DType extends T
  ? DType
  : Item<T> extends StructType<infer M>
    ? P extends `${infer First}.${infer Rest}`
      ? FieldType<M[First], Rest>
      : Extract<Item<M[P & string]>, DType>
    : never;

const isOfKind = <K extends string>(dtype: DType, kind: K): dtype is Extract<DType, { kind: K }> =>
  typeof dtype === 'object' && dtype.kind === kind;

export function fieldOf(vector: Region, path: unknown): Strided {
  if (typeof path !== 'string') fail('ARGUMENT', `field() takes the name of a member, not ${show(path)}.`);
  const { storage, begin, bytes } = vector.range();
  const [shape, byteStrides] = [[bytes / vector.layout.size], [vector.layout.size]];
  const enterArrays = (type: DType): DType => {
    if (!isOfKind(type, 'array')) return type;
    shape.push(type.length);
    byteStrides.push(elementLayout(type.of).size);
    return enterArrays(type.of);
  };
  let [dtype, offset] = [enterArrays(vector.layout.dtype), 0];
  for (const name of path.split('.')) {
    if (!isOfKind(dtype, 'struct'))
      fail('DTYPE', `only a struct has members, so ${elementLayout(dtype).name} has no ${show(name)}.`);
    if (!Object.hasOwn(dtype.members, name))
      fail('ARGUMENT', `the struct has no member ${show(name)}. It has ${Object.keys(dtype.members).join(', ')}.`);
    offset += dtype.offsets[name];
    dtype = enterArrays(dtype.members[name]);
  }
  const layout = elementLayout(dtype);
  const uneven = byteStrides.find((stride) => stride % layout.size !== 0);
  if (uneven !== undefined) {
    const advice = isOfKind(dtype, 'struct')
      ? ` Take its members, such as '${path}.${Object.keys(dtype.members)[0]}'.`
      : '';
    fail('DTYPE', `${path} has ${layout.size} bytes, so no stride takes a tensor of it ${uneven} bytes on.${advice}`);
  }
  const geometry = new Geometry(
    shape,
    byteStrides.map((stride) => stride / layout.size),
  );
  const first = bytes === 0 ? begin : begin + offset;
  return { region: new Region(storage, layout, first, first + geometry.end * layout.size, vector.writable), geometry };
}
