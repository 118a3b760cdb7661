// A function of uvec/ops, and the two forms in which it is called.
import type { Names } from '../errors/options.js';
import type { Verdict } from '../run/command.js';
import { RESULTS_WRITTEN, readVerdict } from '../run/verdict.js';
import { endBlockingCall, run, runAsync, type Steps, Wait } from '../wait/steps.js';
import { type Executed, execute, type Operation, ownersOf, resultOf } from './execute.js';
import type { OwnOptions } from './options.js';
import { type Queued, Repeats } from './repeats.js';

type Given = [options: OwnOptions, first: unknown, second?: unknown, third?: unknown];

export interface Definition {
  readonly options: Names;
  steps(wait: Wait, ...given: Given): Steps<unknown>;
  /** The shortcut for its first command. With it comes one of the other two, which give the call's result. */
  readonly repeats?: Repeats;
  readonly finish?: (executed: Executed) => unknown;
  readonly resume?: (executed: Executed, ...given: Given) => Steps<unknown>;
}

/** For a function whose calls are one command each. */
export function oneCommand(
  options: Names,
  operationFor: (...given: Given) => Operation,
  finish: (executed: Executed) => unknown = resultOf,
  takesFunction = false,
): Definition {
  return {
    options,
    steps: (wait, ...given) => execute(operationFor(...given), wait, finish),
    repeats: new Repeats(options, operationFor, takesFunction),
    finish,
  };
}

const NO_OPTIONS: OwnOptions = {};

function executedOf({ plan, memory }: Queued, wait: Wait, { out }: OwnOptions, verdict?: Verdict): Executed {
  const made = ownersOf(plan, memory.results);
  memory.results.length = 0;
  return { plan, outs: [out], made, verdict, wait };
}

function finishQueued({ finish }: Definition, queued: Queued, wait: Wait, options: OwnOptions): unknown {
  try {
    return (finish as (executed: Executed) => unknown)(executedOf(queued, wait, options));
  } finally {
    queued.memory.dispose();
  }
}

function* resumeQueued(definition: Definition, queued: Queued, wait: Wait, ...given: Given): Steps<unknown> {
  const { plan, memory, mayRefuse } = queued;
  let executed: Executed;
  try {
    const effect = mayRefuse ? RESULTS_WRITTEN : undefined;
    executed = executedOf(
      queued,
      wait,
      given[0],
      plan.verdict && (yield* readVerdict(memory, plan.verdict, wait, effect)),
    );
  } finally {
    memory.dispose();
  }
  return definition.resume ? yield* definition.resume(executed, ...given) : definition.finish?.(executed);
}

export function call(definition: Definition, given?: object, a?: unknown, b?: unknown, c?: unknown): never {
  const wait = Wait.from(given, true, definition.options);
  const options = given ?? NO_OPTIONS;
  try {
    const queued = definition.repeats?.submit(wait, options, a, b, c);
    if (!queued) return run(definition.steps(wait, options, a, b, c)) as never;
    if (queued.plan.verdict || definition.resume)
      return run(resumeQueued(definition, queued, wait, options, a, b, c)) as never;
    return finishQueued(definition, queued, wait, options) as never;
  } finally {
    endBlockingCall();
  }
}

/** By the shortcut if that is open. */
export function stepsOf(definition: Definition, wait: Wait, ...given: Given): Steps<unknown> {
  const queued = definition.repeats?.submit(wait, given[0], given[1], given[2], given[3]);
  return queued ? resumeQueued(definition, queued, wait, ...given) : definition.steps(wait, ...given);
}

export function callAsync(definition: Definition, given?: object, a?: unknown, b?: unknown, c?: unknown): never {
  return runAsync(() =>
    stepsOf(definition, Wait.from(given, false, definition.options), given ?? NO_OPTIONS, a, b, c),
  ) as never;
}
