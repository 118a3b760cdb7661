// Setting every element of a range to one value.
import { HOST } from '../device/devices.js';
import { type Claim, OVERWRITE, READ } from '../lease/claim.js';
import { DONE } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { type BuiltinLaunch, queueBuiltin, runBuiltin } from '../run/builtin.js';
import { runOperation } from '../run/operation.js';
import { SmallBuffer } from '../run/small-buffer.js';
import { encode } from '../types/layout.js';
import { type Steps, Wait } from '../wait/steps.js';
import { chosenDevice, type PlacedOptions } from './contents.js';
import type { Region } from './region.js';

const PATTERN_BYTES = 16;
const REPEAT: readonly BuiltinLaunch[] = [{ kernel: 'uvec_repeat', scalars: new Uint8Array(0), bytesPerThread: 4 }];

/** Sixteen bytes whose repeats are the element's, if there are such. */
function patternOf(element: Uint8Array): Uint8Array | undefined {
  if (PATTERN_BYTES % element.length !== 0 && element.some((byte) => byte !== element[0])) return undefined;
  const pattern = new Uint8Array(PATTERN_BYTES);
  for (let i = 0; i < PATTERN_BYTES; i++) pattern[i] = element[i % element.length];
  return pattern;
}

/** Any other element has to be in the device's memory. */
function* repeat(target: Claim, element: Uint8Array, chosen: number | undefined, wait: Wait): Steps<void> {
  const buffer = new SmallBuffer(element);
  try {
    yield* runOperation([target], chosen, wait, () => {
      if (target.bytes === 0) return DONE;
      const device = chosen ?? busiestGpu([target]) ?? HOST;
      const status = buffer.upload(device, wait);
      return status === DONE ? queueBuiltin([target, buffer.claim(READ)], REPEAT, device, wait) : status;
    });
  } finally {
    buffer.dispose();
  }
}

export function fillRange(target: Claim, element: Uint8Array, device: number | undefined, wait: Wait): Steps<void> {
  const scalars = patternOf(element);
  if (!scalars) return repeat(target, element, device, wait);
  const launches = [{ kernel: 'uvec_fill', scalars, bytesPerThread: PATTERN_BYTES }];
  return runBuiltin([target], () => (target.bytes > 0 ? launches : []), device, wait);
}

export function* fill(region: Region, value: unknown, options: PlacedOptions, blocking: boolean): Steps<void> {
  const target = region.claim(OVERWRITE);
  const element = encode(region.layout, value);
  const wait = Wait.from(options, blocking);
  yield* fillRange(target, element, yield* chosenDevice(options, wait), wait);
}
