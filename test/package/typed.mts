// A user's TypeScript, as an ES module that takes a vector from CommonJS.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { UVec } from 'uvec';

const { sevens }: typeof import('./typed.cjs') = createRequire(import.meta.url)('./typed.cts');
const copy: UVec<'int32'> = UVec.zeros('int32', 3);
copy.copyFrom(sevens);
assert.equal(copy.get(2), 7);
