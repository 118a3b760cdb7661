// The twelve scalar types.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { ScalarType } from './dtypes.js';
import type { Layout } from './layout.js';
import { type ArrayClass, readonlyClass } from './readonly-arrays.js';
import { BFLOAT16, FLOAT16, type SmallFloat } from './small-floats.js';

type Codec = Pick<Layout, 'kind' | 'read' | 'write'>;
type Store<V> = (view: DataView, offset: number, value: V) => void;

function refuse(dtype: string, value: unknown, holds: string): never {
  return fail('DTYPE', `${dtype} cannot hold ${show(value)}: it takes ${holds}.`);
}

function integer(dtype: string, bits: number, read: Layout['read'], store: Store<number>): Codec {
  const min = dtype.startsWith('u') ? 0 : -(2 ** (bits - 1));
  const max = min + 2 ** bits - 1;
  const write: Store<unknown> = (view, offset, value) => {
    if (typeof value !== 'number' || !Number.isInteger(value) || value < min || value > max) {
      refuse(dtype, value, `whole numbers from ${min} to ${max}`);
    }
    store(view, offset, value);
  };
  return { kind: min < 0 ? 'signed' : 'unsigned', read, write };
}

function wideInteger(dtype: string, min: bigint, read: Layout['read']): Codec {
  const max = min + 2n ** 64n - 1n;
  const write: Store<unknown> = (view, offset, value) => {
    const wide = Number.isSafeInteger(value) ? BigInt(value as number) : value;
    if (typeof wide !== 'bigint' || wide < min || wide > max) {
      refuse(dtype, value, `a bigint or a safe integer from ${min} to ${max}`);
    }
    view.setBigUint64(offset, wide, true);
  };
  return { kind: min < 0 ? 'signed' : 'unsigned', read, write };
}

function float(dtype: string, round: (value: number) => number, read: Layout['read'], store: Store<number>): Codec {
  const write: Store<unknown> = (view, offset, value) => {
    if (typeof value !== 'number') refuse(dtype, value, 'numbers');
    if (Number.isFinite(value) && !Number.isFinite(round(value))) refuse(dtype, value, 'smaller numbers, or Infinity');
    store(view, offset, value);
  };
  return { kind: 'float', read, write };
}

function half(dtype: string, format: SmallFloat): Codec {
  const codec = float(
    dtype,
    (value) => (Math.abs(value) <= format.largest ? value : format.fromBits(format.toBits(value))),
    (view, offset) => format.fromBits(view.getUint16(offset, true)),
    (view, offset, value) => view.setUint16(offset, format.toBits(value), true),
  );
  return { ...codec, kind: 'half' };
}

function scalar(dtype: ScalarType, Class: ArrayClass, codec: (dtype: string) => Codec): [string, Layout] {
  const size = Class.BYTES_PER_ELEMENT;
  let ReadonlyClass: ArrayClass | undefined;
  const array: Layout['array'] = (buffer, byteOffset, length, isReadonly) => {
    if (!isReadonly) return new Class(buffer, byteOffset, length);
    ReadonlyClass ??= readonlyClass(Class);
    return new ReadonlyClass(buffer, byteOffset, length);
  };
  return [
    dtype,
    { dtype, name: dtype, size, alignment: size, depth: 0, arrayName: Class.name, array, ...codec(dtype) },
  ];
}

const store8: Store<number> = (view, at, value) => view.setInt8(at, value);
const store16: Store<number> = (view, at, value) => view.setInt16(at, value, true);
const store32: Store<number> = (view, at, value) => view.setInt32(at, value, true);
const storeSingle: Store<number> = (view, at, value) => view.setFloat32(at, value, true);
const storeDouble: Store<number> = (view, at, value) => view.setFloat64(at, value, true);

export const SCALARS: ReadonlyMap<unknown, Layout> = new Map([
  scalar('int8', Int8Array, (name) => integer(name, 8, (view, at) => view.getInt8(at), store8)),
  scalar('uint8', Uint8Array, (name) => integer(name, 8, (view, at) => view.getUint8(at), store8)),
  scalar('int16', Int16Array, (name) => integer(name, 16, (view, at) => view.getInt16(at, true), store16)),
  scalar('uint16', Uint16Array, (name) => integer(name, 16, (view, at) => view.getUint16(at, true), store16)),
  scalar('int32', Int32Array, (name) => integer(name, 32, (view, at) => view.getInt32(at, true), store32)),
  scalar('uint32', Uint32Array, (name) => integer(name, 32, (view, at) => view.getUint32(at, true), store32)),
  scalar('int64', BigInt64Array, (name) => wideInteger(name, -(2n ** 63n), (view, at) => view.getBigInt64(at, true))),
  scalar('uint64', BigUint64Array, (name) => wideInteger(name, 0n, (view, at) => view.getBigUint64(at, true))),
  scalar('float16', Uint16Array, (name) => half(name, FLOAT16)),
  scalar('bfloat16', Uint16Array, (name) => half(name, BFLOAT16)),
  scalar('float32', Float32Array, (name) =>
    float(name, Math.fround, (view, at) => view.getFloat32(at, true), storeSingle),
  ),
  scalar('float64', Float64Array, (name) => float(name, Number, (view, at) => view.getFloat64(at, true), storeDouble)),
]);
