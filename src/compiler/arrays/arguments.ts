// The arguments of an array kernel. A planner adds values, and puts the places that it gets into the description from
// which the kernel is generated. So the two agree by construction, and the description holds no size.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import { bytesOf, LONGEST_NARROW, type Memory, type Stored, typeOfStored, type Value } from '../ir/ir.js';
import { storedAs } from '../js/translate/memory.js';
import type { Launch, Part } from './job.js';

export interface Argument {
  readonly at: number;
}

/** A plain number is a constant of the kernel. */
export type Size = number | Argument;

/** Up to here sizes have 32 bits. The margin is for the threads and packs that reach past an end. */
const LARGEST_NARROW = LONGEST_NARROW - 2 ** 20;

export class Arguments {
  readonly slots: Launch['slots'][number][] = [];
  readonly numbers: Launch['numbers'][number][] = [];
  /** Whether sizes need 64 bits. */
  isWide = false;
  readonly #words: number[] = [];

  size(value: number): Argument {
    this.isWide ||= Math.abs(value) > LARGEST_NARROW;
    return this.#add(value, Math.floor(value / 2 ** 32));
  }

  /** A stride or an origin. Code is specialised for 0 and 1. */
  step(value: number): Size {
    return value === 0 || value === 1 ? value : this.size(value);
  }

  /** It is followed by a factor and a shift, with which a GPU divides a narrow size by it. */
  divisor(value: number): Argument {
    const shift = 32 - Math.clz32(value - 1);
    const place = this.size(value);
    this.#add(this.isWide ? 0 : Number(((2n ** BigInt(shift) - BigInt(value)) << 32n) / BigInt(value)) + 1, shift);
    return place;
  }

  float(value: number): Argument {
    return this.#add(...new Int32Array(Float64Array.of(value).buffer));
  }

  /** One of the command's numbers. */
  given(index: number): Argument {
    this.numbers.push({ index, offset: 4 * this.#words.length });
    return this.#add(0, 0);
  }

  /** An address, and then a number of elements. */
  span(part: Part, dtype: ScalarType): Argument {
    const place = this.#add(0, 0);
    if (part.begin < part.end) this.slots.push({ part, offset: place.at });
    this.size((part.end - part.begin) / bytesOf(dtype));
    return place;
  }

  get bytes(): Uint8Array {
    return new Uint8Array(Int32Array.from(this.#words).buffer);
  }

  #add(...words: number[]): Argument {
    return { at: 4 * (this.#words.push(...words) - words.length) };
  }
}

/** The same arguments as the kernel sees them. */
export class Reader {
  readonly code: Builder;
  /** The type of sizes and positions. */
  readonly width: 'i32' | 'i64';
  readonly isOnCpu: boolean;
  readonly #memories = new Map<string, Memory>();

  constructor(code: Builder, isWide: boolean, isOnCpu: boolean) {
    this.code = code;
    this.width = isWide ? 'i64' : 'i32';
    this.isOnCpu = isOnCpu;
  }

  size(size: Size): Value {
    if (typeof size === 'number') return this.code.constant(this.width, size);
    return this.#read(this.width === 'i32' ? 's32' : 's64', size.at);
  }

  value({ at }: Argument, dtype: ScalarType): Value {
    return this.#read(storedAs(dtype), at);
  }

  /** Of a value that is not negative. Unless it is a constant, the divisor must be from `Arguments.divisor`. */
  divide(value: Value, divisor: Size): [quotient: Value, remainder: Value] {
    const { code } = this;
    let quotient = value;
    if (typeof divisor !== 'number' && !this.isOnCpu && this.width === 'i32') {
      const high = code.apply('mulhi', value, this.#read('s32', divisor.at + 8));
      quotient = code.apply('ushr', code.apply('add', high, value), this.#read('s32', divisor.at + 12));
    } else if (divisor !== 1) quotient = code.apply('udiv', value, this.size(divisor));
    return [quotient, code.apply('sub', value, code.apply('mul', quotient, this.size(divisor)))];
  }

  vector({ at }: Argument, dtype: ScalarType): Memory {
    return this.#memory({ space: 'global', stored: storedAs(dtype), place: at, isStreamed: false });
  }

  #read(stored: Stored, place: number): Value {
    const memory = this.#memory({ space: 'param', stored, place, length: 1 });
    return this.code.make('argument', typeOfStored(stored), [], { memory });
  }

  #memory(memory: Memory): Memory {
    const key = `${memory.space} ${memory.stored} ${memory.place}`;
    if (!this.#memories.has(key)) this.#memories.set(key, memory);
    return this.#memories.get(key) as Memory;
  }
}
