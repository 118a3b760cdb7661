// Stores a source's value at each place.
import { countOf } from '../../types/counting.js';
import { isFloat } from '../ir/ir.js';
import { withPlainNan } from './conversions.js';
import type { Recipe } from './generate.js';
import type { Elements, Planner, Shape, Values } from './job.js';
import { Sweep } from './sweep.js';

const MAP: Recipe<{ hasPlainNans: boolean }> = {
  name: 'map',
  build(team, { hasPlainNans }) {
    team.write('target', (pack) =>
      pack
        .values('source')
        .map((value) => (hasPlainNans && isFloat(value.type) ? withPlainNan(team.code, value) : value)),
    );
  },
};

/** The source is converted to the target's type. */
export function planMap(planner: Planner, shape: Shape, target: Elements, given: Values): void {
  if (countOf(shape) === 0) return;
  const { dtype } = target;
  const source: Values = given.dtype === dtype ? given : { kind: 'conversion', dtype, inputs: [given] };
  const hasPlainNans = source !== given && given.dtype.includes('float');
  new Sweep(planner, { shape, purpose: 'map', sources: { source, target }, leader: target }).add(MAP, { hasPlainNans });
}
