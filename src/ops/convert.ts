import { optionNames } from '../errors/options.js';
import { CONVERTED_PER_BLOCK, ConvertParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { planFlatCopy } from '../run/copy-plan.js';
import { bytesOf, type Plan } from '../run/plan.js';
import type { Layout } from '../types/layout.js';
import { execute, type Operation, resultOf } from './execute.js';
import { scalarLayout, scalarOperand, typeCode } from './operands.js';
import type { Definition } from './options.js';

export function planConvert(plan: Plan, target: Part, to: Layout, source: Part, from: Layout): void {
  const count = bytesOf(source) / from.size;
  const kernel = [from, to].every(({ name }) => name.endsWith('int64')) ? 'convert_wide' : 'convert';
  const params = { target, source, count, targetType: typeCode(to), sourceType: typeCode(from) };
  if (from.name === to.name) planFlatCopy(plan, target, source);
  else if (count > 0) plan.launch(kernel, ConvertParams, params, count / CONVERTED_PER_BLOCK);
}

export const CONVERT: Definition = {
  options: optionNames('out'),
  steps(wait, { out }, value, dtype) {
    const source = scalarOperand(value, 'the source');
    const layout = scalarLayout(dtype, 'convert');
    const operation: Operation = {
      name: 'convert',
      key: [layout.name],
      inputs: [source],
      outs: [out],
      results: ([shape]) => [{ layout, shape, isTensor: source.geometry !== undefined }],
      plan: (plan) => planConvert(plan, plan.output(0), layout, plan.input(0), source.region.layout),
    };
    return execute(operation, wait, resultOf);
  },
};
