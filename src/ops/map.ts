// `map` and `convert`.
import { optionNames } from '../errors/options.js';
import type { ScalarType } from '../types/dtypes.js';
import type { Layout } from '../types/layout.js';
import { type Definition, oneCommand } from './definition.js';
import { type Operation, resultOf } from './execute.js';
import { formulaOf } from './formula.js';
import { checkScalar, type Input, operandOf, scalarInput, scalarLayout } from './operands.js';
import type { OwnOptions } from './options.js';

/** Stores each of a source's values, in that type. */
export function storing(name: string, source: Input, layout: Layout, out?: unknown): Operation {
  return {
    name,
    key: [layout.name],
    inputs: [source],
    outs: [out],
    results: ([shape]) => [{ layout, shape, isTensor: source.isTensor }],
    plan(plan, [shape]) {
      const values = plan.source(0);
      plan.map(shape, plan.target(0, { inPlaceWith: values }), values);
    },
  };
}

export const CONVERT: Definition = oneCommand(optionNames('out'), ({ out }, value, dtype) =>
  storing('convert', scalarInput(value, 'the source'), scalarLayout(dtype, 'convert'), out),
);

/** The result's type, if the options tell it. */
export function dtypeOf({ dtype, out }: OwnOptions, call: string): ScalarType | undefined {
  if (dtype !== undefined) return scalarLayout(dtype, call).dtype as ScalarType;
  return out === undefined ? undefined : (checkScalar(operandOf(out, 'out'), 'out').layout.dtype as ScalarType);
}

function mapping(options: OwnOptions, inputs: unknown, fn: unknown): Operation {
  const { precision, uses, out } = options;
  const formula = formulaOf(inputs, fn, { dtype: dtypeOf(options, 'map'), precision, uses, call: 'map' });
  return storing('map', formula, formula.layout, out);
}

export const MAP: Definition = oneCommand(optionNames('dtype', 'precision', 'uses', 'out'), mapping, resultOf, true);
