// Equality and hashing by the bits of the elements, padding left out, on a device that has the data.
import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import type { Claim } from '../lease/claim.js';
import { DigestParams } from '../native/generated/kernels.js';
import { validMask } from '../residency/extents.js';
import { Plan, stridingBlocks } from '../run/plan.js';
import { submit } from '../run/submit.js';
import type { Layout } from '../types/layout.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Region, regionOf } from './region.js';

/** Ranges of different lengths get no launch, and so no verdict. */
function planDigest(device: number, claims: readonly Claim[], { mask }: Layout): Plan {
  const plan = new Plan(device, claims);
  const [first, second] = claims.map((_, at) => plan.whole(at));
  if (second && second.end !== first.end) return plan;
  // The sum begins at zero, and the mask follows it.
  const result = mask
    ? plan.constant(Buffer.concat([Buffer.alloc(8), Buffer.alloc(mask.length + 8, mask)]))
    : plan.filled(8);
  plan.launch(
    'digest',
    DigestParams,
    { result, first, second, maskPeriod: mask?.length },
    stridingBlocks(first.end / 8),
  );
  plan.verdict = { ...result, end: result.begin + 8 };
  return plan;
}

function* digest(claims: readonly Claim[], layout: Layout, wait: Wait): Steps<bigint | undefined> {
  const plan = (device: number): Plan =>
    Plan.kept('digest', [device, layout.name, claims[0].bytes, claims[1]?.bytes], claims, () =>
      planDigest(device, claims, layout),
    );
  try {
    return (yield* submit({ claims, plan, refusesRecording: true }, wait)).verdict?.[0];
  } catch (error) {
    if (wait.device === HOST || !isError(error, 'OUT_OF_MEMORY')) throw error;
    return yield* digest(claims, layout, wait.on(HOST));
  }
}

export function* equals(region: Region, value: unknown, wait: Wait): Steps<boolean> {
  const other = regionOf(value, 'the other vector');
  const claims = [region.range(), other.range()];
  if (region.layout.name !== other.layout.name) return false;
  const meetOnHost = wait.device === undefined && (validMask(claims[0]) & validMask(claims[1])) === 1 << HOST;
  return (yield* digest(claims, region.layout, meetOnHost ? wait.on(HOST) : wait)) === 0n;
}

export function* hash(region: Region, wait: Wait): Steps<bigint> {
  const claim = region.range();
  const sum = (yield* digest([claim], region.layout, wait)) as bigint;
  return BigInt.asUintN(64, sum + BigInt(claim.bytes)); // the last word is filled up with zeros
}
