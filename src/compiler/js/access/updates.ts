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

export function findUpdates({ blocks }: Program, users: ReadonlyMap<Node, Node[]>): Update[] {
  const updates: Update[] = [];
  /** For each load, how many stores and loops had begun before it. */
  const changesBefore = new Map<Node, number>();
  let changes = 0;
  const isUsedOnce = (node: Node): boolean => users.get(node)?.length === 1;

  /** Whether two expressions are sure to have the same value. */
  function areAlike(first: Node, second: Node, depth = 0): boolean {
    const [a, b] = [unrefined(first), unrefined(second)];
    if (a === b) return true;
    if (a.op === 'constant' && b.op === 'constant') return Object.is(a.value, b.value);
    if (a.op !== b.op || depth === MOST_DEPTH || a.inputs.length === 0 || ['phi', 'atomic', 'call'].includes(a.op))
      return false;
    if (a.op === 'load' && changesBefore.get(a) !== (changesBefore.get(b) ?? -1)) return false;
    return a.inputs.every((input, at) => areAlike(input, b.inputs[at], depth + 1));
  }

  /** The load of the element that `store` stores, if the node is nothing but that. */
  function ownLoad(node: Node, store: Node): Node | undefined {
    if (!isUsedOnce(node)) return undefined;
    if (node.op === 'toNumber') return ownLoad(node.inputs[0], store);
    const isSame = node.op === 'load' && node.inputs[0] === store.inputs[0];
    return isSame && areAlike(node.inputs[1], store.inputs[1]) ? node : undefined;
  }

  function updateBy(store: Node): Update | undefined {
    const [, , combine] = store.inputs;
    if (!OPERATORS.has(combine.op) || !isUsedOnce(combine)) return undefined;
    for (const side of combine.op === '-' ? [1] : [1, 0]) {
      const load = ownLoad(combine.inputs[1 - side], store);
      if (load) return { access: store, step: changesBefore.get(load) === changes ? { combine, side } : undefined };
    }
    // As in `x[k] = x[k] + a + b`.
    let term = combine;
    while ((term.op === '+' || term.op === '-') && isUsedOnce(term)) term = term.inputs[0];
    return ownLoad(term, store) && { access: store };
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
