// The host array of every element type that is no scalar.
import { checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { RecordArray as Declared, DType, Input, Value } from './dtypes.js';
import type { Layout } from './layout.js';
import { ReadonlyBytes, refuseWrite } from './readonly-arrays.js';

/** Room for one element, with zero padding. */
class Draft {
  readonly bytes: Uint8Array;
  readonly view: DataView;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size).fill(0);
    this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, size);
  }
}

export class RecordArray<T extends DType = DType> implements Declared<T> {
  readonly length: number;
  readonly bytes: Uint8Array;
  readonly #layout: Layout;
  readonly #view: DataView;
  readonly #isReadonly: boolean;
  #draft: Draft | undefined;

  /** @internal */
  constructor(layout: Layout, buffer: ArrayBufferLike, byteOffset: number, length: number, isReadonly = false) {
    this.length = length;
    this.bytes = new (isReadonly ? ReadonlyBytes : Uint8Array)(buffer, byteOffset, length * layout.size) as Uint8Array;
    this.#layout = layout;
    this.#isReadonly = isReadonly;
    this.#view = new DataView(buffer, byteOffset, length * layout.size);
  }

  get dtype(): T {
    return this.#layout.dtype as T;
  }

  get(index: number): Value<T> {
    return this.#layout.read(this.#view, this.#offsetOf(index)) as Value<T>;
  }

  set(index: number, value: Input<T>): void {
    if (this.#isReadonly) refuseWrite('set()');
    // A value that is refused half way must leave the element as it was. Its getters may call this again.
    const draft = this.#draft ?? new Draft(this.#layout.size);
    this.#draft = undefined;
    this.#layout.write(draft.view, 0, value);
    this.bytes.set(draft.bytes, this.#offsetOf(index));
    this.#draft = draft;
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
