// Typed addresses in a device's memory. They are plain values: they take no lease and keep nothing alive.
import { inspect } from 'node:util';
import { checkBoolean, checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { DType } from './descriptors.js';

type LayoutLookup = (dtype: unknown) => { readonly dtype: DType; readonly name: string; readonly size: number };

let elementLayout: LayoutLookup;

/**
 * A pointer has an element type, and an element may be a pointer. elements.ts imports this file for the latter, so it
 * hands its lookup in for the former.
 * @internal
 */
export function setLayoutLookup(lookup: LayoutLookup): void {
  elementLayout = lookup;
}

const order = <V>(a: V, b: V): -1 | 0 | 1 => (a < b ? -1 : a > b ? 1 : 0);

export class DevicePtr<T extends DType = DType> {
  readonly address: bigint;
  readonly dtype: T;

  private constructor(address: bigint, dtype: T) {
    this.address = address;
    this.dtype = dtype;
    Object.freeze(this);
  }

  static from<T extends DType>(address: bigint | number, dtype: T): DevicePtr<T> {
    const wide = typeof address === 'bigint' ? address : BigInt(checkInteger(address, 'the address', 0));
    if (wide !== BigInt.asUintN(64, wide)) fail('RANGE', `the address ${wide} does not fit in 64 bits.`);
    return new DevicePtr(wide, elementLayout(dtype).dtype as T);
  }

  static null<T extends DType>(dtype: T): DevicePtr<T> {
    return DevicePtr.from(0n, dtype);
  }

  get isNull(): boolean {
    return this.address === 0n;
  }

  /** Moves by whole elements, in either direction, modulo 2⁶⁴. */
  offset(elements: number | bigint): DevicePtr<T> {
    const steps =
      typeof elements === 'bigint' ? elements : BigInt(checkInteger(elements, 'the offset', Number.MIN_SAFE_INTEGER));
    return new DevicePtr(BigInt.asUintN(64, this.address + steps * BigInt(elementLayout(this.dtype).size)), this.dtype);
  }

  cast<U extends DType>(dtype: U): DevicePtr<U> {
    return DevicePtr.from(this.address, dtype);
  }

  /** Whether the addresses are equal, whatever the types. */
  equals(other: DevicePtr): boolean {
    return this.compare(other) === 0;
  }

  compare(other: DevicePtr): -1 | 0 | 1 {
    return order(this.address, checkInstance(other, DevicePtr).address);
  }

  toString(): string {
    return `0x${this.address.toString(16)}`;
  }

  [inspect.custom](): string {
    return `DevicePtr<${elementLayout(this.dtype).name}>(${this})`;
  }
}

const SPAN_OPTIONS = optionNames('writable');

/** On the device a span is `struct { T* data; uint64_t length; }`. */
export class DeviceSpan<T extends DType = DType> {
  readonly ptr: DevicePtr<T>;
  readonly length: number;
  readonly writable: boolean;

  private constructor(ptr: DevicePtr<T>, length: number, writable: boolean) {
    this.ptr = ptr;
    this.length = length;
    this.writable = writable;
    Object.freeze(this);
  }

  static from<T extends DType>(ptr: DevicePtr<T>, length: number, options?: { writable?: boolean }): DeviceSpan<T> {
    checkInstance(ptr, DevicePtr);
    const { writable = true } = checkOptions(options, SPAN_OPTIONS);
    return new DeviceSpan(ptr, checkInteger(length, 'the length', 0), checkBoolean(writable, 'writable'));
  }

  get dtype(): T {
    return this.ptr.dtype;
  }

  get byteLength(): number {
    return this.length * elementLayout(this.dtype).size;
  }

  view(begin: number, end: number = this.length): DeviceSpan<T> {
    checkInteger(begin, 'begin', 0, this.length);
    checkInteger(end, 'end', begin, this.length);
    return new DeviceSpan(this.ptr.offset(begin), end - begin, this.writable);
  }

  readonly(): DeviceSpan<T> {
    return new DeviceSpan(this.ptr, this.length, false);
  }

  equals(other: DeviceSpan): boolean {
    return this.compare(other) === 0;
  }

  /** By address, then by length. */
  compare(other: DeviceSpan): -1 | 0 | 1 {
    return this.ptr.compare(checkInstance(other, DeviceSpan).ptr) || order(this.length, other.length);
  }

  toString(): string {
    return `${this.ptr}[${this.length}]`;
  }

  [inspect.custom](): string {
    return `DeviceSpan<${elementLayout(this.dtype).name}>(${this}${this.writable ? '' : ', read-only'})`;
  }
}

function checkInstance<V>(value: V, Class: typeof DevicePtr | typeof DeviceSpan): V {
  if (!(value instanceof Class)) fail('ARGUMENT', `a ${Class.name} is needed, not ${show(value)}.`);
  return value;
}
