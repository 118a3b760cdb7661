// Handles: plain objects that carry a vector, or a view of one, to other threads.
import { isSharedArrayBuffer } from 'node:util/types';
import { isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { TO_LENGTH } from '../lease/claim.js';
import { OFFER, takeTicket, words } from '../lease/control-block.js';
import { Storage } from '../lease/storage.js';
import { native } from '../native/calls.js';
import type { DType } from '../types/dtypes.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import { Region } from './region.js';

/** Survives `postMessage`, `workerData` and piscina, and keeps its vector alive. Its properties are private. */
export interface ReadonlyHandle<T extends DType = DType> {
  readonly uvec: SharedArrayBuffer;
  readonly dtype: T;
  // Numbers, never a typed array: a posted one wraps its offsets at 2³² bytes.
  readonly begin: number;
  readonly end: number;
  readonly writable: boolean;
  readonly offer: number;
}

export interface Handle<T extends DType = DType> extends ReadonlyHandle<T> {
  readonly writable: true;
}

export function share(region: Region, offer = 0): ReadonlyHandle {
  const { layout, begin, end, writable } = region;
  return { uvec: region.live().shareAnchor(), dtype: layout.dtype, begin, end, writable, offer };
}

export function transfer(region: Region): ReadonlyHandle {
  const { header } = region.live();
  if (!region.owner) fail('ARGUMENT', 'only the owner of a vector can transfer it. Use share().');
  const offer = takeTicket();
  region.owner = false;
  Atomics.store(words, header + OFFER, offer);
  return share(region, offer);
}

function refuse(handle: unknown): never {
  return fail(
    'ARGUMENT',
    `${show(handle)} is not a handle of this process and this copy of uvec. ` +
      'Pass what share() returns, through postMessage or workerData and never as JSON.',
  );
}

export function attach(handle: unknown, dtype: DType | undefined): Region {
  if (!isObject(handle) || !isSharedArrayBuffer(handle.uvec) || handle.uvec.byteLength !== 1) refuse(handle);
  const { uvec: anchor, begin, end, writable, offer } = handle as unknown as ReadonlyHandle;
  const id = native.storage.identify(new Uint8Array(anchor));
  if (id === 0 || typeof writable !== 'boolean' || !Number.isInteger(offer)) refuse(handle);
  const layout = elementLayout(handle.dtype);
  const storage = new Storage(id, anchor);
  const last = end === TO_LENGTH && begin === 0 ? storage.byteLength : end;
  storage.checkAlive();
  const fits = Number.isSafeInteger(begin) && Number.isSafeInteger(last) && begin >= 0 && begin <= last;
  if (!fits || begin % layout.alignment !== 0 || (last - begin) % layout.size !== 0) refuse(handle);
  if (dtype !== undefined) checkSameType(layout, elementLayout(dtype), 'the handle');

  const region = new Region(storage, layout, begin, end, writable);
  region.owner = offer !== 0 && Atomics.compareExchange(words, storage.header + OFFER, offer, 0) === offer;
  return region;
}
