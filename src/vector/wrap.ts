// Vectors over GPU memory that another library allocated.

import { type Device, deviceNumber } from '../device/devices.js';
import { checkFunction, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys, optionNames } from '../errors/options.js';
import { Storage } from '../lease/storage.js';
import { native, newWatchKey, watchers } from '../native/calls.js';
import { elementLayout } from '../types/elements.js';
import { DeviceSpan } from '../types/pointers.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { holdLoop, type Steps, Wait } from '../wait/steps.js';
import { checkSize, ownerOf } from './create.js';
import { checkKeepOn, keepOn } from './keep-on.js';
import type { Region } from './region.js';

const idAndAnchor = new Float64Array(2);

export interface WrapOptions {
  /** The GPU that the memory is on. */
  device: Device;
  /**
   * A `CUstream`: a raw address, so a wrong one can crash the process. The vector's first use waits for the work that
   * is queued on it now.
   */
  stream?: bigint | undefined;
  /** Called once, from this thread's event loop, after the last use of the memory. */
  onRelease?: () => void;
  /** Keep a copy on this device. See `UVec.keepOn`. */
  keepOn?: Device | null;
}

const OPTIONS = optionNames('onRelease', 'keepOn');

let wraps = 0;
let releases = 0;
let letGo: (() => void) | undefined;

/** Before an exit, keeps the thread alive for the `onRelease` of memory that only waits for queued work. */
function stayForReleases(): void {
  if (native.storage.abandonedWraps() > releases) letGo ??= holdLoop();
}

function awaitRelease(key: number, onRelease: (() => void) | undefined): void {
  if (wraps++ === releases) process.on('beforeExit', stayForReleases);
  watchers.set(key, () => {
    watchers.delete(key);
    if (++releases === wraps) process.off('beforeExit', stayForReleases);
    letGo?.();
    letGo = undefined;
    onRelease?.();
  });
}

export function* wrap(span: DeviceSpan, options: WrapOptions): Steps<Region> {
  if (!(span instanceof DeviceSpan)) fail('ARGUMENT', `wrap() takes a DeviceSpan, not ${show(span)}.`);
  const { device: name, stream, onRelease } = checkKeys(options, OPTIONS, 'the options');
  const device = deviceNumber(name);
  const keptOn = checkKeepOn(options.keepOn ?? null);
  const layout = elementLayout(span.dtype);
  const bytes = checkSize(span.length, "the span's length", layout);
  if (span.ptr.address % BigInt(layout.alignment) !== 0n)
    fail('RANGE', `${span.ptr} is not aligned for ${layout.name}.`);
  if (stream !== undefined && typeof stream !== 'bigint')
    fail('ARGUMENT', `stream must be a bigint, not ${show(stream)}.`);
  if (onRelease !== undefined) checkFunction(onRelease, 'onRelease');

  const key = newWatchKey();
  const anchor = yield* retryWhileBusy<SharedArrayBuffer>(Wait.BLOCKING, () =>
    native.storage.wrap(device, span.ptr.address, bytes, stream, key, idAndAnchor),
  );
  const storage = new Storage(idAndAnchor[0], anchor);
  try {
    if (keptOn !== undefined) yield* keepOn(storage, keptOn, Wait.BLOCKING);
  } catch (error) {
    storage.dispose();
    awaitRelease(key, undefined); // the memory stays the caller's
    throw error;
  }
  awaitRelease(key, onRelease);
  return ownerOf(storage, layout, span.writable);
}
