import { checkOptions, optionNames } from '../errors/options.js';
import type { Part } from '../run/builtin.js';
import type { Layout } from '../types/layout.js';
import type { Steps } from '../wait/steps.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { countOf, scalarLayout, scalarOperand, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';
import type { Plan } from './plan.js';

/** As in native/kernels/ops/convert.cu. */
const ELEMENTS_PER_BLOCK = 2048;
const OPTIONS = optionNames('out');

export function planConvert(plan: Plan, target: Part, to: Layout, source: Part, from: Layout): void {
  const count = (source.end - source.begin) / from.size;
  const isWide = [from, to].every(({ name }) => name.endsWith('int64'));
  const numbers = [count, typeCode(to), typeCode(from)];
  if (from.name === to.name) plan.copy(target, source);
  else plan.launch(isWide ? 'convert_wide' : 'convert', [target, source], numbers, count / ELEMENTS_PER_BLOCK);
}

export function convert(value: unknown, dtype: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const source = scalarOperand(value, 'the source');
  const layout = scalarLayout(dtype, 'convert');
  const operation: Operation = {
    name: 'convert',
    inputs: [source],
    outs: [checkOptions(options, OPTIONS).out],
    results: ([shape]) => [{ layout, shape, isTensor: source.geometry !== undefined }],
    plan(plan, [shape]) {
      if (countOf(shape) > 0) planConvert(plan, plan.output(0), layout, plan.input(0), source.region.layout);
    },
  };
  return execute(operation, options, blocking, first);
}
