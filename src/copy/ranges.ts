// Copying many ranges of one vector into another.

import type { DeviceOption } from '../device/devices.js';
import { checkBoolean } from '../errors/checks.js';
import { checkRequiredOptions, optionNames } from '../errors/options.js';
import { WRITE } from '../lease/claim.js';
import type { DType } from '../types/dtypes.js';
import { checkSameType } from '../types/elements.js';
import { regionOf } from '../vector/region.js';
import type { ReadonlyUVec, UVec } from '../vector/uvec.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { Column, type Descriptors } from './columns.js';
import { runRangeBatch } from './range-batch.js';

export interface CopyRangesOptions<T extends DType = DType> extends DeviceOption {
  source: ReadonlyUVec<NoInfer<T>>;
  target: UVec<T>;
  sourceBegins: Descriptors;
  targetBegins: Descriptors;
  lengths: Descriptors;
  /** Also refuses ranges whose targets overlap. */
  checkOverlap?: boolean;
}

const OPTIONS = optionNames('source', 'target', 'sourceBegins', 'targetBegins', 'lengths', 'checkOverlap');

function steps<T extends DType>(options: CopyRangesOptions<T> & AsyncWaitOptions, blocking: boolean): Steps<void> {
  const { checkOverlap = false } = checkRequiredOptions(options, OPTIONS);
  const source = regionOf(options.source, 'the source');
  const target = regionOf(options.target, 'the target');
  const vectors = [source.range(), target.claim(WRITE)] as const;
  checkSameType(source.layout, target.layout, 'the source');
  checkBoolean(checkOverlap, 'checkOverlap');
  const columns = [
    new Column(options.sourceBegins, 'sourceBegins'),
    new Column(options.targetBegins, 'targetBegins'),
    new Column(options.lengths, 'lengths'),
  ] as const;
  const batch = { columns, vectors, elementBytes: target.layout.size, checkOverlap };
  return runRangeBatch(batch, Wait.fromChecked(options, blocking));
}

/**
 * Copies `lengths[i]` elements from `sourceBegins[i]` to `targetBegins[i]`, for every `i`. If any range is out of
 * bounds, the error names the first, and nothing is written. On a GPU the copy may still be running when it returns.
 */
export function copyRanges<T extends DType>(options: CopyRangesOptions<T> & WaitOptions): void {
  run(steps(options, true));
}

export function copyRangesAsync<T extends DType>(options: CopyRangesOptions<T> & AsyncWaitOptions): Promise<void> {
  return runAsync(() => steps(options, false));
}
