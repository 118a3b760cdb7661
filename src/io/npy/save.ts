// From a vector or a tensor to a .npy file.
import { COMMON_OPTIONS } from '../../errors/options.js';
import type { AsyncWaitOptions } from '../../wait/steps.js';
import type { FileCall } from '../file-call.js';
import type { BytesAndRanges } from '../parts.js';
import { SavedValue } from '../saved-value.js';
import { type Savable, type SaveTarget, saveTo } from '../saver.js';
import { descrOf, type NpyType } from './dtypes.js';
import { formatHeader } from './header.js';

export const headerOf = ({ layout, shape }: SavedValue): Buffer => formatHeader(descrOf(layout.dtype), shape);

export async function* encodeNpy(value: SavedValue, call: FileCall, isLastTime = true): BytesAndRanges {
  yield headerOf(value);
  yield* value.ranges(call, isLastTime);
}

/** Writes the elements as they are at one moment. A file is replaced atomically, and a stream is ended. */
export function save<T extends NpyType>(
  target: SaveTarget,
  source: Savable<T>,
  options?: AsyncWaitOptions,
): Promise<void> {
  return saveTo(target, options, COMMON_OPTIONS, () => {
    const value = new SavedValue(source);
    descrOf(value.layout.dtype);
    return { values: [value], encode: (call) => encodeNpy(value, call) };
  });
}
