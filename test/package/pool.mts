// A user's pool whose worker is TypeScript, under tsx.
import assert from 'node:assert/strict';
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';

const pool = new UVecPool<typeof import('./worker.mjs')>({ filename: new URL('worker.mts', import.meta.url).href });
const v = UVec.full('int32', 3, 7, { device: 'emu:0' });
assert.equal(await pool.run({ v }), 8);
assert.equal(v.get(0), 8);
await pool.close();
