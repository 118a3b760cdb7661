// Copying between tables of raw addresses, under the caller's own leases.
import { awaitQueued, type Device, deviceNumber, HOST } from '../device/devices.js';
import { checkRequiredOptions, optionNames } from '../errors/options.js';
import type { DType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { type Addresses, Column, type Descriptors } from './columns.js';
import { runRangeBatch } from './range-batch.js';

export interface CopyPointersOptions<T extends DType = DType> {
  sources: Addresses<NoInfer<T>>;
  targets: Addresses<NoInfer<T>>;
  /** In elements of `dtype`. */
  lengths: Descriptors;
  dtype: T;
  /** Where the addresses are. It may be left out with a `stream`. */
  device?: Device;
}

const OPTIONS = optionNames('sources', 'targets', 'lengths', 'dtype');

function* steps<T extends DType>(options: CopyPointersOptions<T> & AsyncWaitOptions, blocking: boolean): Steps<void> {
  const layout = elementLayout(checkRequiredOptions(options, OPTIONS).dtype);
  const wait = Wait.fromChecked(options, blocking);
  const device = wait.device ?? deviceNumber(undefined);
  const columns = [
    new Column(options.sources, 'sources', layout),
    new Column(options.targets, 'targets', layout),
    new Column(options.lengths, 'lengths'),
  ] as const;
  // The host has no stream that would put the copy behind this thread's earlier work on those addresses.
  if (device === HOST) yield* awaitQueued(device, wait, wait.stream);
  yield* runRangeBatch({ columns, vectors: [], elementBytes: layout.size, checkOverlap: false }, wait);
}

/**
 * Copies `lengths[i]` elements from the address `sources[i]` to `targets[i]`, for every `i`. The caller holds leases
 * on `device` for all of that memory. On a GPU the copy is queued on the leases' stream.
 */
export function copyPointers<T extends DType>(options: CopyPointersOptions<T> & WaitOptions): void {
  run(steps(options, true));
}

export function copyPointersAsync<T extends DType>(options: CopyPointersOptions<T> & AsyncWaitOptions): Promise<void> {
  return runAsync(() => steps(options, false));
}
