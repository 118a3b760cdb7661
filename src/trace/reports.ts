// Sending a message to its channel, and to the trace if UVEC_TRACE names one.
import { threadId } from 'node:worker_threads';
import { native } from '../native/calls.js';
import { now } from '../native/clock.js';
import { findCause } from './cause.js';
import { hasSubscribers, keepMessage } from './channels.js';
import type { Cause, Messages, WaitMessage } from './messages.js';

const TRACING = native.session.tracing;

/** Nothing is reported, or gathered for a report, unless this is true. */
export function isObserved(): boolean {
  return TRACING || hasSubscribers();
}

type Details<Kind extends keyof Messages> = Omit<Messages[Kind], keyof Cause>;

/** When something took place on this thread, by `now`. Or the index of an activity that the addon has queued, and times itself. */
export type Timing = { since: number; until?: number; overlapping?: boolean } | { activity: number };

let lastOverlapping = 0;

/** JSON leaves two line separators as they are, and some readers break lines there. */
function toLine(event: object): string {
  return JSON.stringify(event).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
}

function trace(name: string, cat: string, args: object, timing: Timing): void {
  if ('activity' in timing) {
    native.trace.traceActivity(timing.activity, toLine({ name, cat, args: { ...args, thread: threadId } }));
    return;
  }
  const { since, until = now(), overlapping } = timing;
  const [ts, end] = [since, until].map((ms) => Math.round(ms * 1e6) / 1e3);
  const event = { name, cat, pid: process.pid, tid: threadId, ts, args: { ...args, thread: threadId } };
  if (!overlapping) {
    native.trace.trace(toLine({ ...event, ph: 'X', dur: Math.round((end - ts) * 1e3) / 1e3 }));
    return;
  }
  const id = `${threadId}.${++lastOverlapping}`;
  native.trace.trace(toLine({ ...event, ph: 'b', id }));
  native.trace.trace(toLine({ ...event, ph: 'e', id, ts: end, args: undefined }));
}

export function report<Kind extends keyof Messages>(
  kind: Kind,
  title: string,
  details: Details<Kind>,
  timing: Timing,
  cause: Cause = findCause(),
): void {
  const message = { ...details, ...cause } as Messages[Kind];
  keepMessage(kind, message);
  if (TRACING) trace(title, kind, message, timing);
}

/** Reports the time that `steps` take. */
export function* reportedWait<Yield>(
  steps: Generator<Yield, void, unknown>,
  details: Omit<Details<'wait'>, 'ms'>,
): Generator<Yield, void, unknown> {
  const [since, cause] = [now(), findCause()];
  try {
    yield* steps;
  } finally {
    const until = now();
    const timed: Omit<WaitMessage, keyof Cause> = { ...details, ms: until - since };
    report('wait', `wait for a ${details.reason}`, timed, { since, until, overlapping: !details.blocking }, cause);
  }
}
