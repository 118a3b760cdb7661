// Finds the stores that every call makes, provided that some comparisons of sizes come out as they usually do.
import { type Block, type Node, numberOf, type Program } from '../graph.js';
import type { Formula, Formulas } from './formula.js';

/** The condition `low < high`, or `low <= high`. */
export interface Guard {
  readonly low: Formula;
  readonly high: Formula;
  readonly isStrict: boolean;
}

/** A call for which the guards hold stores at `index`. In a loop it does so for each `k` for which `rounds.test` holds. */
export interface CertainStore {
  readonly index: Formula;
  readonly guards: readonly Guard[];
  readonly rounds?: { readonly first: Formula; readonly test: Guard };
}

/** The guards that suffice for something to happen, or `undefined` if none are known to. */
type Condition = readonly Guard[] | undefined;

/** These bound the time of the analysis and of its check in a launch. */
const MOST_GUARDS = 16;
const MOST_INDICES = 64;
const MOST_VISITS_OF_BLOCKS = 100_000;

function both(a: Condition, b: Condition): Condition {
  if (!a || !b) return undefined;
  const all = a === b || b.length === 0 ? a : [...new Set([...a, ...b])];
  return all.length <= MOST_GUARDS ? all : undefined;
}

export class StoreFinder {
  readonly #blocks: readonly Block[];
  readonly #formulas: Formulas;
  readonly #guards = new Map<Node, [whenTrue: Guard, whenFalse: Guard] | undefined>();
  #visits = 0;

  constructor({ blocks }: Program, formulas: Formulas) {
    this.#blocks = blocks;
    this.#formulas = formulas;
  }

  /** `stores` are those of one vector, each with its block. */
  find(stores: ReadonlyMap<Node, Block>): CertainStore[] {
    const groups: { index: Formula; blocks: Set<Block> }[] = [];
    for (const [{ inputs }, block] of stores) {
      const index = this.#formulas.of(inputs[1]);
      if (!index) continue;
      const group = groups.find((each) => each.index.text === index.text && each.index.counter === index.counter);
      if (group) group.blocks.add(block);
      else if (groups.length < MOST_INDICES) groups.push({ index, blocks: new Set([block]) });
    }
    return groups.flatMap(({ index, blocks }) => {
      if (index.counter) return this.#inLoop(index, index.counter, blocks) ?? [];
      const guards = this.#toReach(this.#blocks[0], blocks);
      return guards ? { index, guards } : [];
    });
  }

  /** The loop must be entered, count up by 1 to a fixed bound, and store in each round without being left early. */
  #inLoop(index: Formula, counter: Node, stores: ReadonlySet<Block>): CertainStore | undefined {
    const header = this.#blocks.find(({ isLoop, nodes }) => isLoop && nodes.includes(counter));
    const next = counter.inputs[1];
    if (header?.exit.kind !== 'branch' || next?.op !== '+' || numberOf(next.inputs[0]) !== counter) return undefined;
    const { condition, yes: body } = header.exit;
    const [first, step] = [counter.inputs[0], next.inputs[1]].map((node) => this.#formulas.of(node));
    const test = this.#guardsOf(condition)?.[0];
    if (!first || first.varies || step?.text !== '1') return undefined;
    if (test?.low.text !== 'k' || test.low.counter !== counter || test.high.varies) return undefined;
    const isEntered = this.#toReach(this.#blocks[0], new Set([header]));
    const goesOn = this.#toReach(body, new Set([header.predecessors[1]]), counter);
    const guards = both(both(isEntered, goesOn), this.#toReach(body, stores, counter));
    return guards && { index, guards, rounds: { first, test } };
  }

  /**
   * What makes every path from `start` come to one of `goals`, before it returns or goes back to an earlier block than
   * `start`. A loop that begins later is taken to end, since a launch has no result otherwise. Guards may use `counter`.
   */
  #toReach(start: Block, goals: ReadonlySet<Block>, counter?: Node): Condition {
    if (this.#visits > MOST_VISITS_OF_BLOCKS) return undefined;
    const blocks = this.#blocks.slice(this.#blocks.indexOf(start));
    this.#visits += blocks.length;
    // Only a jump back to the start of a loop finds this first value.
    const from = new Map<Block, Condition>(blocks.filter(({ isLoop }) => isLoop).map((header) => [header, []]));
    for (const block of blocks.reverse()) {
      const { exit } = block;
      if (goals.has(block)) from.set(block, []);
      else if (exit.kind !== 'branch') from.set(block, exit.kind === 'jump' ? from.get(exit.to) : undefined);
      else from.set(block, this.#atBranch(exit.condition, from.get(exit.yes), from.get(exit.no), counter));
    }
    return from.get(start);
  }

  #atBranch(condition: Node, yes: Condition, no: Condition, counter: Node | undefined): Condition {
    if (!yes === !no) return both(yes, no);
    const guard = this.#guardsOf(condition)?.[yes ? 0 : 1];
    const isUsable = guard && [guard.low, guard.high].every((side) => !side.counter || side.counter === counter);
    return isUsable ? both(yes ?? no, [guard]) : undefined;
  }

  #guardsOf(condition: Node): [whenTrue: Guard, whenFalse: Guard] | undefined {
    if (this.#guards.has(condition)) return this.#guards.get(condition);
    const { op, inputs } = condition;
    const sides = /^[<>]=?$/.test(op) ? inputs.map((input) => this.#formulas.of(input)) : [];
    const [low, high] = op.startsWith('<') ? sides : sides.reverse();
    const isStrict = op.length === 1;
    const guards: [Guard, Guard] | undefined = low &&
      high && [
        { low, high, isStrict },
        { low: high, high: low, isStrict: !isStrict },
      ];
    this.#guards.set(condition, guards);
    return guards;
  }
}
