// The host array of every element type that is no scalar.
import { checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { RecordArray as Declared, DType, Input, Value } from './dtypes.js';
import { encode, type Layout } from './layout.js';
import { isReadonlyArray, ReadonlyBytes, refuseWrite } from './readonly-arrays.js';

export class RecordArray<T extends DType = DType> implements Declared<T> {
  readonly length: number;
  readonly bytes: Uint8Array;
  readonly #layout: Layout;
  readonly #view: DataView;

  /** @internal */
  constructor(layout: Layout, buffer: ArrayBufferLike, byteOffset: number, length: number, isReadonly = false) {
    this.length = length;
    this.bytes = new (isReadonly ? ReadonlyBytes : Uint8Array)(buffer, byteOffset, length * layout.size) as Uint8Array;
    this.#layout = layout;
    this.#view = new DataView(buffer, byteOffset, length * layout.size);
  }

  get dtype(): T {
    return this.#layout.dtype as T;
  }

  get(index: number): Value<T> {
    return this.#layout.read(this.#view, this.#offsetOf(index)) as Value<T>;
  }

  set(index: number, value: Input<T>): void {
    if (isReadonlyArray(this.bytes)) refuseWrite('set()');
    this.bytes.set(encode(this.#layout, value), this.#offsetOf(index));
  }

  /** @internal */
  copy(): RecordArray<T> {
    return new RecordArray(this.#layout, this.bytes.slice().buffer, 0, this.length);
  }

  *[Symbol.iterator](): Iterator<Value<T>> {
    for (let index = 0; index < this.length; index++) yield this.get(index);
  }

  #offsetOf(index: number): number {
    if (checkInteger(index, 'the index', 0) >= this.length)
      fail('RANGE', `index ${index} is outside ${this.length} elements.`);
    return index * this.#layout.size;
  }
}
