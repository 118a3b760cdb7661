// The functions that the third parameter of `each` always has. src/kernel/built-ins.ts has what they mean.
import { refuse } from '../../refusal.js';
import type { Node, Operator } from '../graph.js';
import type { Builder } from './builder.js';
import { numeric } from './globals.js';
import { type Callable, plainOf, refuseAs } from './operands.js';

const OF_NO_TERMS = { '+': 0, min: Infinity, max: -Infinity };

/** It is the plain loop, in a form that lets threads share it. See `lane` in graph.ts. */
function nestedLoop(builder: Builder, name?: keyof typeof OF_NO_TERMS): Callable {
  return {
    op: 'callable',
    call([count, inner], at) {
      if (builder.isNested) refuse(at, 'a nested loop cannot be inside another', 'Write a plain loop here');
      const remedy = 'Write a count and a function, as in parallelFor(n, (j) => { … })';
      if (!inner) refuse(at, 'the function of this loop is missing', remedy);
      if (inner.value.op !== 'callable') refuseAs('a function', inner.value, inner.at, remedy);
      const [bound, stride, counter, total] = [
        plainOf(count),
        builder.apply('stride'),
        { name: 'j' },
        { name: 'total' },
      ];
      builder.apply('barrier');
      builder.bindings.set(counter, builder.apply('lane')).set(total, builder.constant(name && OF_NO_TERMS[name]));
      builder.isNested = true;
      const loop = builder.openLoop([counter, total]);
      const [index, done] = builder.whileBelow(builder.bindings.get(counter) as Node, bound);
      const value = inner.value.call([{ value: index, at }], at);
      if (name) {
        const term = plainOf({ value, at: inner.at });
        builder.bindings.set(total, builder.apply(name, builder.bindings.get(total) as Node, term));
      }
      builder.bindings.set(counter, builder.apply('+', index, stride));
      builder.closeLoop(loop, at);
      builder.isNested = false;
      builder.join([done]);
      const parts = builder.bindings.get(total) as Node;
      for (const variable of [counter, total]) builder.bindings.delete(variable);
      builder.apply('barrier');
      return name ? builder.add({ op: 'reduce', name }, [parts]) : builder.constant(undefined);
    },
  };
}

export function builtInsOf(builder: Builder): Map<string, Callable> {
  const operator = (name: Operator, arity: number): [string, Callable] => [
    name,
    numeric(builder, arity, (...inputs) => builder.apply(name, ...inputs.slice(0, arity))),
  ];
  return new Map([
    ...(['fromFloat16', 'toFloat16', 'fromBfloat16', 'toBfloat16'] as const).map((name) => operator(name, 1)),
    operator('random', 2),
    operator('normal', 2),
    ['parallelFor', nestedLoop(builder)],
    ['parallelSum', nestedLoop(builder, '+')],
    ['parallelMin', nestedLoop(builder, 'min')],
    ['parallelMax', nestedLoop(builder, 'max')],
  ]);
}
