// Copying between two strided layouts.

import { fail } from '../errors/error.js';
import { Claim, type Mode, OVERWRITE, overlap, READ, WRITE } from '../lease/claim.js';

import { deviceOfData } from '../residency/extents.js';

import { allocate } from '../run/allocate.js';
import { type BuiltinLaunch, type Plan, runBuiltin } from '../run/builtin.js';
import { phaseOf, planCopy, type StridedCopy } from '../run/copy-plan.js';
import { checkNotRecording } from '../run/recording.js';
import { checkSameType } from '../types/elements.js';
import { checkSize, ownerOf } from '../vector/create.js';
import { chosenDevice, onChosenDevice, type PlacedOptions } from '../vector/device-option.js';
import type { Region } from '../vector/region.js';
import { type Steps, Wait } from '../wait/steps.js';
import { aliasingBetween, aliasingWithin, type Verdict } from './aliasing.js';
import { Geometry } from './geometry.js';

/** What a Tensor is underneath. */
export interface Strided {
  readonly region: Region;
  readonly geometry: Geometry;
}

export function claimSpan({ region, geometry }: Strided, mode: Mode): Claim {
  const { begin, layout } = region;
  return new Claim(
    region.held(),
    begin + geometry.begin * layout.size,
    begin + geometry.end * layout.size,
    mode,
    region,
  );
}

export function checkApart(verdict: Verdict, what: string): void {
  if (verdict === 'shared') fail('ARGUMENT', `the target's elements alias ${what}.`);
  if (verdict === 'unknown') fail('ARGUMENT', `the strides are too tangled to show that no target aliases ${what}.`);
}

interface KeptPlan {
  readonly source: Geometry;
  readonly target: Geometry;
  readonly key: number;
  readonly launches: BuiltinLaunch[];
}

/** Planning takes longer than the rest of a call, so the last few plans are kept, the newest first. */
const keptPlans: KeptPlan[] = [];
const MOST_KEPT_PLANS = 8;

export function planStrided(
  source: Geometry,
  target: Geometry,
  size: number,
  phase: StridedCopy['phase'],
): BuiltinLaunch[] {
  const key = size * 256 + phase.source * 16 + phase.target;
  const kept = keptPlans.find((plan) => plan.key === key && plan.source.isLike(source) && plan.target.isLike(target));
  if (kept) return kept.launches;
  const axes = target.shape.map((length, axis) => ({
    size: length,
    source: source.strides[axis] * size,
    target: target.strides[axis] * size,
  }));
  const origin = { source: (source.offset - source.begin) * size, target: (target.offset - target.begin) * size };
  const launches = planCopy({ axes: [{ size, source: 1, target: 1 }, ...axes], origin, phase });
  if (keptPlans.unshift({ source, target, key, launches }) > MOST_KEPT_PLANS) keptPlans.pop();
  return launches;
}

function copyOn(device: number | undefined, source: Strided, target: Strided, wait: Wait): Steps<void> {
  const { geometry } = target;
  const { size } = target.region.layout;
  const dense = geometry.count === geometry.end - geometry.begin;
  const to = claimSpan(target, dense ? OVERWRITE : WRITE);
  const from = claimSpan(source, READ);

  if (geometry.count > 0) checkApart(aliasingWithin(geometry), 'each other');
  if (overlap(to, from)) {
    checkApart(aliasingBetween(geometry, source.geometry, size, from.end - 1 - to.begin), 'the source');
  }
  const plan: Plan = (on) =>
    geometry.count === 0
      ? []
      : planStrided(source.geometry, geometry, size, { source: phaseOf(from, on), target: phaseOf(to, on) });
  return runBuiltin([to, from], plan, device, wait);
}

export function copyStrided(source: Strided, target: Strided, options: PlacedOptions, blocking: boolean): Steps<void> {
  target.region.checkWritable();
  checkSameType(source.region.layout, target.region.layout, 'the source');
  if (source.geometry.shapeName !== target.geometry.shapeName) {
    fail(
      'LENGTH',
      `the source has the shape [${source.geometry.shapeName}], but the target [${target.geometry.shapeName}].`,
    );
  }
  const wait = Wait.from(options, blocking);
  return onChosenDevice(options, wait, (device) => copyOn(device, source, target, wait));
}

/** A row-major copy in a vector of its own. */
export function* contiguous(source: Strided, options: PlacedOptions, blocking: boolean): Steps<Strided> {
  checkNotRecording();
  const { layout } = source.region;
  const wait = Wait.from(options, blocking);
  const geometry = new Geometry(source.geometry.shape);
  const byteLength = checkSize(geometry.count, 'the length of the copy', layout);
  const span = claimSpan(source, READ).resolve();
  const device = (yield* chosenDevice(options, wait)) ?? deviceOfData([span]);
  const region = ownerOf(yield* allocate({ device, byteLength, capacity: byteLength }, wait), layout);
  try {
    yield* copyOn(device, source, { region, geometry }, wait);
    return { region, geometry };
  } catch (error) {
    region.dispose();
    throw error;
  }
}
