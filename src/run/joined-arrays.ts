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

function join(parts: readonly NodeJS.TypedArray[], bytes: number, buffer: ArrayBuffer): NodeJS.TypedArray {
  if (parts.reduce((sum, { byteLength }) => sum + byteLength, 0) !== bytes)
    fail('LENGTH', 'an array was transferred or resized during the call. Await the call before you do that.');
  const joined = new globalThis[parts[0][Symbol.toStringTag] as 'Float64Array'](buffer);
  for (let at = 0, offset = 0; at < parts.length; offset += parts[at++].length)
    joined.set(parts[at] as Float64Array, offset);
  return joined;
}

/** The arrays are of one class, and follow each other. No other thread may know the vector yet. */
export function* fillFromArrays(
  storage: Storage,
  device: number,
  parts: readonly NodeJS.TypedArray[],
  wait: Wait,
): Steps<void> {
  const [sizes, least] = [parts.map(({ byteLength }) => byteLength), leastBytesFor(device)];
  let buffer = spare;
  spare = undefined;
  for (let at = 0, begin = 0; at < parts.length; ) {
    let [bytes, end] = [sizes[at], at + 1];
    if (bytes < least) while (sizes[end] < least && bytes + sizes[end] <= JOINED_BYTES) bytes += sizes[end++];
    let memory = parts[at];
    if (end > at + 1) {
      buffer ??= new ArrayBuffer(JOINED_BYTES);
      memory = join(parts.slice(at, end), bytes, buffer);
    }
    yield* fillFromArray(storage, device, memory, wait, begin, bytes);
    [at, begin] = [end, begin + bytes];
  }
  spare = buffer;
}
