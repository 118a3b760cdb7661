// A range of a vector that an operation needs, and how it needs it.

import { fail } from '../errors/error.js';
import { OPERAND_NUMBERS, OVERWRITE, PATCH, READ, WRITE } from '../native/generated/layout.js';
import { OVERWRITES, WRITES } from './control-block.js';
import type { Storage } from './storage.js';

// PATCH is for an operand only: as WRITE, but what is poisoned or lost begins as zeros instead of being an error.
export { OVERWRITE, PATCH, READ, WRITE };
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
  readonly mode: Mode | typeof PATCH;
}

export function overlap(a: Operand, b: Operand): boolean {
  return Math.max(a.begin, b.begin) < Math.min(a.end, b.end) && a.storage.id === b.storage.id;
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
  /** How far it follows the vector's length. */
  #cap: number | undefined;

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

  /** Whether `resolve` would leave its end as it is. */
  get isCurrent(): boolean {
    return this.#wantedEnd !== TO_LENGTH || this.end === this.#followed(this.storage.byteLength);
  }

  /** Leaves out the elements that are appended from now on. */
  capAtLength(): this {
    if (this.followsLength) this.#cap = this.storage.byteLength;
    return this;
  }

  /** Fits the range to the vector as it is now, or to a length that it is about to get. Throws DISPOSED or RANGE. */
  resolve(byteLength = this.storage.byteLength): this {
    this.storage.checkAlive();
    this.end = this.#wantedEnd === TO_LENGTH ? this.#followed(byteLength) : this.#wantedEnd;
    if (this.#wantedBegin === TO_LENGTH) this.begin = byteLength;
    if (this.end > byteLength && this.end !== Infinity) {
      fail('RANGE', `the range ends at byte ${this.end}, but the vector has been shortened to ${byteLength} bytes.`);
    }
    return this;
  }

  /** The same claim, for another request. */
  copy(): Claim {
    const copy = new Claim(this.storage, this.#wantedBegin, this.#wantedEnd, this.mode);
    copy.#cap = this.#cap;
    return copy;
  }

  /** The same for claims that always meet the same conflicts. */
  toString(): string {
    return `${this.storage.id} ${this.#wantedBegin} ${this.#wantedEnd} ${this.#cap} ${this.mode}`;
  }

  #followed(byteLength: number): number {
    return this.#cap === undefined ? byteLength : Math.min(byteLength, this.#cap);
  }
}

/** Resolves claims without a lease. Those on one vector get one length, even if another thread is changing that. */
export function resolveTogether(claims: readonly Claim[]): void {
  const lengths = new Map(claims.map(({ storage }) => [storage.key, storage.byteLength]));
  for (const claim of claims) claim.resolve(lengths.get(claim.storage.key));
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
