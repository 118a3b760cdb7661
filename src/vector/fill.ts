// Setting every element of a range to one value.
import { HOST, optionalDevice } from '../device/devices.js';
import { Claim, OVERWRITE, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { type BuiltinLaunch, queueBuiltin, recordBuiltin, runBuiltin, tryFastBuiltin } from '../run/builtin.js';
import { runOperation, runWithoutLease } from '../run/operation.js';
import { recorder } from '../run/recording.js';
import { SmallBuffer } from '../run/small-buffer.js';
import { encode } from '../types/layout.js';
import { FINISHED, type Steps, Wait } from '../wait/steps.js';
import { onChosenDevice, type PlacedOptions } from './device-option.js';
import type { Region } from './region.js';

const PATTERN_BYTES = 16;
const REPEAT: readonly BuiltinLaunch[] = [{ kernel: 'uvec_repeat', scalars: new Uint8Array(0), bytesPerThread: 4 }];

/** Undefined unless the element's repeats are those of sixteen bytes. */
function patternFill(element: Uint8Array): BuiltinLaunch[] | undefined {
  if (PATTERN_BYTES % element.length !== 0 && element.some((byte) => byte !== element[0])) return undefined;
  const scalars = new Uint8Array(PATTERN_BYTES);
  for (let i = 0; i < PATTERN_BYTES; i++) scalars[i] = i < element.length ? element[i] : scalars[i - element.length];
  return [{ kernel: 'uvec_fill', scalars, bytesPerThread: PATTERN_BYTES }];
}

/** One byte that stands for the zero of any type. */
export const ZERO: Uint8Array = new Uint8Array(1);
const ZERO_FILL = patternFill(ZERO);

/** Any other element has to be in the device's memory. */
function* repeat(target: Claim, element: Uint8Array, chosen: number | undefined, wait: Wait): Steps<void> {
  const buffer = new SmallBuffer(element);
  try {
    yield* runOperation([target], chosen, wait, () => {
      if (target.bytes === 0) return DONE;
      const device = chosen ?? deviceOfData([target]);
      const status = buffer.upload(device, wait);
      return status === DONE ? queueBuiltin([target, buffer.claim(READ)], REPEAT, device, wait) : status;
    });
  } finally {
    buffer.dispose();
  }
}

/** The graph keeps the element, and copies it to its device like any other input. */
function* recordRepeat(target: Claim, element: Uint8Array, device: number | undefined): Steps<void> {
  const buffer = new SmallBuffer(element);
  yield* runWithoutLease(Wait.BLOCKING, () => buffer.upload(HOST, Wait.BLOCKING));
  const source = buffer.claim(READ);
  native.storage.expose(source.storage.id);
  recordBuiltin([target, source], () => (target.bytes > 0 ? REPEAT : []), device, { dispose: () => buffer.dispose() });
}

/** Fills new storage, which no other thread knows and which so needs no lease. */
export function fillNew(storage: Storage, element: Uint8Array, device: number, wait: Wait): Steps<void> {
  const target = new Claim(storage, 0, storage.byteLength, OVERWRITE);
  const launches = target.bytes === 0 ? [] : element === ZERO ? ZERO_FILL : patternFill(element);
  if (!launches) return repeat(target, element, device, wait);
  return runWithoutLease(wait, () => queueBuiltin([target], launches, device, wait));
}

const pattern = new Uint8Array(PATTERN_BYTES);
const patternView = new DataView(pattern.buffer);
const FILL_WITH_PATTERN = [{ kernel: 'uvec_fill', scalars: pattern, bytesPerThread: PATTERN_BYTES }];

/** The fast path, for a number. Writing one runs none of the user's code, so the pattern can be shared. */
function tryFastFill(region: Region, value: unknown, options: PlacedOptions, wait: Wait): boolean {
  const { layout } = region;
  const isNumber = typeof layout.dtype === 'string' && typeof value !== 'object';
  const lease = isNumber && region.writable ? region.cachedLease() : undefined;
  if (!lease) return false;
  const device = optionalDevice(options?.device);
  layout.write(patternView, 0, value);
  for (let filled = layout.size; filled < PATTERN_BYTES; filled *= 2) pattern.copyWithin(filled, 0, filled);
  return tryFastBuiltin(lease, OVERWRITE, FILL_WITH_PATTERN, device, wait);
}

export function fill(region: Region, value: unknown, options: PlacedOptions, blocking: boolean): Steps<void> {
  const wait = Wait.from(options, blocking);
  if (tryFastFill(region, value, options, wait)) return FINISHED;
  const target = region.claim(OVERWRITE);
  const element = encode(region.layout, value);
  const launches = patternFill(element);
  return onChosenDevice(options, wait, (device) => {
    if (!launches) return (recorder.calls ? recordRepeat : repeat)(target, element, device, wait);
    return runBuiltin([target], () => (target.bytes > 0 ? launches : []), device, wait);
  });
}
