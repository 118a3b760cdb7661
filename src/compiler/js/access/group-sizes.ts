// Weighs how many threads should share the nested loops of one call. Any number gives the right result.
import { powerOfTwoFrom } from '../../../types/counting.js';
import { bytesOf } from '../../ir/ir.js';
import { LARGEST_GROUP, MOST_SHARED_BYTES, WARP } from '../../limits.js';
import { isNestedCounter, type Node, nodesOf, type Program } from '../graph.js';
import { fixedValueOf, type SizeOf } from './distinct.js';
import { LANES, ROUNDS_OF_A_LOOP } from './rows.js';

/** A GPU's block has so many threads, unless one group is more than a warp and so has a block to itself. */
export const THREADS_IN_BLOCK = 256;
/** A thread makes up to so many inner calls, unless too few threads would then be left to fill a GPU. */
const CALLS_PER_THREAD = 12;
const ENOUGH_THREADS = 2 ** 18;
/** Within a warp it makes fewer, since wider accesses are worth more there. */
const CALLS_PER_LANE = 8;
/** So many neighbouring singles fill a sector of a GPU's cache. */
const LEAST_GROUP = 8;
/** On the CPU, fewer calls make too few batches for all cores. */
const FEW_CALLS = 32 * LANES;
/** There, larger arrays for each of a batch's calls would not stay in the cache. */
const MOST_BYTES_IN_LANES = 1024;

export class GroupSizes {
  /** The count of the nested loop that has the most work in it. */
  readonly #count: Node | undefined;
  readonly #sharedBytes: number = 0;
  /** Whether a nested loop stores in a vector. */
  readonly #stores: boolean = false;

  constructor(program: Program) {
    let [most, work, count, depth]: [number, number, Node | undefined, number] = [0, 0, undefined, 0];
    for (const node of nodesOf(program)) {
      const { op, inputs, array } = node;
      if (op === 'local' && array?.isShared)
        this.#sharedBytes += (array.length as number) * bytesOf(array.element) + 15;
      if (op === 'refine' && isNestedCounter(inputs[0])) [work, count, depth] = [0, inputs[1], node.depth];
      if (node.isNested && count) work += ROUNDS_OF_A_LOOP ** Math.min(node.depth - depth, 3);
      this.#stores ||= op === 'store' && Boolean(node.isNested) && inputs[0].array?.space === 'global';
      if (work > most) [most, this.#count] = [work, count];
    }
  }

  /** About how many inner calls a call makes. Where the sizes do not show it, it takes a call's share of the longest vector. */
  innerCalls(sizeOf: SizeOf, share: number): number {
    return this.#count ? Math.max((fixedValueOf(this.#count, sizeOf) ?? share) || 1, 1) : 1;
  }

  /** The lanes of a batch are either the inner calls of one call, which costs about 50 ns for each, or calls, whose stores are scattered. */
  onCpu(calls: number, innerCalls: number): number {
    const least = calls < FEW_CALLS ? LANES : this.#stores ? 2 * LANES : 8 * LANES;
    const fillsLanes = innerCalls >= least || innerCalls > calls;
    return this.#count && (fillsLanes || this.#sharedBytes > MOST_BYTES_IN_LANES) ? LANES : 1;
  }

  onGpu(calls: number, innerCalls: number): number {
    if (!this.#count) return 1;
    const least = innerCalls < LEAST_GROUP ? 1 : Math.min(Math.max(innerCalls / CALLS_PER_LANE, LEAST_GROUP), WARP);
    const forWork = Math.max(innerCalls / CALLS_PER_THREAD, least, Math.min(innerCalls, ENOUGH_THREADS / calls));
    // The arrays of all groups of a block must fit its shared memory.
    const forArrays = Math.min((this.#sharedBytes * THREADS_IN_BLOCK) / MOST_SHARED_BYTES, THREADS_IN_BLOCK);
    return Math.min(powerOfTwoFrom(Math.max(forWork, forArrays)), LARGEST_GROUP);
  }
}
