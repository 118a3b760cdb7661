// Bounds the sums of whole numbers in a loop whose rounds are bounded, so that they need no doubles.
import { type Block, type Node, numberOf, stepOf } from '../graph.js';
import { isEmpty, type ValueType } from './value-type.js';

type Range = readonly [min: number, max: number];

/** Up to here, the sum of two whole numbers is exact. */
const LARGEST = 2 ** 52;
/** A longer way from a phi back to itself is not followed. */
const MOST_NODES = 32;

const ifExact = (min: number, max: number): Range | undefined =>
  min >= -LARGEST && max <= LARGEST ? [min, max] : undefined;

function isCounter(phi: Node): boolean {
  const before = stepOf(phi) && numberOf(phi.inputs[1]).inputs[0];
  return (before?.op === 'toNumber' ? before.inputs[0] : before)?.op === 'refine';
}

export class Growth {
  readonly #typeOf: (node: Node) => ValueType;
  /** For each phi of a loop that repeats, those of the loop's phis that are tested, and changed by a step, in every round. */
  readonly #counters = new Map<Node, Node[]>();
  #nodesLeft = 0;

  constructor(blocks: readonly Block[], typeOf: (node: Node) => ValueType) {
    this.#typeOf = typeOf;
    for (const { isLoop, nodes } of blocks) {
      const phis = isLoop ? nodes.filter(({ op, inputs, isBig }) => op === 'phi' && inputs.length === 2 && !isBig) : [];
      const counters = phis.filter(isCounter).slice(0, MOST_NODES);
      for (const phi of phis) this.#counters.set(phi, counters);
    }
  }

  /** The values that the phi of a loop can take, if it only ever has whole numbers added to it. A counter has its test instead. */
  rangeOf(phi: Node): Range | undefined {
    this.#nodesLeft = MOST_NODES;
    if (isCounter(phi)) return undefined;
    return this.#afterRounds(phi, this.#wholeRange(phi.inputs[0]));
  }

  #wholeRange(node: Node): Range | undefined {
    const type = this.#typeOf(node);
    return type.isWhole && !isEmpty(type) ? ifExact(type.min, type.max) : undefined;
  }

  /** How often a loop can repeat before one of its counters would leave its type. */
  #repeats(phi: Node): number {
    const bounds = (this.#counters.get(phi) ?? []).map((counter) => {
      const { step, sign } = stepOf(counter) as NonNullable<ReturnType<typeof stepOf>>;
      const [first, next, by] = [...counter.inputs, step].map((node) => this.#wholeRange(node));
      if (!first || !next || !by || by[0] < 1) return Infinity;
      return Math.max(Math.ceil((sign > 0 ? next[1] - first[0] : first[1] - next[0]) / by[0]), 0);
    });
    return Math.min(...bounds);
  }

  #afterRounds(phi: Node, first: Range | undefined): Range | undefined {
    const change = first && this.#counters.has(phi) && this.#change(phi.inputs[1], phi);
    if (!change) return undefined;
    const repeats = this.#repeats(phi);
    return ifExact(first[0] + repeats * Math.min(change[0], 0), first[1] + repeats * Math.max(change[1], 0));
  }

  /** By how much a node's value differs from that of a phi. */
  #change(given: Node, phi: Node): Range | undefined {
    const node = numberOf(given);
    if (node === phi) return [0, 0];
    if (this.#nodesLeft-- <= 0 || node.isSingle || node.depth < phi.depth) return undefined;
    if (this.#counters.has(node)) return this.#afterRounds(node, this.#change(node.inputs[0], phi));
    if (node.op === 'phi') {
      const all = node.inputs.map((input) => this.#change(input, phi));
      return all.reduce((a, b) => a && b && [Math.min(a[0], b[0]), Math.max(a[1], b[1])]);
    }
    if (node.op !== '+' && node.op !== '-') return undefined;
    const [a, b] = [this.#change(node.inputs[0], phi), this.#wholeRange(node.inputs[1])];
    return a && b && (node.op === '+' ? ifExact(a[0] + b[0], a[1] + b[1]) : ifExact(a[0] - b[1], a[1] - b[0]));
  }
}
