// The tables of FlatBuffers, in which Arrow writes its metadata. Every offset and length is checked against the buffer.
import { fail } from '../../../errors/error.js';

export const malformed = (what: string): never => fail('ARGUMENT', `it is damaged: ${what}.`);

/** A field is known by its slot, which is its place in the table's definition. */
export class FlatTable {
  readonly #bytes: Buffer;
  readonly #at: number;
  readonly #slots: number;

  /** `pointer` is where the offset of the table stands. */
  constructor(bytes: Buffer, pointer = 0) {
    this.#bytes = bytes;
    this.#at = this.#follow(pointer);
    this.#slots = this.#at - this.#read(this.#at, 4);
  }

  /** A signed integer. One of 8 bytes is exact up to 2⁵³. */
  number(slot: number, size: 1 | 2 | 4 | 8, otherwise = 0): number {
    const at = this.#find(slot);
    return at ? this.#read(at, size) : otherwise;
  }

  table(slot: number): FlatTable | undefined {
    const at = this.#find(slot);
    return at ? new FlatTable(this.#bytes, at) : undefined;
  }

  tables(slot: number): FlatTable[] {
    const [first, count] = this.#list(slot, 4);
    return Array.from({ length: count }, (_, at) => new FlatTable(this.#bytes, first + 4 * at));
  }

  /** The bytes of a string, or of a list of structs that have `size` each. */
  bytes(slot: number, size = 1): Buffer {
    const [first, count] = this.#list(slot, size);
    return this.#bytes.subarray(first, first + count * size);
  }

  #read(at: number, size: number): number {
    this.#check(at, size);
    return size === 8 ? longAt(this.#bytes, at) : this.#bytes.readIntLE(at, size);
  }

  #check(at: number, size: number): void {
    if (!(at >= 0 && size >= 0 && at + size <= this.#bytes.length)) malformed('its metadata points past its own end');
  }

  #follow(pointer: number): number {
    return pointer + (this.#read(pointer, 4) >>> 0);
  }

  /** It is 0 for a field that is left out. */
  #find(slot: number): number {
    const entry = 4 + 2 * slot;
    const offset = entry < (this.#read(this.#slots, 2) & 0xffff) ? this.#read(this.#slots + entry, 2) & 0xffff : 0;
    return offset && this.#at + offset;
  }

  #list(slot: number, size: number): [first: number, count: number] {
    const pointer = this.#find(slot);
    if (!pointer) return [0, 0];
    const at = this.#follow(pointer);
    const count = this.#read(at, 4);
    this.#check(at + 4, count * size);
    return [at + 4, count];
  }
}

/** A signed integer of 8 bytes, or NaN past the end. */
export const longAt = (bytes: Buffer, at: number): number =>
  at + 8 <= bytes.length ? bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at) : Number.NaN;
