// Storing many numbers at once. They are gathered as doubles, so that each loop here sees one class of array.
import type { Layout } from './layout.js';
import { BFLOAT16, FLOAT16, type SmallFloat } from './small-floats.js';

export const NUMBERS_AT_ONCE = 1024;

/** A getter in a user's array may come back here, and then finds this taken. */
let spare: Float64Array | undefined = new Float64Array(NUMBERS_AT_ONCE);

function gather(values: readonly unknown[], begin: number, numbers: Float64Array): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const value = values[begin + at];
    if (typeof value !== 'number') return false;
    numbers[at] = value;
  }
  return true;
}

function areWholeWithin(numbers: Float64Array, min: number, max: number): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const value = numbers[at];
    if (!(value >= min && value <= max && Math.floor(value) === value)) return false;
  }
  return true;
}

function areWithin(numbers: Float64Array, largest: number): boolean {
  for (let at = 0; at < numbers.length; at++) if (Math.abs(numbers[at]) > largest) return false;
  return true;
}

function storeHalves(numbers: Float64Array, format: SmallFloat, target: Uint16Array, begin: number): void {
  for (let at = 0; at < numbers.length; at++) target[begin + at] = format.toBits(numbers[at]);
}

function storeWide(numbers: Float64Array, words: Int32Array): void {
  for (let at = 0; at < numbers.length; at++) {
    const high = Math.floor(numbers[at] / 2 ** 32);
    words[2 * at] = numbers[at] - high * 2 ** 32;
    words[2 * at + 1] = high;
  }
}

const LARGEST_FLOAT32 = 2 ** 128 - 2 ** 104;

function store(numbers: Float64Array, { kind, size, name }: Layout, target: NodeJS.TypedArray, begin: number): boolean {
  if (kind === 'half') {
    const format = name === 'float16' ? FLOAT16 : BFLOAT16;
    if (!areWithin(numbers, format.largest)) return false;
    storeHalves(numbers, format, target as Uint16Array, begin);
    return true;
  }
  if (kind === 'float') {
    if (size === 4 && !areWithin(numbers, LARGEST_FLOAT32)) return false;
  } else {
    const bound = Math.min(2 ** (8 * size - (kind === 'signed' ? 1 : 0)), Number.MAX_SAFE_INTEGER);
    if (!areWholeWithin(numbers, kind === 'signed' ? -bound : 0, bound - 1)) return false;
    if (size === 8) {
      storeWide(numbers, new Int32Array(target.buffer, target.byteOffset + 8 * begin, 2 * numbers.length));
      return true;
    }
  }
  (target as Float64Array).set(numbers, begin);
  return true;
}

/**
 * Stores at most `NUMBERS_AT_ONCE` values at the same places of an array of a scalar type. Returns false unless they are
 * all numbers well within the type, and leaves the others to the type's own checks.
 */
export function storeNumbers(
  values: readonly unknown[],
  begin: number,
  end: number,
  layout: Layout,
  target: NodeJS.TypedArray,
): boolean {
  const room = spare ?? new Float64Array(NUMBERS_AT_ONCE);
  const numbers = room.subarray(0, end - begin);
  spare = undefined;
  const isStored = gather(values, begin, numbers) && store(numbers, layout, target, begin);
  spare = room;
  return isStored;
}
