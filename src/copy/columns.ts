// The descriptors of a batch: one number for each range, in a vector or in a user's array.
import { types } from 'node:util';
import { allocate } from '../coherence/allocate.js';
import { Claim, READ } from '../coherence/claim.js';
import type { Storage } from '../coherence/storage.js';
import { HOST } from '../device/devices.js';
import type { Steps, Wait } from '../device/steps.js';
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { DType, PointerType } from '../types/dtypes.js';
import { DevicePtr } from '../types/pointers.js';
import { copyToArray, fillFromArray } from '../vector/arrays.js';
import type { ReadonlyUVec } from '../vector/readonly.js';
import { asRegion } from '../vector/region.js';

/** Begins or lengths, in elements. */
export type Descriptors = ReadonlyUVec<'uint32'> | ReadonlyUVec<'uint64'> | ArrayLike<number | bigint>;

export type Addresses<T extends DType = DType> =
  ReadonlyUVec<'uint64'> | ReadonlyUVec<PointerType<T>> | ArrayLike<number | bigint | DevicePtr<T>>;

type Numbers = Uint32Array | BigUint64Array;

function toUint64(value: unknown, name: string, addresses: boolean): bigint {
  if (addresses && value instanceof DevicePtr) return value.address;
  if (typeof value !== 'bigint') return BigInt(checkInteger(value, name, 0));
  return value === BigInt.asUintN(64, value) ? value : fail('RANGE', `${name} is ${value}, which is no uint64.`);
}

function toNumbers(value: unknown, name: string, addresses: boolean): Numbers {
  if (types.isBigUint64Array(value) || (types.isUint32Array(value) && !addresses)) return value;
  if (!Array.isArray(value) && !types.isTypedArray(value)) {
    fail('ARGUMENT', `${name} must be a UVec or an array, not ${show(value)}.`);
  }
  const items: ArrayLike<unknown> = value;
  const narrow = new Uint32Array(items.length);
  for (let i = 0; i < narrow.length; i++) {
    const item = items[i];
    if (typeof item !== 'number' || item >>> 0 !== item) {
      return BigUint64Array.from(items, (each, index) => toUint64(each, `${name}[${index}]`, addresses));
    }
    narrow[i] = item;
  }
  return narrow;
}

export class Column {
  readonly name: string;
  readonly #width: number;
  readonly #source: Claim | Numbers;
  #private: Storage | undefined;

  constructor(value: unknown, name: string, holds: 'elements' | 'addresses') {
    this.name = name;
    const region = asRegion(value);
    if (!region) {
      this.#source = toNumbers(value, name, holds === 'addresses');
      this.#width = this.#source.BYTES_PER_ELEMENT;
      return;
    }
    const { layout } = region;
    if (layout.name !== 'uint64' && (holds === 'addresses' ? layout.kind !== 'pointer' : layout.name !== 'uint32')) {
      const allowed = holds === 'addresses' ? 'pointers' : 'uint32';
      fail('DTYPE', `${name} holds ${layout.name}. Use a vector of ${allowed} or of uint64.`);
    }
    this.#source = region.range();
    this.#width = layout.size;
  }

  /** For a vector, as of the last time that its claim was resolved. */
  get length(): number {
    return this.#source instanceof Claim ? this.#source.bytes / this.#width : this.#source.length;
  }

  /** An array becomes a private vector, which `dispose` ends. */
  *claim(wait: Wait): Steps<Claim> {
    if (this.#source instanceof Claim) return this.#source;
    const { byteLength } = this.#source;
    this.#private = yield* allocate({ device: HOST, byteLength, capacity: byteLength, uncounted: true }, wait);
    yield* fillFromArray(this.#private, HOST, this.#source, wait);
    return new Claim(this.#private, 0, byteLength, READ);
  }

  /** An entry and its value, for a message. */
  *describe(index: number, wait: Wait): Steps<string> {
    const source = this.#source;
    if (!(source instanceof Claim)) return `${this.name}[${index}] is ${source[index]}`;
    const entry = this.#width === 4 ? new Uint32Array(1) : new BigUint64Array(1);
    const begin = source.begin + index * this.#width;
    yield* copyToArray(new Claim(source.storage, begin, begin + this.#width, READ), wait, () => entry);
    return `${this.name}[${index}] is ${entry[0]}`;
  }

  dispose(): void {
    this.#private?.dispose();
  }
}
