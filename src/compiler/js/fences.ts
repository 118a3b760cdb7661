// Places the fences that give `Atomics` JavaScript's sequential consistency. A GPU's atomics are relaxed by themselves.
// A fence costs far more than an atomic, so a kernel gets none unless their absence could change its result.
import { arraysOf, type Block, type Node, type NodeOf, type Program } from './graph.js';

const isAtomic = (node: Node): node is NodeOf<'atomic'> =>
  node.op === 'atomic' && (node.inputs[0].array?.space === 'global' || Boolean(node.inputs[0].array?.isShared));
const isPlainAccess = ({ op, inputs }: Node): boolean =>
  (op === 'load' || op === 'store') && (inputs[0].array?.space === 'global' || Boolean(inputs[0].array?.isShared));

/** Whether it touches memory that several calls see, and that the kernel may write. */
const isSharedAccess = (node: Node): boolean =>
  isAtomic(node) || (isPlainAccess(node) && arraysOf(node.inputs[0]).some(({ array }) => array?.writable));

/** Order shows in a result that is used, and in what is left in a vector by updates that do not commute. */
function mayOrderShow(blocks: readonly Block[]): boolean {
  const updates = new Map<Node, string>();
  for (const { nodes, exit } of blocks) {
    if (exit.kind === 'branch' && isAtomic(exit.condition)) return true;
    for (const node of nodes) {
      if (node.inputs.some(isAtomic)) return true;
      if (!isAtomic(node)) continue;
      const update = node.name === 'sub' ? 'add' : node.name;
      if (update === 'exchange' || update === 'compareExchange') return true;
      for (const vector of arraysOf(node.inputs[0])) {
        if ((updates.get(vector) ?? update) !== update) return true;
        updates.set(vector, update);
      }
    }
  }
  return false;
}

function successorsOf({ exit }: Block): Block[] {
  if (exit.kind === 'return') return [];
  return exit.kind === 'jump' ? [exit.to] : [exit.yes, exit.no];
}

/** The atomics that a call may come to after a node that matches, or with `isBackward` before one. */
function atomicsPast(blocks: readonly Block[], matches: (node: Node) => boolean, isBackward: boolean): Node[] {
  const next = (block: Block): Block[] => (isBackward ? block.predecessors : successorsOf(block));
  const reached = new Set(blocks.filter(({ nodes }) => nodes.some(matches)).flatMap(next));
  for (const block of reached) for (const further of next(block)) reached.add(further);
  return blocks.flatMap((block) => {
    const nodes = isBackward ? block.nodes.toReversed() : block.nodes;
    const first = nodes.findIndex(matches);
    return (reached.has(block) ? nodes : first < 0 ? [] : nodes.slice(first + 1)).filter(isAtomic);
  });
}

/** It marks the atomics that it is given, and tells whether any needs a fence. */
export function placeFences({ blocks }: Program): boolean {
  const releasing = mayOrderShow(blocks) ? atomicsPast(blocks, isSharedAccess, false) : [];
  // Where each call begins with its only atomic, as when it takes a slot in a list, it has nothing to make visible.
  if (releasing.length === 0) return false;
  for (const node of releasing) Object.assign(node, { hasFenceBefore: true });
  for (const node of atomicsPast(blocks, isPlainAccess, true)) Object.assign(node, { hasFenceAfter: true });
  return true;
}
