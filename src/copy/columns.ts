// The descriptors of a batch: one number for each range, in a vector or in a user's array.
import { types } from 'node:util';
import { HOST } from '../device/devices.js';
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { Claim, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { allocate } from '../run/allocate.js';
import { copyToArray, fillFromArray } from '../run/arrays.js';
import type { DType, PointerType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { DevicePtr } from '../types/pointers.js';
import { asRegion } from '../vector/region.js';
import type { ReadonlyUVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';

/** Begins or lengths, in elements. */
export type Descriptors =
  ReadonlyUVec<'uint32'> | ReadonlyUVec<'uint64'> | readonly (number | bigint)[] | NodeJS.TypedArray;

export type Addresses<T extends DType = DType> =
  | ReadonlyUVec<'uint64'>
  | ReadonlyUVec<PointerType<T>>
  | readonly (number | bigint | DevicePtr<T>)[]
  | NodeJS.TypedArray;

type Numbers = Uint32Array | BigUint64Array;

function checkPointee(found: Layout, wanted: Layout, name: string): void {
  if (found.name === wanted.name) return;
  fail('DTYPE', `${name} points to ${found.name}, but the dtype is ${wanted.name}. Cast it, or pass addresses.`);
}

function toWideNumbers(items: ArrayLike<unknown>, name: string, pointee: Layout | undefined): BigUint64Array {
  const wide = new BigUint64Array(items.length);
  for (let i = 0; i < wide.length; i++) {
    let item = items[i];
    if (pointee && item instanceof DevicePtr) {
      if (item.dtype !== pointee.dtype) checkPointee(elementLayout(item.dtype), pointee, `${name}[${i}]`);
      item = item.address;
    }
    if (typeof item !== 'bigint') {
      if (!Number.isSafeInteger(item) || (item as number) < 0) checkInteger(item, `${name}[${i}]`, 0);
      item = BigInt(item as number);
    }
    wide[i] = item as bigint;
    if (wide[i] !== item) fail('RANGE', `${name}[${i}] is ${item}, which is no uint64.`);
  }
  return wide;
}

function toNumbers(value: unknown, name: string, pointee: Layout | undefined): Numbers {
  if (types.isBigUint64Array(value) || (types.isUint32Array(value) && !pointee)) return value;
  if (!Array.isArray(value) && !types.isTypedArray(value)) {
    fail('ARGUMENT', `${name} must be a UVec or an array, not ${show(value)}.`);
  }
  const items: ArrayLike<unknown> = value;
  const narrow = new Uint32Array(items.length);
  for (let i = 0; i < narrow.length; i++) {
    const item = items[i];
    if (typeof item !== 'number' || item >>> 0 !== item) return toWideNumbers(items, name, pointee);
    narrow[i] = item;
  }
  return narrow;
}

export class Column {
  readonly name: string;
  /** The range that holds the numbers. For an array it is undefined until `copy` has run. */
  claim: Claim | undefined;
  readonly #width: number;
  readonly #source: Claim | Numbers;
  #private: Storage | undefined;

  /** With a `pointee` it holds addresses of that type, and otherwise numbers of elements. */
  constructor(value: unknown, name: string, pointee?: Layout) {
    this.name = name;
    const region = asRegion(value);
    if (!region) {
      this.#source = toNumbers(value, name, pointee);
      this.#width = this.#source.BYTES_PER_ELEMENT;
      return;
    }
    const { layout } = region;
    if (layout.name !== 'uint64' && (pointee ? layout.kind !== 'pointer' : layout.name !== 'uint32')) {
      const allowed = pointee ? 'pointers' : 'uint32';
      fail('DTYPE', `${name} holds ${layout.name}. Use a vector of ${allowed} or of uint64.`);
    }
    if (pointee && layout.target) checkPointee(layout.target, pointee, name);
    this.#source = this.claim = region.range();
    this.#width = layout.size;
  }

  /** For a vector, as of the last time that its claim was resolved. */
  get length(): number {
    return this.#source instanceof Claim ? this.#source.bytes / this.#width : this.#source.length;
  }

  /** An array becomes a private vector, which `dispose` ends. */
  *copy(wait: Wait): Steps<Claim> {
    const numbers = this.#source as Numbers;
    const { byteLength } = numbers;
    this.#private = yield* allocate({ device: HOST, byteLength, capacity: byteLength, uncounted: true }, wait);
    yield* fillFromArray(this.#private, HOST, numbers, wait);
    this.claim = new Claim(this.#private, 0, byteLength, READ);
    return this.claim;
  }

  /** An entry and the value that the batch saw, for a message. */
  *describe(index: number, wait: Wait): Steps<string> {
    const used = this.claim as Claim;
    const begin = used.begin + index * this.#width;
    const claim = new Claim(used.storage, begin, begin + this.#width, READ);
    const entry = this.#width === 4 ? new Uint32Array(1) : new BigUint64Array(1);
    try {
      yield* copyToArray(claim, wait, () => entry);
      if (claim.epoch === used.epoch) return `${this.name}[${index}] is ${entry[0]}`;
    } catch {
      // The refusal is what matters to the caller.
    }
    return `${this.name}[${index}] is no longer known`;
  }

  dispose(): void {
    this.#private?.dispose();
  }
}
