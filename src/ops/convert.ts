import { checkOptions, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { SCALARS } from '../types/scalars.js';
import type { Steps } from '../wait/steps.js';
import { execute, first } from './execute.js';
import type { Operation } from './job.js';
import { countOf, scalarOperand, typeCode } from './operands.js';
import type { AnyOptions } from './options.js';

/** As in native/kernels/ops/convert.cu. */
const ELEMENTS_PER_BLOCK = 2048;

export function convert(value: unknown, dtype: unknown, options: AnyOptions, blocking: boolean): Steps<unknown> {
  const source = scalarOperand(value, 'the source');
  const from = source.region.layout;
  const layout = SCALARS.get(dtype) ?? fail('DTYPE', `convert takes the name of a scalar type, not ${show(dtype)}.`);
  const operation: Operation = {
    name: 'convert',
    inputs: [source],
    outs: [checkOptions(options).out],
    results: ([shape]) => [{ layout, shape, isTensor: source.geometry !== undefined }],
    plan(plan, [shape]) {
      const count = countOf(shape);
      if (count === 0) return;
      const [input, output] = [plan.input(0), plan.output(0)];
      const isWide = [from, layout].every(({ name }) => name.endsWith('int64'));
      const numbers = [count, typeCode(layout), typeCode(from)];
      if (from.name === layout.name) plan.copy(output, input);
      else plan.launch(isWide ? 'convert_wide' : 'convert', [output, input], numbers, count / ELEMENTS_PER_BLOCK);
    },
  };
  return execute(operation, options, blocking, first);
}
