// All benchmarks work on `uint32` elements, in whole pages.
import type { Setting } from './benchmark.js';

export const KiB: number = 2 ** 10;
export const MiB: number = 2 ** 20;
export const GiB: number = 2 ** 30;

export const ELEMENT_BYTES: number = Uint32Array.BYTES_PER_ELEMENT;
/** The elements in 4 KiB. */
export const PAGE: number = (4 * KiB) / ELEMENT_BYTES;

export function lengthOf(bytes: number, { tiny }: Setting): number {
  return Math.max(PAGE, bytes / ELEMENT_BYTES / (tiny ? 1024 : 1));
}

export function sizeName(bytes: number): string {
  return bytes < MiB ? `${bytes / KiB} KiB` : `${bytes / MiB} MiB`;
}
