// A user's application, for a bundler.
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';

console.log(UVec.full('int32', 3, 7, { device: 'emu:0' }).get(2), UVecPool.name);
