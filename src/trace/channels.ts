// The diagnostics channels. A subscriber may call the library, so messages are kept until no step is half done.
import { type Channel, channel } from 'node:diagnostics_channel';
import type { Messages } from './messages.js';

const CHANNELS: Record<keyof Messages, Channel> = {
  copy: channel('uvec:copy'),
  wait: channel('uvec:wait'),
  launch: channel('uvec:launch'),
  evict: channel('uvec:evict'),
};

const { copy, wait, launch, evict } = CHANNELS;
const kept: [Channel, object][] = [];
let delivering = false;

export function hasSubscribers(): boolean {
  return copy.hasSubscribers || wait.hasSubscribers || launch.hasSubscribers || evict.hasSubscribers;
}

/** What a subscriber's own calls cause is not published, or that might never end. */
export function keepMessage<Kind extends keyof Messages>(kind: Kind, message: Messages[Kind]): void {
  if (CHANNELS[kind].hasSubscribers && !delivering) kept.push([CHANNELS[kind], message]);
}

export function deliverMessages(): void {
  if (kept.length === 0) return;
  delivering = true;
  try {
    for (const [to, message] of kept.splice(0)) to.publish(message);
  } finally {
    delivering = false;
  }
}
