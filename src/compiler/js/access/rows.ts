// Weighs whether the CPU's batches should keep to one row. That saves gathering elements, but leaves lanes empty.
import { type Node, type Program, unrefined } from '../graph.js';

export interface Rows {
  /** What `i` is divided by. */
  readonly width: Node;
  payFor(width: number): boolean;
}

/** The calls in a batch. The addon checks that each register of that many lies within the frame. */
export const LANES = 64;
/** In the time of one addition. */
const [GATHER, DIVISION, CALL] = [16, 4, 20];
export const ROUNDS_OF_A_LOOP = 8;

const dividesIndex = ({ op, inputs }: Node): boolean =>
  (op === '/' || op === '%') && unrefined(inputs[0]).op === 'index';

export function rowsOf({ blocks }: Program): Rows | undefined {
  const nodes = blocks.flatMap((block) => block.nodes);
  const first = nodes.find(dividesIndex);
  if (!first) return undefined;
  const [varying, ofRowOrColumn] = [new Set<Node>(), new Set<Node>()];
  let [work, saved] = [0, 0];
  for (const node of nodes) {
    const { op, inputs, depth } = node;
    const rounds = ROUNDS_OF_A_LOOP ** Math.min(depth, 3);
    if (op !== 'index' && !inputs.some((input) => varying.has(input))) continue;
    varying.add(node);
    if (op !== 'refine' && op !== 'toNumber' && op !== 'phi') work += rounds * (op === 'call' ? CALL : 1);
    if (dividesIndex(node)) saved += rounds * DIVISION;
    if ((op === 'load' || op === 'store') && ofRowOrColumn.has(inputs[1])) saved += rounds * GATHER;
    if (dividesIndex(node) || inputs.some((input) => ofRowOrColumn.has(input))) ofRowOrColumn.add(node);
  }
  return {
    width: first.inputs[1],
    payFor: (width) => work * LANES * Math.ceil(width / LANES) < (work + saved) * width,
  };
}
