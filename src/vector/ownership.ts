// Owners that come from another vector: its copy, or its pieces.

import { HOST } from '../device/devices.js';
import { checkInteger } from '../errors/checks.js';
import { fail, isError } from '../errors/error.js';
import { claimEverything, READ } from '../lease/claim.js';
import { Storage } from '../lease/storage.js';
import { DONE, native } from '../native/calls.js';
import { Duplicate } from '../residency/duplicate.js';
import { devicesIn, isPartlyOn } from '../residency/extents.js';
import { homeOf } from '../residency/mirrors.js';
import { mayBeMapped } from '../residency/move.js';
import { runOperation } from '../run/operation.js';
import type { Steps, Wait } from '../wait/steps.js';
import { ownerOf } from './create.js';
import type { Region } from './region.js';

const idAndAnchor = new Float64Array(2);

/**
 * Each device copies what is valid on it, so nothing crosses the bus. But a paged vector that is only partly on a GPU is
 * copied to the host if that GPU has no room.
 */
export function* clone(region: Region, wait: Wait, onHost = false): Steps<Region> {
  const source = region.claim(READ);
  const copy = new Duplicate(!wait.blocking);
  let mayUseHost = false;
  try {
    yield* runOperation([source], undefined, wait, () => {
      const device = onHost ? HOST : homeOf(source);
      mayUseHost = device !== HOST && isPartlyOn(device, source);
      return copy.step(source, source.epoch, { device, byteLength: source.bytes, capacity: source.bytes }, (extent) => {
        if (device === HOST) return [[HOST, extent.valid & (1 << HOST) ? HOST : extent.source]];
        return (extent.valid ? devicesIn(extent.valid) : [extent.source]).map((each) => [each, each]);
      });
    });
    return ownerOf(copy.take(), region.layout);
  } catch (error) {
    if (!mayUseHost || !isError(error, 'OUT_OF_MEMORY')) throw error;
  } finally {
    copy.dispose();
  }
  return yield* clone(region, wait, true);
}

export function* intoChunks(region: Region, size: number, wait: Wait): Steps<Region[]> {
  const storage = region.live();
  const { layout, writable } = region;
  const chunkBytes = checkInteger(size, 'the chunk size', 1) * layout.size;
  if (!region.owner) fail('ARGUMENT', 'only the owner of a vector can turn it into chunks. Use chunks() for views.');
  const chunks: Storage[] = [];
  yield* runOperation([claimEverything(storage)], undefined, wait, () => {
    if (mayBeMapped(storage))
      fail(
        'ARGUMENT',
        'a vector that has been published cannot give its memory to chunks. Use chunks(), or a clone().',
      );
    try {
      for (let begin = 0; begin < storage.byteLength; begin += chunkBytes) {
        const anchor = native.storage.carve(
          storage.id,
          begin,
          Math.min(begin + chunkBytes, storage.byteLength),
          idAndAnchor,
        );
        chunks.push(new Storage(idAndAnchor[0], anchor));
      }
    } catch (error) {
      for (const chunk of chunks.splice(0)) chunk.dispose();
      throw error;
    }
    region.dispose(); // under the lease, so that nobody gets at the memory through the old vector
    return DONE;
  });
  return chunks.map((chunk) => ownerOf(chunk, layout, writable));
}
