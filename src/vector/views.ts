// Other ways of looking at the same storage. Bounds are checked, never clamped.
import { checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { DType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { Region } from './region.js';

export interface SplitOptions {
  /** Every part but the last has a multiple of this many elements. */
  multipleOf?: number;
}

const SPLIT_OPTIONS = optionNames('multipleOf');

const MAX_PARTS = 2 ** 24;

function lengthOf(region: Region): number {
  return region.range().bytes / region.layout.size;
}

/** `count` adjacent views, of which view N begins at `boundary(N)`. */
function cut(region: Region, count: number, boundary: (index: number) => number): Region[] {
  if (count > MAX_PARTS) fail('LIMIT', `that makes ${count} views, past the limit of ${MAX_PARTS} from one call.`);
  return Array.from({ length: count }, (_, index) => region.slice(boundary(index), boundary(index + 1)));
}

export function splitAt(region: Region, mid: number): Region[] {
  const length = lengthOf(region);
  const bounds = [0, checkInteger(mid, 'mid', 0, length), length];
  return cut(region, 2, (index) => bounds[index]);
}

export function split(region: Region, parts: number, options: SplitOptions | undefined): Region[] {
  const { multipleOf = 1 } = checkOptions(options, SPLIT_OPTIONS);
  const length = lengthOf(region);
  checkInteger(parts, 'the number of parts', 1);
  const units = Math.ceil(length / checkInteger(multipleOf, 'multipleOf', 1));
  const each = Math.floor(units / parts);
  return cut(region, parts, (index) => Math.min((index * each + Math.min(index, units % parts)) * multipleOf, length));
}

export function chunks(region: Region, size: number): Region[] {
  const length = lengthOf(region);
  const count = Math.ceil(length / checkInteger(size, 'the chunk size', 1));
  return cut(region, count, (index) => Math.min(index * size, length));
}

export function chunksExact(region: Region, size: number): { chunks: Region[]; remainder: Region } {
  const length = lengthOf(region);
  const count = Math.floor(length / checkInteger(size, 'the chunk size', 1));
  return { chunks: cut(region, count, (index) => index * size), remainder: region.slice(count * size, length) };
}

export function reinterpret(region: Region, dtype: DType): Region {
  const layout = elementLayout(dtype);
  const { storage, begin, end, bytes } = region.range();
  if (bytes % layout.size !== 0) {
    fail('LENGTH', `${bytes} bytes are no whole number of ${layout.name} elements, of ${layout.size} bytes each.`);
  }
  if (begin % layout.alignment !== 0) {
    fail('RANGE', `the view begins at byte ${begin}, and ${layout.name} needs a multiple of ${layout.alignment}.`);
  }
  return new Region(storage, layout, begin, end, region.writable);
}

export function readonly(region: Region): Region {
  return new Region(region.live(), region.layout, region.begin, region.end, false);
}
