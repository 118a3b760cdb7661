// Translates a program with JavaScript's meaning into the typed form, under one set of assumptions.
//
// Where it pays there are two copies of the code. A call whose accesses are shown to be in bounds runs the one without
// guards, and any other call the one that has them all.
import { Builder, Target } from '../../ir/builder.js';
import { type Kernel, sizeOf, type Value, type Work } from '../../ir/ir.js';
import type { Variant } from '../../variants.js';
import type { Update } from '../access/updates.js';
import { type Block, isNestedCounter, type Node, type Program, unrefined, usersOf } from '../graph.js';
import { infer } from '../infer/infer.js';
import { Bounds } from './bounds.js';
import type { Context } from './context.js';
import { CpuUpdater } from './cpu-updates.js';
import { GpuUpdater } from './gpu-updates.js';
import { batchAsGroup, GpuGroup, GroupNeeds } from './groups.js';
import { Memories, placeSharedArrays } from './memory.js';
import { Nodes } from './nodes.js';
import { isTruthy } from './values.js';

/** A larger program is not worth twice the time to compile. */
const MOST_NODES_FOR_TWO_COPIES = 1500;

const phisOf = ({ nodes }: Block): Node[] => nodes.filter(({ op }) => op === 'phi');

const onlyJumps = ({ nodes, exit }: Block): boolean =>
  exit.kind === 'jump' && !exit.to.isLoop && nodes.every(({ op }) => op === 'refine' || op === 'constant');

export class Copy {
  readonly #code: Builder;
  readonly #nodes: Nodes;
  readonly #end: Target;
  readonly #isCold: boolean;
  readonly #hasGroup: boolean;
  readonly #targets = new Map<Block, Target>();
  /** Blocks that have been translated as a part of the branch to them. */
  readonly #passed = new Set<Block>();
  /** For a block with several predecessors, the place of each among them. */
  readonly #places = new Map<Block, Map<Block, number>>();
  /** For each loop around the block at hand: whether it can be reached, and the arguments of its next round. */
  readonly #loops: { isOpen: boolean; next: Value[] }[] = [];

  constructor(context: Context, proven: ReadonlySet<Node>, end: Target, isCold: boolean) {
    context.memories.beginCopy();
    this.#code = context.code;
    this.#nodes = new Nodes(context, proven, isCold);
    this.#hasGroup = context.group !== undefined;
    this.#end = end;
    this.#isCold = isCold;
  }

  *translate(blocks: readonly Block[]): Work<void> {
    for (const [at, block] of blocks.entries()) {
      this.#closeLoops(block.depth - Number(block.isLoop));
      if (this.#passed.has(block) || (at > 0 && !this.#enter(block))) continue;
      for (const node of block.nodes) {
        if (node.op !== 'phi') this.#nodes.add(node);
        yield;
      }
      this.#leave(block);
      yield;
    }
    this.#closeLoops(0);
  }

  #closeLoops(depth: number): void {
    for (const { isOpen, next } of this.#loops.splice(depth).reverse()) if (isOpen) this.#code.closeLoop(next);
  }

  /** Tells whether it can be reached. */
  #enter(block: Block): boolean {
    const code = this.#code;
    const passed = code.place(this.#targets.get(block) ?? new Target());
    if (block.isLoop) this.#loops.push({ isOpen: passed !== undefined, next: [] });
    if (!passed) return false;
    const isNested = this.#hasGroup && block.nodes.some(isNestedCounter);
    const style = this.#isCold ? 'cold' : isNested ? 'nested' : 'plain';
    const parts = (block.isLoop ? code.openLoop(passed, style) : passed).reverse();
    for (const phi of phisOf(block)) this.#nodes.setPhi(phi, parts);
    return true;
  }

  #leave(block: Block): void {
    const [code, { exit }] = [this.#code, block];
    if (exit.kind === 'return') code.jump(this.#end, this.#nodes.results);
    else if (exit.kind === 'jump') this.#jump(block, exit.to, code.true);
    else {
      const condition = isTruthy(code, this.#nodes.find(exit.condition));
      // The way that goes on here comes last, and needs no jump then.
      const isYesFirst = onlyJumps(exit.yes) && !onlyJumps(exit.no);
      this.#jump(block, isYesFirst ? exit.yes : exit.no, isYesFirst ? condition : code.not(condition));
      if (code.isReachable) this.#jump(block, isYesFirst ? exit.no : exit.yes, code.true);
    }
  }

  #jump(from: Block, to: Block, when: Value): void {
    const { exit, nodes } = to;
    if (from.exit.kind === 'branch' && exit.kind === 'jump' && onlyJumps(to)) {
      this.#passed.add(to);
      for (const node of nodes) this.#nodes.add(node);
      this.#jump(to, exit.to, when);
      return;
    }
    if (!this.#places.has(to)) this.#places.set(to, new Map(to.predecessors.map((each, at) => [each, at])));
    const place = this.#places.get(to)?.get(from) as number;
    const args = phisOf(to).flatMap((phi) => this.#nodes.partsFor(phi, phi.inputs[place]));
    if (to.isLoop && place === 1) {
      this.#loops[to.depth - 1].next = args;
      return;
    }
    if (!this.#targets.has(to)) this.#targets.set(to, new Target());
    this.#code.jump(this.#targets.get(to) as Target, args, when);
  }
}

/** The guard of a float at `i` costs no more than the test would. */
function gainsByProof({ op, inputs: [array, index], depth }: Node): boolean {
  const isFixed = array.array?.space !== 'global' && index.op === 'constant';
  const isPlain = unrefined(index).op === 'index' && (op === 'store' || array.array?.element.startsWith('float'));
  return depth > 0 || !(isFixed || isPlain);
}

/** A vector whose updates a GPU's block may collect. Its span is at `place`, and each of its records needs so many bytes. */
export interface Table {
  readonly place: number;
  readonly bytes: number;
}

export interface Translation {
  readonly kernel: Kernel;
  readonly tables: readonly Table[];
  /** With tables: what the threads of a block do before their first call, and after their last. */
  readonly around: readonly Kernel[];
}

export function* translate(program: Program, updates: readonly Update[], variant: Variant): Work<Translation> {
  const { assumptions, target, shared, reduced, groupSize } = variant;
  const { blocks, parameters } = program;
  const width = assumptions.count.max < 2 ** 31 ? 'i32' : 'i64';
  const typeOf = yield* infer(program, assumptions);
  const [code, arrays] = [new Builder(), groupSize > 1 ? placeSharedArrays(program) : undefined];
  const memories = new Memories(code, parameters, width, arrays?.places);
  const onGpu = (own: Builder, its = new Memories(own, parameters, width)): GpuUpdater =>
    new GpuUpdater(own, its, typeOf, shared, reduced, target === 'gpu');
  const updater = target === 'cpu' ? new CpuUpdater(code, memories, typeOf, shared, reduced) : onGpu(code, memories);
  const context: Context = {
    ...{ code, memories, typeOf, width, updater },
    users: updates.length > 0 ? usersOf(program) : new Map(),
    updates: new Map(updates.map((update) => [update.access, update])),
    group: arrays && (target === 'cpu' ? batchAsGroup(code) : new GpuGroup(code, groupSize, arrays.bytes)),
    needs: arrays && new GroupNeeds(program, variant.mayReadsChange),
  };
  const [end, guarded, none] = [new Target(), new Target(), new Set<Node>()];

  const isSmall = blocks.reduce((count, { nodes }) => count + nodes.length, 0) <= MOST_NODES_FOR_TWO_COPIES;
  const bounds = isSmall ? new Bounds(code, program, typeOf, memories, new Nodes(context, none, true).find) : undefined;
  const isSplit = bounds !== undefined && [...bounds.proven].some(gainsByProof);
  code.jump(guarded, [], isSplit ? code.not(bounds.test()) : code.true);
  const hasFastCopy = code.isReachable;
  if (hasFastCopy) yield* new Copy(context, bounds?.proven ?? none, end, false).translate(blocks);
  // The last tile of a nested loop often reaches past a vector's end, so that every call may need the guards.
  if (code.place(guarded)) yield* new Copy(context, none, end, hasFastCopy && !context.group).translate(blocks);
  code.place(end);

  const tables = (updater instanceof GpuUpdater ? updater.tables.all : []).map(({ vector, memory }) => ({
    place: vector.place,
    bytes: sizeOf(memory.stored) * (vector.perRecord ?? 1),
  }));
  const around = (tables.length > 0 ? (['clear', 'flush'] as const) : []).map((part) => {
    const own = new Builder();
    onGpu(own).tables[part]();
    return own.finish();
  });
  return { kernel: code.finish(), tables, around };
}
