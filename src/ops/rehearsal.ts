// What uvec/ops rehearses while a GPU starts. See device/rehearsals.ts. It also loads the compiler, which most first
// calls need.
import { rehearsals } from '../device/rehearsals.js';
import { UVec } from '../vector/uvec.js';
import { call, type Definition } from './definition.js';
import { GATHER } from './indexed.js';
import { MAP } from './map.js';
import { MEAN } from './reduce.js';
import { NONZERO } from './select.js';
import { TOP_K } from './top-k.js';

rehearsals.push(function* () {
  const [x, indices] = [UVec.zeros('float32', 4), UVec.zeros('int32', 4)];
  try {
    const calls: [Definition, object | undefined, ...unknown[]][] = [
      [MEAN, { axis: 0 }, x.tensor([2, 2])],
      [MAP, undefined, { x }, ({ x }: { x: number }) => x],
      [GATHER, { outOfRange: 'error' }, x, indices],
      [NONZERO, undefined, indices],
      [TOP_K, { largest: true }, x, 1],
    ];
    for (;;) {
      for (const [definition, ...given] of calls) (call(definition, ...given) as UVec).dispose();
      yield;
    }
  } finally {
    x.dispose();
    indices.dispose();
  }
});
