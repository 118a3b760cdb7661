// What a kernel does to each of its vectors. A launch needs no old contents of one that it stores whole and never loads.
import { type ArrayInfo, arraysOf, type Block, isAccess, type Node, nodesOf, type Program } from '../graph.js';
import { type Formula, Formulas, type Sizes } from './formula.js';
import { type CertainStore, type Guard, StoreFinder } from './stores.js';
import type { Update } from './updates.js';

/** Whether all, some or none of the accesses to a memory are parts of updates, in which calls may meet. */
export type Sharing = 'all' | 'some' | 'none';

export interface VectorAccess {
  /** Whether any call may load an element through this parameter, also with `Atomics`. */
  readonly mayLoad: boolean;
  /** True only if a launch that finishes has stored every element through this parameter. */
  storesAll(threads: number, sizes: Sizes): boolean;
}

/** A guard is linear, so it holds for a range of calls and rounds if it holds at the four corners. */
function holdsAtCorners(
  lastCall: number,
  first: number,
  last: number,
  holds: (i: number, k: number) => boolean,
): boolean {
  return holds(0, first) && holds(lastCall, last) && (first === last || (holds(0, last) && holds(lastCall, first)));
}

function holdsAt({ low, high, isStrict }: Guard, sizes: Sizes, i: number, k: number): boolean {
  return isStrict ? low.at(sizes, i, k) < high.at(sizes, i, k) : low.at(sizes, i, k) <= high.at(sizes, i, k);
}

const fixed = (formula: Formula, sizes: Sizes): number => formula.at(sizes, 0, 0);

/** Takes the vector for rows of one width, one for each call, and looks for a store to each column. */
function coversRows(stores: readonly CertainStore[], length: number, threads: number, sizes: Sizes): boolean {
  let width = length;
  for (let column = 0; column < width; ) {
    const before = column;
    for (const { index, guards, rounds } of stores) {
      const first = rounds ? fixed(rounds.first, sizes) : 0;
      const bound = rounds ? fixed(rounds.test.high, sizes) : 0;
      const last = rounds?.test.isStrict ? Math.ceil(bound) - 1 : Math.floor(bound);
      if (!Number.isSafeInteger(first) || !Number.isSafeInteger(last) || last < first) continue;
      const start = index.at(sizes, 0, first);
      const end = index.at(sizes, 0, last);
      if (!(start <= column && column <= end && end - start === last - first)) continue;
      const step = index.at(sizes, 1, first) - start;
      const stride = step > 0 ? Math.min(step, length) : length;
      const lastCall = Math.ceil((length - column) / stride) - 1;
      if ((column > 0 && stride !== width) || !(lastCall < threads)) continue;
      const isStored = (i: number, k: number): boolean =>
        !Number.isNaN(index.at(sizes, i, k)) && guards.every((guard) => holdsAt(guard, sizes, i, k));
      if (!holdsAtCorners(lastCall, first, last, isStored)) continue;
      [width, column] = [stride, end + 1];
      if (column >= width) return true;
    }
    if (column === before) return false;
  }
  return true;
}

/** Launches tend to repeat their sizes, so the last answer is kept. */
function storesAllOf(
  parameter: number,
  stores: readonly CertainStore[],
  used: readonly number[],
): VectorAccess['storesAll'] {
  const lastSizes: unknown[] = used.map(() => undefined);
  let lastThreads = -1;
  let answer = false;
  return (threads, sizes) => {
    let isSame = threads === lastThreads;
    for (let at = 0; isSame && at < used.length; at++) isSame = sizes[used[at]] === lastSizes[at];
    if (isSame) return answer;
    lastThreads = threads;
    for (let at = 0; at < used.length; at++) lastSizes[at] = sizes[used[at]];
    answer = coversRows(stores, sizes[parameter] as number, threads, sizes);
    return answer;
  };
}

/** A memory is known by its element type, and by its parameter's name or else the length of a local array. */
export function sharingOf(
  program: Program,
  updates: readonly Update[],
): (dtype: string, which: string | number) => Sharing {
  const parts = new Set(updates.flatMap(({ access, loads }) => [access, ...loads]));
  const [updated, plain] = [new Set<string>(), new Set<string>()];
  for (const node of nodesOf(program).filter(isAccess)) {
    for (const each of arraysOf(node.inputs[0])) {
      const { element, dtype = element, length } = each.array as ArrayInfo;
      // Outside its nested loops, no other call can meet a call in its own arrays.
      if (each.op === 'local' && !node.isNested) continue;
      (parts.has(node) ? updated : plain).add(
        `${dtype} ${each.op === 'argument' ? program.parameters[each.place.parameter].name : length}`,
      );
    }
  }
  return (dtype, which) =>
    !updated.has(`${dtype} ${which}`) ? 'none' : plain.has(`${dtype} ${which}`) ? 'some' : 'all';
}

/** Gives an entry for each parameter, which is `undefined` unless it is a vector. */
export function accessOf(program: Program): (VectorAccess | undefined)[] {
  const loaded = new Set<Node>();
  const stores = program.parameters.map(() => new Map<Node, Block>());
  for (const block of program.blocks) {
    for (const node of block.nodes) {
      const [array] = node.inputs;
      if (node.op === 'load' || node.op === 'atomic') loaded.add(array);
      else if (node.op === 'store' && array.op === 'argument' && !array.array?.perRecord)
        stores[array.place.parameter].set(node, block);
    }
  }
  const mayLoad = new Set(
    [...loaded].flatMap(arraysOf).map((array) => array.op === 'argument' && array.place.parameter),
  );

  const formulas = new Formulas(program.parameters);
  const finder = new StoreFinder(program, formulas);
  return program.parameters.map(({ access }, parameter) => {
    if (access === 'value') return undefined;
    const certain = finder.find(stores[parameter]);
    const used = [...new Set(formulas.used).add(parameter)];
    return {
      mayLoad: mayLoad.has(parameter),
      storesAll: storesAllOf(parameter, certain, used),
    };
  });
}
