// Structs, arrays, pointers and spans, laid out as C lays them out. Their types are plain data, which crosses threads.
import { checkIdentifier, checkInteger, isObject, show } from '../errors/checks.js';
import { fail, inContext } from '../errors/error.js';
import type { DType, StructType } from './dtypes.js';
import { type Layout, placeMembers } from './layout.js';
import { DevicePtr, DeviceSpan } from './pointers.js';
import { RecordArray } from './record-array.js';

const MAX_ELEMENT_BYTES = 2 ** 20;
const LONGEST_NAME = 2 ** 26;

/** The layout of an inner type. */
type Resolve = (dtype: unknown) => Layout;
type Parts = Omit<Layout, 'array' | 'dtype'>;

function complete(parts: Parts, description: object): Layout {
  const dtype = Object.freeze({ ...description, size: parts.size, alignment: parts.alignment }) as DType;
  const layout: Layout = {
    ...parts,
    dtype,
    array: (...range) => new RecordArray<StructType>(layout, ...range),
  };
  return layout;
}

function checkSize(size: number): number {
  if (size > MAX_ELEMENT_BYTES) fail('LIMIT', `an element of ${size} bytes is past the limit of 1 MiB.`);
  return size;
}

function maskOf(size: number, members: readonly Layout[], offsets: readonly number[]): Uint8Array | undefined {
  const mask = new Uint8Array(size);
  members.forEach((member, index) => {
    if (member.mask) mask.set(member.mask, offsets[index]);
    else mask.fill(255, offsets[index], offsets[index] + member.size);
  });
  return mask.includes(0) ? mask : undefined;
}

function structLayout(given: unknown, resolve: Resolve): Layout {
  if (!isObject(given) || Object.keys(given).length === 0) {
    fail('ARGUMENT', `a struct takes an object with at least one member, not ${show(given)}.`);
  }
  const names = Object.keys(given).map((name) => checkIdentifier(name, "a member's name"));
  const members = names.map((name) => resolve(given[name]));
  const byName = <V>(value: (index: number) => V): Record<string, V> => {
    const object: Record<string, V> = {};
    for (let index = 0; index < names.length; index++) object[names[index]] = value(index);
    return object;
  };
  const { offsets, end } = placeMembers(members);
  const alignment = members.reduce((widest, member) => Math.max(widest, member.alignment), 1);
  const size = checkSize(Math.ceil(end / alignment) * alignment);
  // Pointers to one large type take little room, and each spells that type out.
  if (members.reduce((sum, member) => sum + member.name.length, 0) > LONGEST_NAME) {
    fail('LIMIT', 'the description of this type, with all that its members point to, is past the limit of 64 MiB.');
  }
  const name = `struct({ ${names.map((member, index) => `${member}: ${members[index].name}`).join(', ')} })`;
  // A copy has all its members at once, which is quicker than adding each.
  const blank = byName<unknown>(() => undefined);
  const parts: Parts = {
    name,
    size,
    alignment,
    depth: 1 + members.reduce((deepest, { depth }) => Math.max(deepest, depth), 0),
    kind: 'record',
    mask: maskOf(size, members, offsets),
    read(view, offset) {
      const value = { ...blank };
      for (let index = 0; index < names.length; index++)
        value[names[index]] = members[index].read(view, offset + offsets[index]);
      return value;
    },
    write(view, offset, value) {
      if (!isObject(value)) fail('DTYPE', `${name} takes an object, not ${show(value)}.`);
      let index = 0;
      try {
        for (; index < names.length; index++) members[index].write(view, offset + offsets[index], value[names[index]]);
      } catch (error) {
        throw inContext(error, `member ${names[index]}`);
      }
    },
  };
  return complete(parts, {
    kind: 'struct',
    members: Object.freeze(byName((index) => members[index].dtype)),
    offsets: Object.freeze(byName((index) => offsets[index])),
  });
}

function arrayLayout(element: Layout, count: unknown): Layout {
  const length = checkInteger(count, "an array's length", 1);
  const size = checkSize(length * element.size);
  const name = `array(${element.name}, ${length})`;
  const parts: Parts = {
    name,
    size,
    alignment: element.alignment,
    depth: element.depth + 1,
    kind: 'record',
    mask: element.mask && Buffer.alloc(size, element.mask),
    read(view, offset) {
      const values = new Array<unknown>(length);
      for (let index = 0; index < length; index++) values[index] = element.read(view, offset + index * element.size);
      return values;
    },
    write(view, offset, value) {
      const values = value as ArrayLike<unknown>;
      if (!Array.isArray(value) && !ArrayBuffer.isView(value))
        fail('DTYPE', `${name} takes an array, not ${show(value)}.`);
      if (values.length !== length) fail('LENGTH', `${name} takes ${length} values, not ${values.length}.`);
      for (let index = 0; index < length; index++) element.write(view, offset + index * element.size, values[index]);
    },
  };
  return complete(parts, { kind: 'array', of: element.dtype, length });
}

function pointerLayout(target: Layout, resolve: Resolve): Layout {
  const name = `pointer(${target.name})`;
  const parts: Parts = {
    name,
    size: 8,
    alignment: 8,
    depth: target.depth + 1,
    kind: 'pointer',
    target,
    read: (view, offset) => DevicePtr.from(view.getBigUint64(offset, true), target.dtype),
    write(view, offset, value) {
      if (!(value instanceof DevicePtr)) fail('ARGUMENT', `${name} takes a DevicePtr, not ${show(value)}.`);
      const found = value.dtype === target.dtype ? target.name : resolve(value.dtype).name;
      if (found !== target.name) fail('DTYPE', `the pointer is to ${found}, where one to ${target.name} is needed.`);
      view.setBigUint64(offset, value.address, true);
    },
  };
  return complete(parts, { kind: 'pointer', to: target.dtype });
}

function spanLayout(target: Layout, resolve: Resolve): Layout {
  const name = `span(${target.name})`;
  const start = pointerLayout(target, resolve);
  const parts: Parts = {
    name,
    size: 16,
    alignment: 8,
    depth: target.depth + 1,
    kind: 'span',
    target,
    read: (view, offset) =>
      DeviceSpan.from(start.read(view, offset) as DevicePtr, Number(view.getBigUint64(offset + 8, true))),
    write(view, offset, value) {
      if (!(value instanceof DeviceSpan)) fail('ARGUMENT', `${name} takes a DeviceSpan, not ${show(value)}.`);
      start.write(view, offset, value.ptr);
      view.setBigUint64(offset + 8, BigInt(value.length), true);
    },
  };
  return complete(parts, { kind: 'span', of: target.dtype });
}

/** Returns undefined if it is no such type. Sizes and offsets are worked out anew, never taken on trust. */
export function compositeLayout(dtype: Record<string, unknown>, resolve: Resolve): Layout | undefined {
  if (dtype.kind === 'struct') return structLayout(dtype.members, resolve);
  if (dtype.kind === 'array') return arrayLayout(resolve(dtype.of), dtype.length);
  if (dtype.kind === 'pointer') return pointerLayout(resolve(dtype.to), resolve);
  return dtype.kind === 'span' ? spanLayout(resolve(dtype.of), resolve) : undefined;
}
