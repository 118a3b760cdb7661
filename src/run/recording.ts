// While `record` runs its function, `submit` hands each command to the graph instead of running it.
import { fail } from '../errors/error.js';
import type { Command, Submitted } from './command.js';
import type { Plan } from './plan.js';

export interface Recording {
  add<P extends Plan>(command: Command<P>, namedDevice: number | undefined): Submitted<P>;
}

export const recorder: { current: Recording | undefined } = { current: undefined };

/** Whatever touches contents without being recorded calls this. */
export function checkNotRecording(): void {
  if (recorder.current === undefined) return;
  fail(
    'ARGUMENT',
    'inside record() only launches, fill, copyFrom between vectors, copyTensor, and the operations of uvec/ops that ' +
      "wait for nothing, as gather does with { outOfRange: 'skip' }, may touch contents. " +
      'Make this call before record(), or after the graph has run.',
  );
}
