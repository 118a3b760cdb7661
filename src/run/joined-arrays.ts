// Filling a new vector from many arrays. Short ones are joined first, since each copy has a fixed cost.
import { HOST } from '../device/devices.js';
import { fail } from '../errors/error.js';
import type { Storage } from '../lease/storage.js';
import type { Steps, Wait } from '../wait/steps.js';
import { fillFromArray } from './arrays.js';

const JOINED_BYTES = 2 ** 18;
const leastBytesFor = (device: number): number => (device === HOST ? 2 ** 14 : JOINED_BYTES / 2);

/** New memory takes longer to touch than to fill, so a thread keeps this between calls. */
let spare: ArrayBuffer | undefined;

/** An array of which some elements are to be replaced on their way. `mend` does that in an array that holds those from `first` on. */
export interface MendedArray {
  readonly values: NodeJS.TypedArray;
  mend(copy: NodeJS.TypedArray, first: number): void;
}

export type ArrayPart = NodeJS.TypedArray | MendedArray;

export const valuesIn = (part: ArrayPart): NodeJS.TypedArray => ('mend' in part ? part.values : part);

/** The arrays are of one class, and follow each other. No other thread may know the vector yet. */
export function* fillFromArrays(
  storage: Storage,
  device: number,
  parts: readonly ArrayPart[],
  wait: Wait,
): Steps<void> {
  const [lengths, least] = [parts.map((part) => valuesIn(part).length), leastBytesFor(device)];
  let [buffer, joined]: [ArrayBuffer | undefined, Float64Array | undefined] = [spare, undefined];
  let [begin, held] = [0, 0];
  spare = undefined;
  function* send(memory: NodeJS.TypedArray, length: number): Steps<void> {
    const bytes = length * memory.BYTES_PER_ELEMENT;
    yield* fillFromArray(storage, device, memory, wait, begin, bytes);
    [begin, held] = [begin + bytes, 0];
  }
  for (let at = 0; at < parts.length; at++) {
    const [part, length] = [parts[at], lengths[at]];
    const values = valuesIn(part) as Float64Array;
    if (values === part && (parts.length === 1 || length * values.BYTES_PER_ELEMENT >= least)) {
      if (joined && held > 0) yield* send(joined, held);
      yield* send(values, length);
      continue;
    }
    buffer ??= new ArrayBuffer(JOINED_BYTES);
    joined ??= new globalThis[values[Symbol.toStringTag]](buffer);
    for (let first = 0; first < length; ) {
      if (held === joined.length) yield* send(joined, held);
      if (values.length !== length)
        fail('LENGTH', 'an array was transferred or resized during the call. Await the call before you do that.');
      const count = Math.min(length - first, joined.length - held);
      joined.set(count === length ? values : values.subarray(first, first + count), held);
      if ('mend' in part) part.mend(joined.subarray(held, held + count), first);
      [first, held] = [first + count, held + count];
    }
  }
  if (joined && held > 0) yield* send(joined, held);
  spare = buffer;
}
