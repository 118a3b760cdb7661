// A lease that its holder ends, for code that cannot use a callback.

import { type Device, deviceName, HOST } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { MODE_NAMES, type Mode, type ModeName, type Operand, READ } from '../lease/claim.js';
import { native } from '../native/calls.js';
import { UserLease } from '../run/user-lease.js';
import type { DType, HostArray, ReadonlyHostArray } from '../types/dtypes.js';
import { DevicePtr, DeviceSpan } from '../types/pointers.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../wait/steps.js';
import type { Region } from './region.js';

/** The array that a lease in mode `M` gives. */
export type ArrayFor<T extends DType, M extends ModeName> = M extends 'read' ? ReadonlyHostArray<T> : HostArray<T>;

export interface Lease<T extends DType = DType, M extends ModeName = ModeName> extends Disposable {
  readonly mode: M;
  readonly device: Device;
  readonly ptr: DevicePtr<T>;
  readonly span: DeviceSpan<T>;
  /** On the host only. */
  readonly array: ArrayFor<T, M> | undefined;
  /** On a GPU only: the `CUstream` on which work is ordered like a kernel's. */
  readonly stream: bigint | undefined;
  readonly released: boolean;
  release(): void;
  /** Releases it, and poisons the range if it was to be written. */
  abort(): void;
}

/** Under a lease on the range that is open on `device`. */
export function spanOf({ layout }: Region, { storage, begin, end, mode }: Operand, device: number): DeviceSpan {
  const mirror = begin === end ? 0n : native.residency.mirrorAddress(storage.id, device);
  if (begin < end && mirror === 0n) fail('DEVICE_LOST', `${deviceName(device)} has faulted since the lease began.`);
  const ptr = DevicePtr.from(mirror && mirror + BigInt(begin), layout.dtype);
  return DeviceSpan.from(ptr, (end - begin) / layout.size, { writable: mode !== READ });
}

class HeldLease implements Lease {
  readonly mode: ModeName;
  readonly device: Device;
  readonly ptr: DevicePtr;
  readonly span: DeviceSpan;
  readonly array: HostArray<DType> | undefined;
  readonly stream: bigint | undefined;
  #userLease: UserLease | undefined;

  constructor(region: Region, userLease: UserLease) {
    const { device } = userLease;
    const [claim] = userLease.claims;
    this.mode = MODE_NAMES[claim.mode];
    this.device = deviceName(device);
    this.span = spanOf(region, claim, device);
    this.ptr = this.span.ptr;
    this.array = device === HOST ? region.hostArray(claim) : undefined;
    this.stream = userLease.lendStream();
    this.#userLease = userLease;
  }

  get released(): boolean {
    return this.#userLease === undefined;
  }

  release(): void {
    this.#end('done');
  }

  abort(): void {
    this.#end('aborted');
  }

  [Symbol.dispose](): void {
    this.release();
  }

  #end(ending: 'done' | 'aborted'): void {
    const userLease = this.#userLease;
    this.#userLease = undefined;
    userLease?.close(ending);
  }
}

export function modeNumber(mode: unknown): Mode {
  const number = MODE_NAMES.indexOf(mode as ModeName);
  if (number < 0) fail('ARGUMENT', `${show(mode)} is no mode. Use 'read', 'write' or 'overwrite'.`);
  return number as Mode;
}

/**
 * This many calls in a row are granted before they return even when the event loop is due a turn, as programs may
 * expect.
 */
const MOST_OVERDUE_LEASES = 16;
let overdueLeases = 0;

/** The event loop must not turn under the lease, so it turns beforehand, while the request is announced. */
function* yieldInLongLoop(request: UserLease, wait: Wait): Steps<void> {
  overdueLeases = isTurnDue() ? overdueLeases + 1 : 0;
  if (overdueLeases <= MOST_OVERDUE_LEASES) return;
  try {
    if (request.tryGrant(false)) request.suspend();
    yield* yieldToEventLoop(wait);
  } catch (error) {
    request.release();
    throw error;
  }
}

export function* takeLease(region: Region, mode: ModeName, wait: Wait): Steps<Lease> {
  const { device = HOST, blocking } = wait;
  const claim = device === HOST ? region.hostClaim(modeNumber(mode)) : region.userClaim(modeNumber(mode));
  const request = new UserLease([claim], device, true, blocking);
  if (!blocking) yield* yieldInLongLoop(request, wait);
  const userLease = yield* request.openOrSnapshot(wait);
  try {
    return new HeldLease(region, userLease);
  } catch (error) {
    userLease.close('failed');
    throw error;
  }
}
