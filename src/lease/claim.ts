// A range of a vector that an operation needs, and how it needs it.

import { fail } from '../errors/error.js';
import { OPERAND_NUMBERS } from '../native/calls.js';
import { OVERWRITES, WRITES } from './control-block.js';
import type { Storage } from './storage.js';

export const READ = 0;
export const WRITE = 1;
export const OVERWRITE = 2;
export type Mode = typeof READ | typeof WRITE | typeof OVERWRITE;

export const MODE_NAMES = ['read', 'write', 'overwrite'] as const;
export type ModeName = (typeof MODE_NAMES)[number];

/** As an end or a begin: the vector's length, whatever it is when the lease is granted. */
export const TO_LENGTH = -1;

export const NO_RECORD = -1;

/** A range under a lease, as the addon needs to know it. */
export interface Operand {
  readonly storage: Storage;
  readonly begin: number;
  readonly end: number;
  readonly mode: Mode;
}

/** The user's object through which a claim was made. */
export interface Holder {
  /** Throws DISPOSED once the object has let go of its vector. */
  held(): Storage;
}

export class Claim implements Operand {
  readonly storage: Storage;
  readonly mode: Mode;
  readonly holder: Holder | undefined;
  /** Its records' key, without GRANTED or ANNOUNCED. */
  readonly key: number;
  /** The range in bytes, as of the last `resolve`. */
  begin: number;
  end: number;
  record = NO_RECORD;
  /** The epoch in which it was granted. */
  epoch = 0;
  readonly #wantedBegin: number;
  readonly #wantedEnd: number;

  constructor(storage: Storage, begin: number, end: number, mode: Mode, holder?: Holder) {
    this.holder = holder;
    this.storage = storage;
    this.mode = mode;
    this.key = storage.key | (mode === READ ? 0 : WRITES) | (mode === OVERWRITE ? OVERWRITES : 0);
    this.begin = begin;
    this.end = end;
    this.#wantedBegin = begin;
    this.#wantedEnd = end;
  }

  get bytes(): number {
    return this.end - this.begin;
  }

  get followsLength(): boolean {
    return this.#wantedEnd === TO_LENGTH;
  }

  /** Fits the range to the vector as it is now. Throws DISPOSED or RANGE. */
  resolve(): this {
    const { byteLength } = this.storage;
    this.storage.checkAlive();
    this.end = this.#wantedEnd === TO_LENGTH ? byteLength : this.#wantedEnd;
    if (this.#wantedBegin === TO_LENGTH) this.begin = byteLength;
    if (this.end > byteLength && this.end !== Infinity) {
      fail('RANGE', `the range ends at byte ${this.end}, but the vector has been shortened to ${byteLength} bytes.`);
    }
    return this;
  }

  /** The same claim, for another request. */
  copy(): Claim {
    return new Claim(this.storage, this.#wantedBegin, this.#wantedEnd, this.mode);
  }

  /** The same for claims that always meet the same conflicts. */
  toString(): string {
    return `${this.storage.id} ${this.#wantedBegin} ${this.#wantedEnd} ${this.mode}`;
  }
}

/** For changing its storage: it excludes every other lease, appends included. */
export function claimEverything(storage: Storage): Claim {
  return new Claim(storage, 0, Infinity, WRITE);
}

/** A claim on what lies past the vector's length. */
export function claimTail(storage: Storage): Claim {
  return new Claim(storage, TO_LENGTH, Infinity, WRITE);
}

let operands = new Float64Array(16 * OPERAND_NUMBERS);

/** The claims as the addon takes them. The array is good until the next call. */
export function toOperands(claims: readonly Operand[]): Float64Array {
  if (operands.length < claims.length * OPERAND_NUMBERS) operands = new Float64Array(claims.length * OPERAND_NUMBERS);
  writeOperands(claims, operands, 0);
  return operands;
}

/** Writes each claim as an operand, but leaves the last number of each, which only a launch uses. */
export function writeOperands(claims: readonly Operand[], numbers: Float64Array, first: number): void {
  for (let index = 0; index < claims.length; index++) {
    const { storage, begin, end, mode } = claims[index];
    const at = first + index * OPERAND_NUMBERS;
    numbers[at] = storage.id;
    numbers[at + 1] = begin;
    numbers[at + 2] = end;
    numbers[at + 3] = mode;
  }
}
