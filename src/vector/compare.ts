// Equality and hashing by the bits of the elements, padding left out, on a device that has the data.

import { HOST } from '../device/devices.js';
import { isError } from '../errors/error.js';
import { type Claim, READ, WRITE } from '../lease/claim.js';
import { DONE } from '../native/calls.js';
import { deviceOfData, devicesIn, validMask } from '../residency/extents.js';
import { queueBuiltin } from '../run/builtin.js';
import { runOperation } from '../run/operation.js';
import { SmallBuffer } from '../run/small-buffer.js';
import type { Layout } from '../types/layout.js';
import type { Steps, Wait } from '../wait/steps.js';
import { copyToArray } from './arrays.js';
import { type Region, regionOf } from './region.js';

/** A GPU that holds all of the ranges, else the host if it does, else wherever most of them is. */
function meetingPlace(claims: readonly Claim[]): number {
  const common = devicesIn(claims.reduce((mask, claim) => mask & validMask(claim), -1));
  return common.at(-1) ?? deviceOfData(claims);
}

/** The sum at zero, then the mask, as DigestParams in native/kernels/params.h has them. */
function initialResult({ mask }: Layout): Uint8Array {
  return mask ? Buffer.concat([Buffer.alloc(8), Buffer.alloc(mask.length + 8, mask)]) : Buffer.alloc(8);
}

/** The kernel's sum; or undefined, with nothing copied, if the lengths differ. */
function* digest(claims: readonly Claim[], layout: Layout, wait: Wait, on?: number): Steps<bigint | undefined> {
  const result = new SmallBuffer(initialResult(layout));
  const scalars = new Uint8Array(BigUint64Array.of(BigInt(layout.mask?.length ?? 0)).buffer);
  let comparable = true;
  try {
    yield* runOperation(claims, undefined, wait, () => {
      comparable = claims.every((claim) => claim.bytes === claims[0].bytes);
      if (!comparable) return DONE;
      const device = on ?? wait.stream?.device ?? meetingPlace(claims);
      const status = result.upload(device, wait);
      if (status !== DONE) return status;
      const operands = [result.claim(WRITE), claims[0], claims[1] ?? result.claim(READ, 0)];
      return queueBuiltin(operands, [{ kernel: 'uvec_digest', scalars, bytesPerThread: 8 }], device, wait);
    });
    if (!comparable) return undefined;
    const sum = Buffer.alloc(8);
    yield* copyToArray(result.claim(READ, 8), wait, () => sum);
    return sum.readBigUint64LE();
  } catch (error) {
    if (on === HOST || !isError(error, 'OUT_OF_MEMORY')) throw error;
    return yield* digest(claims, layout, wait, HOST);
  } finally {
    result.dispose();
  }
}

export function* equals(region: Region, value: unknown, wait: Wait): Steps<boolean> {
  const other = regionOf(value, 'the other vector');
  const claims = [region.range(), other.range()];
  return region.layout.name === other.layout.name && (yield* digest(claims, region.layout, wait)) === 0n;
}

export function* hash(region: Region, wait: Wait): Steps<bigint> {
  const claim = region.claim(READ);
  const sum = (yield* digest([claim], region.layout, wait)) as bigint;
  return BigInt.asUintN(64, sum + BigInt(claim.bytes)); // the last word is filled up with zeros
}
