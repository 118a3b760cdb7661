// Copying between two strided layouts. The axes are sorted by the target's strides and joined where both sides are
// contiguous, and elements are widened to words of up to 16 bytes. If the two fastest axes differ, the words go through tiles.

import { fail } from '../errors/error.js';
import { Claim, type Mode, type Operand, OVERWRITE, overlap, READ, WRITE } from '../lease/claim.js';
import type { Part } from '../native/struct.js';
import { planCopy } from '../run/copy-plan.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { checkArrayLength, checkSameType } from '../types/elements.js';
import { toTypedArray } from '../vector/contents.js';
import { checkSize, ownerOf } from '../vector/create.js';
import type { Region } from '../vector/region.js';
import type { Steps, Wait } from '../wait/steps.js';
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

/** Copies elements of `size` bytes between two parts, each of which is the span of its geometry. */
export function planStrided(plan: Plan, target: Part, to: Geometry, source: Part, from: Geometry, size: number): void {
  if (to.count === 0) return;
  const axes = to.shape.map((length, axis) => ({
    size: length,
    source: from.strides[axis] * size,
    target: to.strides[axis] * size,
  }));
  const origin = { source: (from.offset - from.begin) * size, target: (to.offset - to.begin) * size };
  planCopy({ plan, parts: { source, target }, axes: [{ size, source: 1, target: 1 }, ...axes], origin });
}

/** The source is the last of the claims. The target is the other, or without that a new result. */
export function stridedPlan(
  device: number,
  claims: readonly Operand[],
  to: Geometry,
  from: Geometry,
  size: number,
): Plan {
  const key = [device, claims.length, size, to.shapeName, ...to.strides, ...from.strides];
  return Plan.kept('strided', key, claims, () => {
    const plan = new Plan(device, claims);
    const target = claims.length > 1 ? plan.whole(0) : plan.result(to.count * size, size);
    planStrided(plan, target, to, plan.whole(claims.length - 1), from, size);
    return plan;
  });
}

export function* copyStrided(source: Strided, target: Strided, wait: Wait): Steps<void> {
  const { geometry, region } = target;
  const { size } = region.layout;
  region.checkWritable();
  checkSameType(source.region.layout, region.layout, 'the source');
  if (source.geometry.shapeName !== geometry.shapeName)
    fail('LENGTH', `the source has the shape [${source.geometry.shapeName}], but the target [${geometry.shapeName}].`);
  const to = claimSpan(target, geometry.count === geometry.end - geometry.begin ? OVERWRITE : WRITE);
  const from = claimSpan(source, READ);
  if (geometry.count > 0) checkApart(aliasingWithin(geometry), 'each other');
  if (overlap(to, from))
    checkApart(aliasingBetween(geometry, source.geometry, size, from.end - 1 - to.begin), 'the source');
  const claims = [to, from];
  yield* submit({ claims, plan: (device) => stridedPlan(device, claims, geometry, source.geometry, size) }, wait);
}

/** A row-major copy in a vector of its own. */
export function* contiguous(source: Strided, wait: Wait): Steps<Strided> {
  const { layout } = source.region;
  const geometry = new Geometry(source.geometry.shape);
  checkSize(geometry.count, 'the length of the copy', layout);
  const claims = [claimSpan(source, READ)];
  const plan = (device: number): Plan => stridedPlan(device, claims, geometry, source.geometry, layout.size);
  const { results } = yield* submit({ claims, plan, refusesRecording: true }, wait);
  return { region: ownerOf(results[0], layout), geometry };
}

/** Its elements in row-major order. They are put in that order where they are, so that no gaps cross the bus. */
export function* elementsInOrder(source: Strided, wait: Wait): Steps<HostArray<DType>> {
  const { isContiguous, begin, end, count } = source.geometry;
  if (isContiguous) return yield* toTypedArray(source.region.slice(begin, end), wait);
  checkArrayLength(source.region.layout, count);
  const { region } = yield* contiguous(source, wait);
  try {
    return yield* toTypedArray(region, wait);
  } finally {
    region.dispose();
  }
}
