// The passes that kernels go through, in order.
import type { Kernel, Work } from '../ir/ir.js';
import { keepInRegisters } from './local-arrays.js';
import { prune } from './prune.js';
import { findStrides } from './strides.js';
import { unroll } from './unroll.js';

type Pass = (kernel: Kernel) => Work<Kernel>;

export const PASSES: readonly Pass[] = [prune, unroll, keepInRegisters, prune];
/** These come last for the CPU. */
export const CPU_PASSES: readonly Pass[] = [findStrides, prune];

/** `inspect` is called with the first kernel, and with the result of each pass. */
export function* improve(first: Kernel, passes: readonly Pass[], inspect?: (kernel: Kernel) => void): Work<Kernel> {
  let kernel = first;
  inspect?.(kernel);
  for (const pass of passes) {
    kernel = yield* pass(kernel);
    inspect?.(kernel);
  }
  return kernel;
}
