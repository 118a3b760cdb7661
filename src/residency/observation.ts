// Turning what happens to vectors into messages. Call these only while `isObserved` is true.

import { deviceName } from '../device/devices.js';
import { describeRecord } from '../lease/describe-record.js';
import type { LeaseRequest } from '../lease/lease-request.js';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { KERNEL, LAZY_COPY } from '../native/generated/layout.js';
import { findCause } from '../trace/cause.js';
import type { VectorRange, WaitMessage } from '../trace/messages.js';
import { isObserved, report, reportedWait, type Timing } from '../trace/reports.js';
import type { Steps } from '../wait/steps.js';
import type { ByteRange } from './extents.js';

function vectorRange(vector: number, begin: number, end: number): VectorRange {
  return { vector, label: native.trace.label(vector) ?? undefined, begin, end };
}

function rangeOf({ storage, begin, end }: ByteRange): VectorRange {
  return vectorRange(storage.id, begin, Math.min(end, Math.max(begin, storage.byteLength)));
}

const nameOf = ({ label, vector }: VectorRange): string => label ?? `vector ${vector}`;

let collecting = false;

/** Before a step: has the addon keep its activities, if anybody wants them, and tells whether it does. */
export function collectActivities(): boolean {
  if (collecting !== isObserved()) {
    collecting = !collecting;
    native.trace.collectActivities(collecting);
  }
  return collecting;
}

const activity = new Float64Array(11);

/** Reports the copies and kernels that the addon has queued since it was last asked. */
export function reportActivities(ranges: readonly ByteRange[], kernel?: string): void {
  for (let index = 0; native.trace.describeActivity(index, activity); index++) {
    const [kind, vector, begin, end, bytes, parts, source, target, isQueued, sinceNs, untilNs] = activity;
    const timing: Timing = isQueued
      ? { activity: index }
      : { since: now() - sinceNs / 1e6, until: now() - untilNs / 1e6 };
    if (kind === KERNEL) {
      reportLaunch(kernel, target, ranges, timing);
      continue;
    }
    const [range, from, to] = [vectorRange(vector, begin, end), deviceName(source), deviceName(target)];
    const details = { ...range, from, to, bytes, parts, lazy: kind === LAZY_COPY };
    report('copy', `${nameOf(range)}: ${from} → ${to}`, details, timing);
  }
  native.trace.collectActivities(collecting);
}

export function reportLaunch(
  name: string | undefined,
  device: number,
  ranges: readonly ByteRange[],
  timing: Timing,
): void {
  const cause = findCause();
  const kernel = name ?? cause.access;
  report('launch', kernel, { kernel, device: deviceName(device), vectors: ranges.map(rangeOf) }, timing, cause);
}

export function reportEviction(contents: ByteRange, device: number, spilled: boolean): void {
  const range = rangeOf(contents);
  report('evict', `evict ${nameOf(range)}`, { ...range, device: deviceName(device), spilled }, { since: now() });
}

/** The same steps, which report how long the request has had to wait if anybody wants to know. */
export function observedWait(steps: Steps<void>, reason: WaitMessage['reason'], request: LeaseRequest): Steps<void> {
  if (!isObserved()) return steps;
  const claim = reason === 'lease' ? request.obstructed : request.claims.at(0);
  const holder = reason === 'lease' ? describeRecord(request.obstacle) : undefined;
  return reportedWait(steps, { ...(claim && rangeOf(claim)), reason, holder, blocking: request.blocking });
}
