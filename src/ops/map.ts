// `map` and `convert`.
import { optionNames } from '../errors/options.js';
import type { ScalarType } from '../types/dtypes.js';
import type { Layout } from '../types/layout.js';
import type { Steps, Wait } from '../wait/steps.js';
import { execute, resultOf } from './execute.js';
import { formulaOf } from './formula.js';
import { checkScalar, type Input, operandOf, scalarInput, scalarLayout } from './operands.js';
import type { Definition, OwnOptions } from './options.js';

/** Stores each of a source's values, in that type. */
export function store(name: string, source: Input, layout: Layout, out: unknown, wait: Wait): Steps<unknown> {
  return execute(
    {
      name,
      key: [layout.name],
      inputs: [source],
      outs: [out],
      results: ([shape]) => [{ layout, shape, isTensor: source.isTensor }],
      plan(plan, [shape]) {
        const values = plan.source(0);
        plan.map(shape, plan.target(0, { inPlaceWith: values }), values);
      },
    },
    wait,
    resultOf,
  );
}

export const CONVERT: Definition = {
  options: optionNames('out'),
  steps: (wait, { out }, value, dtype) =>
    store('convert', scalarInput(value, 'the source'), scalarLayout(dtype, 'convert'), out, wait),
};

/** The result's type, if the options tell it. */
export function dtypeOf({ dtype, out }: OwnOptions, call: string): ScalarType | undefined {
  if (dtype !== undefined) return scalarLayout(dtype, call).dtype as ScalarType;
  return out === undefined ? undefined : (checkScalar(operandOf(out, 'out'), 'out').layout.dtype as ScalarType);
}

export const MAP: Definition = {
  options: optionNames('dtype', 'precision', 'uses', 'out'),
  steps(wait, options, inputs, fn) {
    const { precision, uses, out } = options;
    const formula = formulaOf(inputs, fn, { dtype: dtypeOf(options, 'map'), precision, uses, call: 'map' });
    return store('map', formula, formula.layout, out, wait);
  },
};
