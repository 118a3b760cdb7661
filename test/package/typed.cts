// A user's TypeScript, as CommonJS.
import assert from 'node:assert/strict';
import { UVec } from 'uvec';
import { configure } from 'uvec/emulator';

configure('emu:0', { copyDelayMs: 1 });
export const sevens: UVec<'int32'> = UVec.full('int32', 3, 7, { device: 'emu:0' });
assert.equal(sevens.get(2), 7);
// @ts-expect-error: the types are the real ones.
assert.throws(() => UVec.zeros('int33', 1), { code: /^ERR_UVEC_/ });
