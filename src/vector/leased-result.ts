// UVEC_CHECK=1: a warning when a callback returns memory that is good only while its lease lasts.
import { isMap, isSet } from 'node:util/types';
import { HOST } from '../device/devices.js';
import { warnOnce } from '../errors/warnings.js';
import type { UserLease } from '../run/user-lease.js';
import { RecordArray } from '../types/record-array.js';

/** Of the objects in one result, so that a large one costs little. */
const MOST_OBJECTS = 1000;

function* viewsIn(result: unknown): Generator<ArrayBufferView> {
  const objects = new Set([result]);
  for (const value of objects) {
    if (typeof value !== 'object' || value === null) continue;
    if (ArrayBuffer.isView(value)) yield value;
    else if (value instanceof RecordArray) yield value.bytes;
    else {
      // Getters are the user's code, which must not run on this account.
      const properties = (): unknown[] =>
        Object.values(Object.getOwnPropertyDescriptors(value)).map((each) => each.value);
      for (const child of Array.isArray(value) || isMap(value) || isSet(value) ? value.values() : properties()) {
        if (typeof child === 'object' && objects.size < MOST_OBJECTS) objects.add(child);
      }
    }
  }
}

/** To be called before the lease ends. */
export function warnOfLeasedResult(result: unknown, { device, claims }: UserLease, call: string): void {
  if (device !== HOST) return;
  for (const { buffer, byteLength } of viewsIn(result)) {
    if (byteLength === 0 || !claims.some(({ storage, bytes }) => bytes > 0 && storage.hostMirror().buffer === buffer))
      continue;
    warnOnce(
      'UVEC_LEASED_RESULT',
      `the callback of ${call}() returned an array over leased memory, which is good only until the callback ends. ` +
        'Return a copy, as with slice().',
    );
    return;
  }
}
