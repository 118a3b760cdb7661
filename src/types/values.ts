// The types that are no elements by themselves, but pass to kernels by value.
import { isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { DType, PointerType, SpanType } from './dtypes.js';
import { checkSameType, elementLayout } from './elements.js';
import type { ElementLayout, Layout } from './layout.js';
import { DevicePtr, DeviceSpan } from './pointers.js';

/** A `DevicePtr` of `dtype`: 8 bytes. */
export function pointer<T extends DType>(dtype: T): PointerType<T> {
  return Object.freeze({ kind: 'pointer', to: elementLayout(dtype).dtype as T });
}

/** A `DeviceSpan` of `dtype`: 16 bytes. */
export function span<T extends DType>(dtype: T): SpanType<T> {
  return Object.freeze({ kind: 'span', of: elementLayout(dtype).dtype as T });
}

function pointerLayout(target: ElementLayout): Layout {
  return {
    name: `pointer(${target.name})`,
    size: 8,
    alignment: 8,
    kind: 'pointer',
    target,
    read: (view, offset) => DevicePtr.from(view.getBigUint64(offset, true), target.dtype),
    write(view, offset, value) {
      if (!(value instanceof DevicePtr)) fail('ARGUMENT', `${this.name} takes a DevicePtr, not ${show(value)}.`);
      checkSameType(elementLayout(value.dtype), target, 'the pointer');
      view.setBigUint64(offset, value.address, true);
    },
  };
}

export function spanLayout(target: ElementLayout): Layout {
  const start = pointerLayout(target);
  return {
    name: `span(${target.name})`,
    size: 16,
    alignment: 8,
    kind: 'span',
    target,
    read: (view, offset) =>
      DeviceSpan.from(start.read(view, offset) as DevicePtr, Number(view.getBigUint64(offset + 8, true))),
    write(view, offset, value) {
      if (!(value instanceof DeviceSpan)) fail('ARGUMENT', `${this.name} takes a DeviceSpan, not ${show(value)}.`);
      start.write(view, offset, value.ptr);
      view.setBigUint64(offset + 8, BigInt(value.length), true);
    },
  };
}

export function valueLayout(type: unknown): Layout {
  if (isObject(type) && type.kind === 'pointer') return pointerLayout(elementLayout(type.to));
  if (isObject(type) && type.kind === 'span') return spanLayout(elementLayout(type.of));
  return elementLayout(type);
}

/** Places members one after another, as C does. */
export function placeMembers(members: readonly Pick<Layout, 'size' | 'alignment'>[]): {
  offsets: number[];
  end: number;
} {
  let end = 0;
  const offsets = members.map(({ size, alignment }) => {
    const offset = Math.ceil(end / alignment) * alignment;
    end = offset + size;
    return offset;
  });
  return { offsets, end };
}
