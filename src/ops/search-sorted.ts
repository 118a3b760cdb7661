import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import type { ScalarType } from '../types/dtypes.js';
import { type Definition, oneCommand } from './definition.js';
import { promotedFloat } from './element-functions.js';
import { checkIndexFits, indexLayout, scalarInput } from './operands.js';

/** The type in which NumPy would compare the two, or a wider one. */
function comparedAs(a: string, b: string): ScalarType {
  const float = promotedFloat([a, b]);
  if (float) return float === 'float64' ? float : 'float32';
  if (a === b || (a !== 'uint64' && b !== 'uint64')) return a === b ? (a as ScalarType) : 'int64';
  return a[0] === b[0] ? 'uint64' : 'float64';
}

export const SEARCH_SORTED: Definition = oneCommand(
  optionNames('side', 'indexType', 'out'),
  ({ side = 'left', indexType, out }, sortedValue, value) => {
    const [sorted, values] = [scalarInput(sortedValue, 'the sorted source'), scalarInput(value, 'the values')];
    if (side !== 'left' && side !== 'right') fail('ARGUMENT', `side must be 'left' or 'right', not ${show(side)}.`);
    const layout = indexLayout(indexType);
    return {
      name: 'searchSorted',
      key: [side, layout.size],
      inputs: [sorted, values],
      outs: [out],
      results([own, shape]) {
        if (own.length !== 1)
          fail('LENGTH', `the sorted source must have one axis, but its shape is [${own.join(', ')}].`);
        return [{ layout: checkIndexFits(layout, own[0]), shape, isTensor: values.isTensor }];
      },
      plan(plan, [[length], shape]) {
        const how = { compared: comparedAs(sorted.layout.name, values.layout.name), isRight: side === 'right' };
        const search = {
          sorted: plan.elements(0),
          length,
          shape,
          values: plan.source(1),
          target: plan.target(0),
          ...how,
        };
        loadCompiler().planSearch(plan.planner, search);
      },
    };
  },
);
