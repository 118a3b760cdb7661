// UVEC_CHECK=1: finding stray writes, by comparing host mirrors with their guard copies. See native/residency/guard_copies.h.

import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import type { ByteRange } from './extents.js';

export const CHECKING: boolean = native.session.checking;

export const AFTER_RELEASE = 'through an array whose lease had ended, or under a read lease';
export const UNDER_READ = 'under a read lease';

export function checkGuardCopies(ranges: readonly ByteRange[], how: typeof AFTER_RELEASE | typeof UNDER_READ): void {
  for (const { storage, begin, end } of ranges) {
    const byte = native.residency.findStrayWrite(storage.id, begin, Math.min(end, storage.byteLength));
    if (byte < 0) continue;
    fail(
      'READONLY',
      `UVEC_CHECK: byte ${byte} of the vector was written ${how}. Write only inside write() or overwrite().`,
    );
  }
}
