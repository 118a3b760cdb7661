// The kernels that the compiler has generated for this thread's operations. Only so many are kept.
import type { jobs } from '../compiler/compiler.js';
import { loadBytecode } from '../kernel/targets.js';
import { native } from '../native/calls.js';
import { Plan } from '../run/plan.js';

export interface GeneratedKernel {
  readonly id: number;
  /** The commands under way and the graphs that need it. It is not forgotten while there are any. */
  holders: number;
}

export const MOST_KERNELS = 512;

/** By their keys, with the one that was last planned at the end. */
const kernels = new Map<string, GeneratedKernel>();

/** For tests. */
export const generated = { count: 0 };

function load({ generate, args }: jobs.Launch): number {
  const code = generate();
  generated.count++;
  if ('bytecode' in code) return loadBytecode(code.bytecode, args.length);
  const parameters = [0, args.length - 8].map((offset) => ({ name: 'arguments', offset, alignment: 0 }));
  return native.kernels.addGenerated({
    text: code.ptx,
    isPtx: true,
    name: code.name,
    factsName: '',
    flags: [],
    parameters,
  });
}

/** Kernels that are held do not count, or a large graph would leave room for no others. */
function forgetOldest(): void {
  if (kernels.size < MOST_KERNELS) return;
  const idle = [...kernels].filter(([, { holders }]) => holders === 0);
  for (const [key, { id }] of idle.slice(0, 1 - MOST_KERNELS)) {
    kernels.delete(key);
    native.kernels.forgetProgram(id);
    Plan.forgetKept();
  }
}

/** The caller becomes one of its holders. */
export function holdKernel(launch: jobs.Launch): GeneratedKernel {
  let kernel = kernels.get(launch.key);
  if (!kernel) {
    forgetOldest();
    kernel = { id: load(launch), holders: 0 };
  }
  kernels.delete(launch.key);
  kernels.set(launch.key, kernel);
  kernel.holders++;
  return kernel;
}

/** It empties the list. */
export function releaseKernels(held: GeneratedKernel[]): void {
  while (held.length > 0) (held.pop() as GeneratedKernel).holders--;
}
