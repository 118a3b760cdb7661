// Copying between two strided layouts. The addon plans the kernels; this takes the leases.

import { HOST } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { Claim, type Mode, OVERWRITE, READ, toOperands, WRITE } from '../lease/claim.js';
import { DONE, native } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { allocate } from '../run/allocate.js';
import { runOperation } from '../run/operation.js';
import { checkSameType } from '../types/elements.js';
import { chosenDevice, type PlacedOptions } from '../vector/contents.js';
import { checkSize, ownerOf } from '../vector/create.js';
import type { Region } from '../vector/region.js';
import { type Steps, Wait } from '../wait/steps.js';
import { aliasingBetween, aliasingWithin, type Verdict } from './aliasing.js';
import { Geometry, MAX_RANK } from './geometry.js';

/** What a Tensor is underneath. */
export interface Strided {
  readonly region: Region;
  readonly geometry: Geometry;
}

function claimSpan({ region, geometry }: Strided, mode: Mode): Claim {
  const { begin, layout } = region;
  return new Claim(region.held(), begin + geometry.begin * layout.size, begin + geometry.end * layout.size, mode);
}

function checkApart(verdict: Verdict, what: string): void {
  if (verdict === 'shared') fail('ARGUMENT', `the target's elements alias ${what}.`);
  if (verdict === 'unknown') fail('ARGUMENT', `the strides are too tangled to show that no target aliases ${what}.`);
}

const axes = new Float64Array(3 * (MAX_RANK + 1));

/** The axes as the addon takes them, the bytes of an element first. The array is good until the next call. */
function toAxes(source: Geometry, target: Geometry, size: number): Float64Array {
  axes[0] = size;
  axes[1] = axes[2] = 1;
  for (let axis = 0; axis < source.shape.length; axis++) {
    const length = source.shape[axis];
    const scale = length > 1 ? size : 0; // a stride that is never taken may be anything
    axes[3 * axis + 3] = length;
    axes[3 * axis + 4] = source.strides[axis] * scale;
    axes[3 * axis + 5] = target.strides[axis] * scale;
  }
  return axes;
}

function copyOn(device: number | undefined, source: Strided, target: Strided, wait: Wait): Steps<void> {
  const { geometry } = target;
  const { size } = target.region.layout;
  const dense = geometry.count === geometry.end - geometry.begin;
  const to = claimSpan(target, dense ? OVERWRITE : WRITE);
  const from = claimSpan(source, READ);
  const claims = [to, from];
  if (geometry.count > 0) checkApart(aliasingWithin(geometry), 'each other');
  if (to.storage.id === from.storage.id && to.begin < from.end && from.begin < to.end) {
    checkApart(aliasingBetween(geometry, source.geometry, size, from.end - 1 - to.begin), 'the source');
  }
  return runOperation(claims, device, wait, () => {
    if (geometry.count === 0) return DONE;
    const on = device ?? busiestGpu(claims) ?? HOST;
    const rank = geometry.shape.length + 1;
    return whenFresh(claims, on, wait.blocking, () =>
      native.operations.copyTensor(
        on,
        toOperands(claims),
        toAxes(source.geometry, geometry, size),
        rank,
        !wait.blocking,
      ),
    );
  });
}

export function* copyStrided(source: Strided, target: Strided, options: PlacedOptions, blocking: boolean): Steps<void> {
  target.region.checkWritable();
  checkSameType(source.region.layout, target.region.layout, 'the source');
  if (source.geometry.shapeName !== target.geometry.shapeName) {
    fail(
      'LENGTH',
      `the source has the shape [${source.geometry.shapeName}], but the target [${target.geometry.shapeName}].`,
    );
  }
  const wait = Wait.from(options, blocking);
  yield* copyOn(yield* chosenDevice(options, wait), source, target, wait);
}

/** A row-major copy in a vector of its own. */
export function* contiguous(source: Strided, options: PlacedOptions, blocking: boolean): Steps<Strided> {
  const { layout } = source.region;
  const wait = Wait.from(options, blocking);
  const geometry = new Geometry(source.geometry.shape);
  const byteLength = checkSize(geometry.count, 'the length of the copy', layout);
  const span = claimSpan(source, READ).resolve();
  const device = (yield* chosenDevice(options, wait)) ?? busiestGpu([span]) ?? HOST;
  const region = ownerOf(yield* allocate({ device, byteLength, capacity: byteLength }, wait), layout);
  try {
    yield* copyOn(device, source, { region, geometry }, wait);
    return { region, geometry };
  } catch (error) {
    region.dispose();
    throw error;
  }
}
