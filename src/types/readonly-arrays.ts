// The arrays of read leases. A typed array cannot be frozen, but its methods that write can be made to throw.
import { fail } from '../errors/error.js';
import type { TypedArray } from './descriptors.js';

export interface ArrayClass {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TypedArray;
  readonly prototype: TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

const READONLY: unique symbol = Symbol('readonly');
const WRITING_METHODS = ['sort', 'reverse', 'fill', 'set', 'copyWithin'];

export function isReadonlyArray(array: object): boolean {
  return READONLY in array;
}

export function refuseWrite(call: string): never {
  return fail('READONLY', `${call} would change the array of a read lease. Use a copy, as from slice(), or write().`);
}

export function readonlyClass(Base: ArrayClass): ArrayClass {
  const Derived = class extends (Base as unknown as typeof Int8Array) {} as unknown as ArrayClass;
  const define = (key: string | symbol, value: unknown): void => {
    Object.defineProperty(Derived.prototype, key, { value, writable: true, configurable: true });
  };
  // With the constructor of the base class, `slice`, `map` and their like give ordinary arrays.
  Reflect.deleteProperty(Derived.prototype, 'constructor');
  define(READONLY, true);
  for (const name of WRITING_METHODS) define(name, () => refuseWrite(`${name}()`));
  define('subarray', function subarray(this: TypedArray, begin?: number, end?: number): TypedArray {
    const { length } = this;
    const from = clampIndex(begin, length);
    const to = end === undefined ? length : clampIndex(end, length);
    return new Derived(this.buffer, this.byteOffset + from * Base.BYTES_PER_ELEMENT, Math.max(to - from, 0));
  });
  return Derived;
}

/** As `subarray` reads an index: a negative one counts from the end. */
function clampIndex(given: number | undefined, length: number): number {
  const index = Math.trunc(given as number) || 0;
  return index < 0 ? Math.max(length + index, 0) : Math.min(index, length);
}

export const ReadonlyBytes: ArrayClass = readonlyClass(Uint8Array);
