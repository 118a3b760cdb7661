// Builds an array kernel from its description, and prints it for its target.
import { Builder } from '../ir/builder.js';
import { finished, type Kernel } from '../ir/ir.js';
import { CPU_PASSES, improve, PASSES } from '../passes/passes.js';
import { printBytecode } from '../targets/cpu.js';
import { printPtx } from '../targets/ptx.js';
import { Reader } from './arguments.js';
import type { Description } from './description.js';
import type { Code } from './job.js';
import { Team } from './team.js';

/** The code of one kind of kernel. It may depend on nothing but its details, which are plain data, and the description. */
export interface Recipe<Details> {
  readonly name: string;
  build(team: Team, details: Details): void;
  /** On a GPU: what a block does before its first team, and after its last. */
  around?(args: Reader, details: Details, description: Description, part: 'before' | 'after'): void;
}

/** The tests put the verifier here. */
export const inspector: { inspect?: (kernel: Kernel) => void } = {};

export function generate<Details>(
  recipe: Recipe<Details>,
  details: Details,
  description: Description,
  argumentBytes: number,
  readMathPtx: () => string,
): Code {
  const { target, isWide, threads, team } = description;
  const build = (add: (args: Reader) => void): Kernel => {
    const code = new Builder();
    add(new Reader(code, isWide, target === 'cpu'));
    return finished(improve(code.finish(), target === 'cpu' ? [...PASSES, ...CPU_PASSES] : PASSES, inspector.inspect));
  };
  const kernel = build((args) => recipe.build(new Team(args, description), details));
  if (target === 'cpu') return { bytecode: finished(printBytecode(kernel, team === 'batch', false)) };
  const around = (recipe.around ? (['before', 'after'] as const) : []).map((part) =>
    build((args) => recipe.around?.(args, details, description, part)),
  );
  const name = `uvec_${recipe.name}`;
  const parameters = [{ offset: 0, size: argumentBytes - 8, alignment: 8 }];
  const entry = { name, parameters, threads, groupSize: threads, width: isWide ? 'i64' : 'i32', readMathPtx } as const;
  return { name, ptx: finished(printPtx([kernel, ...around], entry)).text };
}
