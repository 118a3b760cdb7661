// The constants that the addon has too, for the test that compares them. They are not exported one by one, because V8
// does not fold a bundle's exported constants into the fast paths.
import { VERDICT_BYTES } from '../copy/workspace.js';
import { DEVICE_COUNT, FIRST_CUDA, FIRST_EMULATED, HOST } from '../device/devices.js';
import { OVERWRITE, PATCH, READ, WRITE } from '../lease/claim.js';
import * as controlBlock from '../lease/control-block.js';
import { DONE, FULL_ARENA, OPERAND_NUMBERS, STALE } from '../native/calls.js';
import { BUFFER, EXPORTABLE, EXPOSED, UNFINISHED } from '../residency/new-storage.js';
import { BACKGROUND, INLINE, QUEUE } from '../run/builtin.js';

export function sharedConstants(): Record<string, unknown> {
  return {
    ...controlBlock,
    ...{ DONE, STALE, READ, WRITE, OVERWRITE, PATCH, OPERAND_NUMBERS, FULL_ARENA, QUEUE, BACKGROUND, INLINE },
    ...{ HOST, FIRST_EMULATED, FIRST_CUDA, DEVICE_COUNT, BUFFER, UNFINISHED, EXPOSED, EXPORTABLE, VERDICT_BYTES },
  };
}
