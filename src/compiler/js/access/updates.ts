// Finds updates: `x[k] += v` and its like, and `Atomics`. Where calls may meet in an element, each must be one step.
import { arraysOf, type Node, type Program, unrefined } from '../graph.js';

export interface Update {
  /** The store, or the atomic. */
  readonly access: Node;
  /** The operation on the element, and which of its inputs the other operand is, if the three can be made one step. */
  readonly step?: { readonly combine: Node; readonly side: number } | undefined;
}

const OPERATORS = new Set(['+', '-', '*', '&', '|', '^', 'min', 'max']);
const MOST_DEPTH = 6;
/** How many operations are searched for the load behind a store. */
const MOST_TERMS = 32;

export function findUpdates({ blocks }: Program, users: ReadonlyMap<Node, Node[]>): Update[] {
  const updates: Update[] = [];
  /** For each load, how many stores and loops had begun before it. */
  const changesBefore = new Map<Node, number>();
  let changes = 0;
  const isUsedOnce = (node: Node): boolean => users.get(node)?.length === 1;

  /** Whether two expressions are sure to have the same value, or with `isRough`, whether they look as if they might. */
  function areAlike(first: Node, second: Node, isRough: boolean, depth = 0): boolean {
    const [a, b] = [unrefined(first), unrefined(second)];
    if (a === b) return true;
    if (a.op === 'constant' && b.op === 'constant') return Object.is(a.value, b.value);
    if (a.op !== b.op || a.inputs.length !== b.inputs.length || a.inputs.length === 0) return false;
    if (depth === MOST_DEPTH) return isRough;
    if (!isRough && ['phi', 'atomic', 'call'].includes(a.op)) return false;
    if (!isRough && a.op === 'load' && changesBefore.get(a) !== (changesBefore.get(b) ?? -1)) return false;
    return a.inputs.every((input, at) => areAlike(input, b.inputs[at], isRough, depth + 1));
  }

  const isLoadOf = ({ op, inputs }: Node, store: Node, isRough: boolean): boolean =>
    op === 'load' && inputs[0] === store.inputs[0] && areAlike(inputs[1], store.inputs[1], isRough);

  /** The load of the element that `store` stores, if the node is nothing but that. */
  function ownLoad(node: Node, store: Node): Node | undefined {
    if (!isUsedOnce(node)) return undefined;
    if (node.op === 'toNumber') return ownLoad(node.inputs[0], store);
    return isLoadOf(node, store, false) ? node : undefined;
  }

  /** Whether the stored value is made of the element's old one, and of nothing that has another use but a `??`. */
  function isMadeOfOwnLoad(store: Node): boolean {
    const terms = [store.inputs[2]];
    for (let at = 0; at < terms.length && at < MOST_TERMS; at++) {
      const term = terms[at];
      const uses = users.get(term) ?? [];
      if (uses.length > 2 || uses.filter(({ op }) => op !== '===').length > 1) continue;
      if (isLoadOf(term, store, true)) return true;
      if (term.op !== 'load') terms.push(...term.inputs);
    }
    return false;
  }

  function updateBy(store: Node): Update | undefined {
    const [, , combine] = store.inputs;
    const sides = !OPERATORS.has(combine.op) || !isUsedOnce(combine) ? [] : combine.op === '-' ? [1] : [1, 0];
    for (const side of sides) {
      const load = ownLoad(combine.inputs[1 - side], store);
      if (load) return { access: store, step: changesBefore.get(load) === changes ? { combine, side } : undefined };
    }
    return isMadeOfOwnLoad(store) ? { access: store } : undefined;
  }

  for (const { nodes, isLoop } of blocks) {
    if (isLoop) changes++;
    for (const node of nodes) {
      if (node.inputs[0]?.array?.space !== 'global') continue;
      if (node.op === 'load') changesBefore.set(node, changes);
      if (node.op !== 'store' && node.op !== 'atomic') continue;
      const update = node.op === 'atomic' ? { access: node } : updateBy(node);
      if (update) updates.push(update);
      changes++;
    }
  }
  return updates;
}

/** The parameters that an update may go to. */
export function parametersOf({ access }: Update): number[] {
  return arraysOf(access.inputs[0]).flatMap((array) => (array.op === 'argument' ? array.place.parameter : []));
}
