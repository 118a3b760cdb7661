// A kernel has a few variants, which differ in what they assume of a launch. This finds the one that a launch may run.
import { bytesOf, type ElementType, LONGEST_NARROW } from './ir/ir.js';
import { areDistinct, fixedValueOf, type SizeOf } from './js/access/distinct.js';
import { GroupSizes } from './js/access/group-sizes.js';
import { reducedVectorsOf } from './js/access/reductions.js';
import { type Rows, rowsOf } from './js/access/rows.js';
import type { Update } from './js/access/updates.js';
import { arraysOf, isAccess, type Node, type NodeOf, nodesOf, type Program } from './js/graph.js';
import { type Assumptions, NO_ASSUMPTIONS, ordinarySizes } from './js/infer/assumptions.js';
import { typeOfElement } from './js/infer/value-type.js';

/** A GPU before `sm_60` cannot add doubles atomically. */
export type Target = 'cpu' | 'gpu' | 'old gpu';

/** What a written vector of a launch overlaps: nothing, the same range as one that is read, or another that is written. */
export type Overlap = 'none' | 'read' | 'written';

export interface Variant {
  /** They are numbered as they are first needed. */
  readonly id: number;
  readonly target: Target;
  readonly assumptions: Assumptions;
  /** The vectors and arrays in whose elements updates may meet. */
  readonly shared: ReadonlySet<Node>;
  /** Those of them whose updates may be merged or collected, with those updates. */
  readonly reduced: ReadonlyMap<Node, Update[]>;
  /** How many threads make the inner calls of one call. With 1, nested loops are plain ones. */
  readonly groupSize: number;
  /** With a group: a vector that is only read may be written through another parameter. */
  readonly mayReadsChange: boolean;
  /** On the CPU: the kernel divides `i` by a width, and gains if each batch keeps to a row. */
  readonly hasWideRows: boolean;
}

/** Collecting pays from so many calls for each element. A core's private copy has at most so many elements. */
export const CALLS_TO_COLLECT = 16;
export const LONGEST_COPY = 2 ** 17;
/** They share a block's memory. */
const MOST_REDUCED = 8;
/** The usual variant is that for so many calls, and for such integers among the arguments. */
const USUAL_SIZE = 1024;

export const readCount = (args: DataView, at: number): number =>
  args.getUint32(at, true) + 2 ** 32 * args.getUint32(at + 4, true);

function readInteger(args: DataView, at: number, element: ElementType): number {
  return args[`get${element[0] === 'u' ? 'Uint' : 'Int'}${8 * bytesOf(element)}` as 'getInt32'](at, true);
}

const isInteger = (node: Node): node is NodeOf<'argument'> =>
  node.op === 'argument' && !node.array && !node.isBig && typeOfElement(node.element).isWhole;

export class Variants {
  readonly #program: Program;
  readonly #ordinary: Assumptions;
  readonly #callsAt: number;
  /** For each vector or array that is updated, those accesses. */
  readonly #updated = new Map<Node, Node[]>();
  readonly #reducible: ReadonlyMap<Node, Update[]>;
  /** Those of which elements are touched. */
  readonly #vectors: readonly Node[];
  readonly #rows: Rows | undefined;
  readonly #groups: GroupSizes;
  readonly #known = new Map<string, Variant>();
  /** The words among the argument bytes that decide, and what they were for the last answer. */
  readonly #words: number[];
  readonly #last: number[] = [];
  #overlap: Overlap = 'none';
  #answer: Variant | undefined;

  constructor(program: Program, updates: readonly Update[], users: ReadonlyMap<Node, Node[]>, callsAt: number) {
    this.#program = program;
    this.#ordinary = ordinarySizes(program);
    this.#callsAt = callsAt;
    for (const { access } of updates)
      for (const array of arraysOf(access.inputs[0]))
        this.#updated.get(array)?.push(access) ?? this.#updated.set(array, [access]);
    this.#reducible = reducedVectorsOf(program, updates, users);
    const arrays = new Set(nodesOf(program).flatMap((node) => (isAccess(node) ? node.inputs[0] : [])));
    this.#vectors = [...arrays].flatMap(arraysOf).filter(({ array }) => array?.space === 'global');
    this.#rows = rowsOf(program);
    this.#groups = new GroupSizes(program);
    const integers = program.blocks[0].nodes.filter(isInteger).map((node) => this.#offsetOf(node) & ~3);
    this.#words = [...new Set([...integers, ...this.#counts().flatMap((at) => [at, at + 4])])];
  }

  /** The lengths and the number of calls must be among the argument bytes. Launches tend to repeat them, so the last answer is kept. */
  of(args: DataView, overlap: Overlap, target: Target): Variant {
    let isSame = overlap === this.#overlap && target === this.#answer?.target;
    for (let at = 0; at < this.#words.length; at++) {
      const word = args.getInt32(this.#words[at], true);
      isSame &&= word === this.#last[at];
      this.#last[at] = word;
    }
    if (isSame) return this.#answer as Variant;
    const sizeOf: SizeOf = (node) => {
      if (node.op !== 'argument') return undefined;
      const at = this.#offsetOf(node);
      if (node.array) return node.array.space === 'global' ? readCount(args, at + 8) : undefined;
      return isInteger(node) ? readInteger(args, at, node.element) : undefined;
    };
    const longest = Math.max(...this.#counts().map((at) => readCount(args, at)));
    this.#overlap = overlap;
    this.#answer = this.#decide(sizeOf, readCount(args, this.#callsAt), longest, overlap, target);
    return this.#answer;
  }

  /** The one to compile ahead, before any launch is known. */
  usual(target: Target): Variant {
    const sizeOf: SizeOf = (node) => {
      if (isInteger(node)) return Math.min(USUAL_SIZE, typeOfElement(node.element).max);
      return node.array?.space === 'global' ? Math.floor(USUAL_SIZE ** 2 / (node.array.perRecord ?? 1)) : undefined;
    };
    return this.#decide(sizeOf, USUAL_SIZE, USUAL_SIZE ** 2, 'none', target);
  }

  #counts(): number[] {
    return [
      this.#callsAt,
      ...this.#program.parameters.flatMap(({ access, offset }) => (access === 'value' ? [] : offset + 8)),
    ];
  }

  #offsetOf({ place }: NodeOf<'argument'>): number {
    return this.#program.parameters[place.parameter].offset + place.offset;
  }

  /** `longest` is the largest of the vectors' lengths and the number of calls. */
  #decide(sizeOf: SizeOf, calls: number, longest: number, overlap: Overlap, target: Target): Variant {
    const lengthOf = (vector: Node): number => (sizeOf(vector) as number) * (vector.array?.perRecord ?? 1);
    const isHuge = longest > LONGEST_NARROW || this.#vectors.some((vector) => lengthOf(vector) > LONGEST_NARROW);
    const isOdd = [...this.#ordinary.numbers].some(
      ([node, { min, max }]) => !((sizeOf(node) as number) >= min && (sizeOf(node) as number) <= max),
    );
    const innerCalls = this.#groups.innerCalls(sizeOf, longest / calls);
    const groupSize = target === 'cpu' ? this.#groups.onCpu(calls, innerCalls) : this.#groups.onGpu(calls, innerCalls);
    const shared = [...this.#updated].map(([array, accesses]) => {
      if (array.op === 'local') return groupSize > 1 && !areDistinct(accesses, sizeOf, 1, true);
      return overlap === 'written' || !areDistinct(accesses, sizeOf, calls, groupSize > 1);
    });
    const arrays = [...this.#updated.keys()].filter((_, at) => shared[at]);
    const longestCopy = Math.min(LONGEST_COPY, (calls * innerCalls) / CALLS_TO_COLLECT);
    const reduced = [...this.#reducible]
      .filter(([vector]) => overlap === 'none' && arrays.includes(vector))
      .filter(([vector]) => target !== 'cpu' || lengthOf(vector) <= longestCopy)
      .slice(0, MOST_REDUCED);
    const mayReadsChange = groupSize > 1 && overlap !== 'none';
    const hasWideRows =
      target === 'cpu' && groupSize === 1 && Boolean(this.#rows?.payFor(fixedValueOf(this.#rows.width, sizeOf) ?? 0));

    const places = reduced.map(([vector]) => arrays.indexOf(vector));
    const key = [target, isHuge || Number(isOdd), shared, groupSize, mayReadsChange, hasWideRows, places].join(' ');
    if (!this.#known.has(key)) {
      const assumptions = isHuge ? NO_ASSUMPTIONS : isOdd ? { ...this.#ordinary, numbers: new Map() } : this.#ordinary;
      const rest = { target, assumptions, groupSize, mayReadsChange, hasWideRows };
      this.#known.set(key, { id: this.#known.size, shared: new Set(arrays), reduced: new Map(reduced), ...rest });
    }
    return this.#known.get(key) as Variant;
  }
}
