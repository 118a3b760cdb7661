// Removes the instructions and the parameters that nothing needs.
import {
  flatten,
  hasEffect,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Statement,
  type Value,
  type Work,
} from '../ir/ir.js';

/** It changes the kernel that it is given. */
export function* prune(kernel: Kernel): Work<Kernel> {
  const needed = new Set<Value>();
  /** For each parameter, all that is passed for it. */
  const sources = new Map<Value, Value[]>();
  const passes: [passing: Jump | Loop, taking: Label | Loop][] = [];
  for (const statement of flatten(kernel.body)) {
    if (statement.kind === 'value' && hasEffect(statement)) needed.add(statement);
    if (statement.kind !== 'jump' && statement.kind !== 'loop') continue;
    if (statement.kind === 'jump' && statement.when) needed.add(statement.when);
    const taking = statement.kind === 'jump' ? statement.to : statement;
    passes.push([statement, taking]);
    for (const [at, parameter] of taking.parameters.entries())
      sources.get(parameter)?.push(statement.args[at]) ?? sources.set(parameter, [statement.args[at]]);
    yield;
  }
  for (const value of needed) {
    for (const input of sources.get(value) ?? value.inputs) needed.add(input);
    yield;
  }

  const isKept = (statement: Statement): boolean => statement.kind !== 'value' || needed.has(statement);
  for (const [passing, { parameters }] of passes)
    passing.args = passing.args.filter((_, at) => needed.has(parameters[at]));
  for (const taking of new Set(passes.map(([, each]) => each))) {
    taking.parameters = taking.parameters.filter(isKept);
    if (taking.kind === 'loop') taking.body = taking.body.filter(isKept);
    yield;
  }
  return Object.assign(kernel, { setup: kernel.setup.filter(isKept), body: kernel.body.filter(isKept) });
}
