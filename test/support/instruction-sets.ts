import { afterAll, beforeAll } from 'vitest';
import { native } from '../../dist/lib/internals.js';

/** Those that this processor can run. The last is the default, and so it is in use again after this. */
export const instructionSets = ['one-lane', 'baseline', 'avx2', 'avx512'].filter((name) =>
  native.kernels.useInstructionSet(name),
);

/** For the kernels that the tests of a `describe` define. */
export function withInstructionSet(name = instructionSets.at(-1)): void {
  beforeAll(() => void native.kernels.useInstructionSet(name));
  afterAll(() => void native.kernels.useInstructionSet(instructionSets.at(-1)));
}
