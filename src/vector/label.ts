// A vector's name in traces and diagnostics. All views and threads see the same one.

import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import type { Region } from './region.js';

export const LONGEST_LABEL = 256;

export function checkLabel(label: unknown): string | undefined {
  if (label === undefined || (typeof label === 'string' && label.length <= LONGEST_LABEL)) return label;
  return fail('ARGUMENT', `a label must be text of at most ${LONGEST_LABEL} characters, not ${show(label)}.`);
}

export function labelOf({ storage }: Region): string | undefined {
  return (storage && native.trace.label(storage.id)) ?? undefined;
}

export function setLabel(region: Region, label: unknown): void {
  region.checkWritable();
  native.trace.setLabel(region.live().id, checkLabel(label) ?? '');
}
