// Going through the elements one by one, and describing a vector for people and logs.
import type { InspectOptionsStylized, inspect } from 'node:util';
import type { Device } from '../device/devices.js';
import { isError, UVecError } from '../errors/error.js';
import { Claim, READ } from '../lease/claim.js';
import { EPOCH, words } from '../lease/control-block.js';
import { copyToArray } from '../run/arrays.js';
import type { DType } from '../types/dtypes.js';
import { decode } from '../types/layout.js';
import { run, Wait } from '../wait/steps.js';
import { labelOf } from './label.js';
import type { Region } from './region.js';
import { validOn } from './residency.js';

const BATCH_BYTES = 2 ** 18;
const PRINTED_ELEMENTS = 8;

function fetch(region: Region, first: number, count: number, wait: Wait): { bytes: Buffer; epoch: number } {
  const { size } = region.layout;
  const begin = region.begin + first * size;
  const claim = new Claim(region.held(), begin, begin + count * size, READ);
  const bytes = Buffer.allocUnsafe(count * size);
  run(copyToArray(claim, wait, () => bytes));
  return { bytes, epoch: claim.epoch };
}

/** Elements come in batches, and a batch is dropped as soon as anybody may have written, so none is ever stale. */
export function* iterate(region: Region): Generator<unknown, void, undefined> {
  const { layout } = region;
  for (let index = 0, batch = 1; ; ) {
    const { storage, bytes: byteLength } = region.range();
    const count = Math.min(batch, byteLength / layout.size - index);
    if (count <= 0) return;
    let fetched: ReturnType<typeof fetch>;
    try {
      // A batch is tried without waiting. The iterator must block only for the element that it gives next.
      fetched = fetch(region, index, count, count === 1 ? Wait.BLOCKING : Wait.from({ timeoutMs: 0 }, true));
    } catch (error) {
      // The error may concern only later elements of the batch, so try the next one alone. A RANGE error means that the
      // vector has just been shortened, and the loop then ends by itself.
      if (count === 1 && !isError(error, 'RANGE')) throw error;
      batch = 1;
      continue;
    }
    let used = 0;
    do yield decode(layout, fetched.bytes, used++);
    while (used < count && region.storage && Atomics.load(words, storage.header + EPOCH) === fetched.epoch);
    index += used;
    batch = used < count ? 1 : Math.min(2 * batch, Math.ceil(BATCH_BYTES / layout.size));
  }
}

/** How a tensor differs from its vector in print. */
interface Arrangement {
  readonly head: string;
  readonly length: number;
  positionOf(index: number): number;
}

export function print(
  region: Region,
  options: InspectOptionsStylized,
  format: typeof inspect,
  arrangement?: Arrangement,
): string {
  const { layout } = region;
  const { length } = arrangement ?? region;
  const head = arrangement?.head ?? `UVec<${layout.name}>(${length})`;
  let place = '';
  try {
    place = ` on ${validOn(region).join(', ') || 'no one device'}`;
    const count = Math.min(length, PRINTED_ELEMENTS);
    const wait = Wait.from({ timeoutMs: 0 }, true);
    const bytes = arrangement
      ? Buffer.concat(
          Array.from({ length: count }, (_, at) => fetch(region, arrangement.positionOf(at), 1, wait).bytes),
        )
      : fetch(region, 0, count, wait).bytes;
    const inline = { ...options, breakLength: Infinity, compact: true, maxArrayLength: PRINTED_ELEMENTS };
    const shown = Array.from({ length: count }, (_, index) => format(decode(layout, bytes, index), inline));
    if (length > count) shown.push(`… ${length - count} more`);
    return `${head}${place} [${shown.join(', ')}]`;
  } catch (error) {
    if (!(error instanceof UVecError)) throw error;
    const busy = error.code === 'ERR_UVEC_TIMEOUT' || error.code === 'ERR_UVEC_DEADLOCK';
    return `${head}${place} <${busy ? 'busy' : error.code.slice('ERR_UVEC_'.length).toLowerCase()}>`;
  }
}

export type VectorSummary<T extends DType = DType> =
  { dtype: T; length: number; label: string | undefined; validOn: Device[] } | { disposed: true };

export function summarize(region: Region): VectorSummary {
  let devices: Device[] = [];
  try {
    devices = validOn(region);
  } catch (error) {
    // A view that lies past the end of a shortened vector is valid nowhere.
    if (!(error instanceof UVecError)) throw error;
  }
  if (region.disposed) return { disposed: true };
  return { dtype: region.layout.dtype, length: region.length, label: labelOf(region), validOn: devices };
}
