// A kernel has a few variants, which differ in what they assume of a launch. This finds the one that a launch may run.
import { bytesOf, type ElementType, LONGEST_NARROW } from './ir/ir.js';
import { distinctnessOf, fixedValueOf } from './js/access/distinct.js';
import { type Rows, rowsOf } from './js/access/rows.js';
import type { Update } from './js/access/updates.js';
import type { Node, NodeOf, Program } from './js/graph.js';
import { type Assumptions, NO_ASSUMPTIONS, ordinarySizes } from './js/infer/assumptions.js';
import { typeOfElement } from './js/infer/value-type.js';

/** A variant is a sum of these. 0 is the usual one. Each is for the launches that have what it names. */
export const ODD_NUMBERS = 1;
export const HUGE_COUNTS = 2;
/** Only the CPU has these variants, and it runs them on one core. */
export const SHARED_UPDATES = 4;
/** Only the CPU has these too. The kernel divides `i` by a width, and gains if each batch keeps to a row. */
export const WIDE_ROWS = 8;
export const ONLY_ON_CPU = SHARED_UPDATES | WIDE_ROWS;

/** Gives the variant for the argument bytes of a launch, whose lengths and number of calls have been written. */
export type VariantOf = (args: DataView, mayShareMemory: boolean) => number;

const readCount = (args: DataView, at: number): number =>
  args.getUint32(at, true) + 2 ** 32 * args.getUint32(at + 4, true);

function readInteger(args: DataView, at: number, element: ElementType): number {
  return args[`get${element[0] === 'u' ? 'Uint' : 'Int'}${8 * bytesOf(element)}` as 'getInt32'](at, true);
}

export class Variants {
  readonly #program: Program;
  readonly #ordinary: Assumptions;
  readonly #callsAt: number;
  readonly #areDistinct: ReturnType<typeof distinctnessOf> | undefined;
  readonly #rows: Rows | undefined;
  /** The words among the argument bytes that decide, and what they were for the last answer. */
  readonly #words: number[];
  readonly #last: number[] = [];
  #answer = 0;

  constructor(program: Program, updates: readonly Update[], callsAt: number) {
    this.#program = program;
    this.#ordinary = ordinarySizes(program);
    this.#callsAt = callsAt;
    this.#areDistinct = updates.length > 0 ? distinctnessOf(program, updates) : undefined;
    this.#rows = rowsOf(program);
    const integers = program.blocks[0].nodes
      .filter((node) => this.#isInteger(node))
      .map((node) => this.#offsetOf(node) & ~3);
    this.#words = [...new Set([...integers, ...this.#counts().flatMap((at) => [at, at + 4])])];
  }

  assumptionsOf(variant: number): Assumptions {
    if (variant & HUGE_COUNTS) return NO_ASSUMPTIONS;
    return variant & ODD_NUMBERS ? { ...this.#ordinary, numbers: new Map() } : this.#ordinary;
  }

  /** Launches tend to repeat their sizes, so the last answer is kept. */
  readonly of: VariantOf = (args, mayShareMemory) => {
    let isSame = true;
    for (let at = 0; at < this.#words.length; at++) {
      const word = args.getInt32(this.#words[at], true);
      isSame &&= word === this.#last[at];
      this.#last[at] = word;
    }
    if (!isSame) this.#answer = this.#decide(args);
    return mayShareMemory && this.#areDistinct ? this.#answer | SHARED_UPDATES : this.#answer;
  };

  #counts(): number[] {
    return [
      this.#callsAt,
      ...this.#program.parameters.flatMap(({ access, offset }) => (access === 'value' ? [] : offset + 8)),
    ];
  }

  #isInteger(node: Node): node is NodeOf<'argument'> {
    return node.op === 'argument' && !node.array && typeOfElement(node.element).isWhole;
  }

  #offsetOf({ place }: NodeOf<'argument'>): number {
    return this.#program.parameters[place.parameter].offset + place.offset;
  }

  #decide(args: DataView): number {
    const sizeOf = (node: Node): number | undefined => {
      if (node.op !== 'argument') return undefined;
      if (node.array) return node.array.space === 'global' ? readCount(args, this.#offsetOf(node) + 8) : undefined;
      return typeOfElement(node.element).isWhole ? readInteger(args, this.#offsetOf(node), node.element) : undefined;
    };
    const isHuge = this.#counts().some((at) => readCount(args, at) > LONGEST_NARROW);
    const isOdd = [...this.#ordinary.numbers].some(
      ([node, { min, max }]) => !((sizeOf(node) as number) >= min && (sizeOf(node) as number) <= max),
    );
    const areDistinct = this.#areDistinct?.(sizeOf, readCount(args, this.#callsAt)) ?? true;
    const isWide = this.#rows?.payFor(fixedValueOf(this.#rows.width, sizeOf) ?? 0);
    return (
      (isHuge ? HUGE_COUNTS : isOdd ? ODD_NUMBERS : 0) | (isWide ? WIDE_ROWS : 0) | (areDistinct ? 0 : SHARED_UPDATES)
    );
  }
}
