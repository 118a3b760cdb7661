// Finds the vectors that a kernel only updates, in one way whose order makes no difference. Their updates may be merged,
// or be collected in a private copy first, since no call can see an element meanwhile.
import { arraysOf, isAccess, type Node, nodesOf, type Program } from '../graph.js';
import { operatorOf, type Update } from './updates.js';

export type Reduction = 'add' | 'and' | 'or' | 'xor' | 'min' | 'max';

const REDUCTIONS: Record<string, Reduction | undefined> = {
  ...{ '+': 'add', '-': 'add', '&': 'and', '|': 'or', '^': 'xor', min: 'min', max: 'max' },
  ...{ add: 'add', sub: 'add', and: 'and', or: 'or', xor: 'xor' },
};

export function reductionOf({ access, step }: Update): Reduction | undefined {
  const name = REDUCTIONS[access.op === 'atomic' ? access.name : step ? operatorOf(step.combine) : ''];
  const isOnFloats = access.inputs[0].array?.element.startsWith('float');
  // Bit operators turn a float into an integer.
  return !isOnFloats || name === 'add' || name === 'min' || name === 'max' ? name : undefined;
}

/** Gives the updates of each such vector. A member of records counts as a vector. */
export function reducedVectorsOf(
  program: Program,
  updates: readonly Update[],
  users: ReadonlyMap<Node, Node[]>,
): Map<Node, Update[]> {
  const all = new Map<Node, Update[]>();
  const partsOfUpdates = new Set<Node>();
  for (const update of updates) {
    const { access, loads } = update;
    const [vector] = access.inputs;
    if (vector.op !== 'argument' || users.has(access) || !reductionOf(update)) continue;
    const others = all.get(vector) ?? [];
    if (others.length > 0 && reductionOf(others[0]) !== reductionOf(update)) continue;
    others.push(update);
    all.set(vector, others);
    for (const node of [access, ...loads]) partsOfUpdates.add(node);
  }
  for (const node of nodesOf(program))
    if (isAccess(node) && !partsOfUpdates.has(node)) for (const array of arraysOf(node.inputs[0])) all.delete(array);
  return all;
}
