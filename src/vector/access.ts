// Leases on several vectors at once, all or none.

import { type Device, deviceName, deviceNumber, HOST } from '../device/devices.js';
import { checkEntries, isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Claim, ModeName } from '../lease/claim.js';
import { UserLease } from '../run/user-lease.js';
import type { DType } from '../types/dtypes.js';
import type { DeviceSpan } from '../types/pointers.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { checkCallback, within } from './callbacks.js';
import { type ArrayFor, modeNumber, spanOf } from './lease.js';
import { type Region, regionOf } from './region.js';
import type { ReadonlyUVec, UVec } from './uvec.js';

// biome-ignore lint/suspicious/noExplicitAny: a vector of any one element type, which no supertype expresses
type AnyType = any;

export type AccessRequest = { read: ReadonlyUVec<AnyType> } | { write: UVec<AnyType> } | { overwrite: UVec<AnyType> };
export type AccessRequests = Record<string, AccessRequest>;

type DTypeIn<R> = R[keyof R] extends { dtype: infer T extends DType } ? T : never;
export type AccessArrays<R extends AccessRequests> = { [K in keyof R]: ArrayFor<DTypeIn<R[K]>, keyof R[K] & ModeName> };
export type AccessSpans<R extends AccessRequests> = { [K in keyof R]: DeviceSpan<DTypeIn<R[K]>> };

export interface DeviceContext {
  /** The `CUstream` on which work is ordered like a kernel's. Undefined on the host. */
  readonly stream: bigint | undefined;
}

type Callback = (values: never, context: DeviceContext) => unknown;

/** The one property of `{ read: x }` and its like. */
export function soleMode(request: unknown, name: string): [ModeName, unknown] {
  const entries = isObject(request) ? Object.entries(request).filter(([, value]) => value !== undefined) : [];
  if (entries.length !== 1) {
    fail('ARGUMENT', `${name} must be { read: … }, { write: … } or { overwrite: … }, not ${show(request)}.`);
  }
  return entries[0] as [ModeName, unknown];
}

function* accessAll(
  device: number,
  as: 'arrays' | 'spans',
  requests: AccessRequests,
  fn: Callback,
  wait: Wait,
): Steps<unknown> {
  const caller = as === 'arrays' ? 'access' : 'accessOn';
  if (as === 'spans') wait.stream?.checkDevice(deviceName(device));
  const entries = checkEntries(requests, 'the vectors', '{ x: { read: x } }').map(
    ([name, request]): [string, Region, Claim] => {
      const [mode, vector] = soleMode(request, show(name));
      const number = modeNumber(mode);
      const region = regionOf(vector, show(name));
      return [name, region, as === 'arrays' ? region.hostClaim(number) : region.userClaim(number)];
    },
  );
  checkCallback(fn, caller, wait.blocking);
  const claims = entries.map(([, , claim]) => claim);
  const userLease = yield* new UserLease(claims, device, as === 'spans', wait.blocking).openOrSnapshot(wait);
  return yield* within(userLease, caller, (arrays) => {
    const values = entries.map(([name, region], index) => {
      const claim = userLease.claims[index];
      if (as === 'spans') return [name, spanOf(region, claim, device)];
      arrays.push(region.hostArray(claim));
      return [name, arrays[index]];
    });
    return fn(Object.fromEntries(values) as never, { stream: userLease.lendStream() });
  });
}

/** Calls `fn` with the host arrays of several vectors. */
export function access<R extends AccessRequests, Result>(
  requests: R,
  fn: (arrays: AccessArrays<R>) => Result,
  wait?: WaitOptions,
): Result {
  return run(accessAll(HOST, 'arrays', requests, fn, Wait.from(wait, true))) as Result;
}

export function accessAsync<R extends AccessRequests, Result>(
  requests: R,
  fn: (arrays: AccessArrays<R>) => Result,
  wait?: AsyncWaitOptions,
): Promise<Awaited<Result>> {
  return runAsync(() => accessAll(HOST, 'arrays', requests, fn, Wait.from(wait, false))) as Promise<Awaited<Result>>;
}

/** Calls `fn` with spans on a device, for other CUDA libraries. The device's primary context is current. */
export function accessOn<R extends AccessRequests, Result>(
  device: Device,
  requests: R,
  fn: (spans: AccessSpans<R>, context: DeviceContext) => Result,
  wait?: WaitOptions,
): Result {
  return run(accessAll(deviceNumber(device), 'spans', requests, fn, Wait.from(wait, true))) as Result;
}

export function accessOnAsync<R extends AccessRequests, Result>(
  device: Device,
  requests: R,
  fn: (spans: AccessSpans<R>, context: DeviceContext) => Result,
  wait?: AsyncWaitOptions,
): Promise<Awaited<Result>> {
  const start = (): Steps<unknown> => accessAll(deviceNumber(device), 'spans', requests, fn, Wait.from(wait, false));
  return runAsync(start) as Promise<Awaited<Result>>;
}
