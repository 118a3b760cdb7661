// Checked functions become one program, with a copy of a helper for each call. It refuses what
// depends on the parameters, such as a store to a vector that is only read.

import { refuse } from '../../refusal.js';
import type { CheckedFunction } from '../check.js';
import type { Parameter, Program } from '../graph.js';
import { lowerArguments } from './arguments.js';
import { Arrays } from './arrays.js';
import { Builder } from './builder.js';
import { HALF_CONVERSIONS, unaryFunction } from './globals.js';
import type { Callable, Namespace } from './operands.js';
import { Body } from './statements.js';

export function lower(
  each: CheckedFunction,
  helpers: ReadonlyMap<string, CheckedFunction>,
  parameters: readonly Parameter[],
): Program {
  const start = each.locate(each.tree.params[1] ?? each.tree);
  const builder = new Builder(start);
  const arrays = new Arrays(builder);

  const inlined = (helper: CheckedFunction): Callable => ({
    op: 'callable',
    call(args) {
      const wrong = args.find(({ value }) => value.op === 'callable' || value === helpersObject);
      if (wrong) refuse(wrong.at, 'a helper takes no functions', 'Call the function in each, and pass its result');
      return new Body(helper, builder, arrays).lower(args.map(({ value }) => value));
    },
  });
  const callables = new Map([
    ...HALF_CONVERSIONS.map((name) => [name, unaryFunction(builder, name)] as const),
    ...[...helpers].map(([name, helper]) => [name, inlined(helper)] as const),
  ]);
  const helpersObject: Namespace = {
    op: 'namespace',
    member: (name, at) => callables.get(name) ?? refuse(at, `there is no helper ${name}`, 'Add it to helpers'),
  };

  const args = [builder.apply('index'), lowerArguments(builder, parameters, start), helpersObject];
  new Body(each, builder, arrays).lower(args);
  return { parameters, blocks: builder.finish() };
}
