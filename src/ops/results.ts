// What the user gets for a new result.
import { Geometry } from '../tensor/geometry.js';
import { owningTensor } from '../tensor/tensor.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Result } from './operands.js';

export function wrapResult(region: Region, { shape, isTensor }: Result): unknown {
  return isTensor ? owningTensor(new UVec(region), new Geometry(shape)) : new UVec(region);
}
