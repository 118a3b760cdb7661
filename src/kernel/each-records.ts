// A vector of records as the `each` function itself sees it: `ps[i].position[0]` reads or writes one member in place.
import { inspect } from 'node:util';
import type { ArrayType, DType, ScalarType, StructType } from '../types/descriptors.js';

export interface RecordMemory {
  /** All of the vector's bytes as elements of that type. */
  elementsOf(dtype: ScalarType): { elements: Record<number, unknown>; elementBytes: number };
  /** It is told of an index that is out of bounds, and may throw. */
  outOfBounds(key: string, path: string, length: number): void;
}

type Parts = Record<string | number, unknown>;

/** `offset` is in bytes, and NaN out of bounds. */
function read(memory: RecordMemory, dtype: DType, offset: number, path: string): unknown {
  if (typeof dtype === 'string') {
    const { elements, elementBytes } = memory.elementsOf(dtype);
    return elements[offset / elementBytes];
  }
  if (dtype.kind === 'array') return recordsIn(memory, dtype.of, dtype.length, dtype.size / dtype.length, offset, path);
  const { members, offsets } = dtype as StructType;
  const record = { [inspect.custom]: (): object => Object.fromEntries(Object.entries(record)) };
  for (const [name, member] of Object.entries(members)) {
    const get = (): unknown => read(memory, member, offset + offsets[name], `${path}.${name}`);
    const set = (value: unknown): void => write(memory, member, offset + offsets[name], value);
    Object.defineProperty(record, name, { get, set, enumerable: true });
  }
  return record;
}

function write(memory: RecordMemory, dtype: DType, offset: number, value: unknown): void {
  if (typeof dtype === 'string') {
    const { elements, elementBytes } = memory.elementsOf(dtype);
    elements[offset / elementBytes] = value;
  } else if (dtype.kind === 'array') {
    const { of, length, size } = dtype as ArrayType;
    for (let at = 0; at < length; at++) write(memory, of, offset + (at * size) / length, (value as Parts)[at]);
  } else {
    const { members, offsets } = dtype as StructType;
    for (const name of Object.keys(members))
      write(memory, members[name], offset + offsets[name], (value as Parts)[name]);
  }
}

/** So many elements of a type and a size, from an offset on. */
export function recordsIn(
  memory: RecordMemory,
  dtype: DType,
  length: number,
  size: number,
  offset: number,
  path: string,
): object {
  const offsetOf = (key: string): number => {
    if (/^\d+$/.test(key) && Number(key) < length) return offset + Number(key) * size;
    memory.outOfBounds(key, path, length);
    return NaN;
  };
  const shown = {
    length,
    [Symbol.iterator]: Array.prototype[Symbol.iterator],
    [inspect.custom]: (): unknown[] => [...records],
  };
  const records: Iterable<unknown> = new Proxy(shown, {
    get: (_, key) =>
      typeof key === 'symbol' || key in shown
        ? Reflect.get(shown, key)
        : read(memory, dtype, offsetOf(key), `${path}[${key}]`),
    set(_, key: string, value) {
      write(memory, dtype, offsetOf(key), value);
      return true;
    },
  });
  return records;
}

/** The types of the numbers in a record. */
export function scalarsIn(dtype: DType): Set<ScalarType> {
  const all = new Set([dtype]);
  for (const each of all) {
    if (typeof each === 'string') continue;
    for (const part of each.kind === 'array' ? [each.of] : each.kind === 'struct' ? Object.values(each.members) : [])
      all.add(part);
  }
  return new Set([...all].filter((each) => typeof each === 'string'));
}
