// The least and the greatest value of each bigint.
import { type BigRange, type Node, type NodeOf, nodesOf, type Program, unrefined } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import { isEmpty } from '../infer/value-type.js';

/** A bound past `LARGEST` becomes `INFINITE`, which is so much larger that no operation with another bound brings it back. */
const [LARGEST, INFINITE] = [1n << 200n, 1n << 1100n];
const LONGEST_SHIFT = 400n;
/** No launch lives to make so many rounds of its loops. */
const MOST_ROUNDS = 1n << 62n;
/** After so many passes, a bound that still moves goes on to the next of `STEPS`, then to that of a sum, then to `INFINITE`. */
const [EXACT_PASSES, STEPPED_PASSES, SUMMED_PASSES] = [3, 12, 24];
const STEPS = [0n, 32n, 63n, 64n, 127n, 128n].map((bits) => 1n << bits);
/** A longer way from a phi back to itself is not followed. */
const MOST_NODES = 32;

export const ascending = (a: bigint, b: bigint): number => Number(a - b);
const least = (...all: bigint[]): bigint => all.sort(ascending)[0];
const greatest = (...all: bigint[]): bigint => all.sort(ascending)[all.length - 1];
export const magnitudeOf = ([min, max]: BigRange): bigint => greatest(-min, max);
export const bitLength = (value: bigint): number => (value === 0n ? 0 : value.toString(2).length);

/** The bits that hold it, without a sign. */
export const bitsOf = ([min, max]: BigRange): number => bitLength(greatest(max, ~min, 0n));

function hull(...all: bigint[]): BigRange {
  const [min, max] = [least(...all), greatest(...all)];
  return [min < -LARGEST ? -INFINITE : least(min, LARGEST), max > LARGEST ? INFINITE : greatest(max, -LARGEST)];
}

const ofBits = (bits: number, isSigned: boolean): BigRange =>
  hull(isSigned ? -(1n << BigInt(bits)) : 0n, (1n << BigInt(bits)) - 1n);

const corners = (a: BigRange, b: BigRange, compute: (x: bigint, y: bigint) => bigint): BigRange =>
  hull(...a.flatMap((x) => b.map((y) => compute(x, y))));

function rangeOfOperation({ name }: NodeOf<'big'>, a: BigRange, b: BigRange): BigRange {
  const shift = (count: bigint): bigint => greatest(least(count, LONGEST_SHIFT), -LONGEST_SHIFT);
  switch (name) {
    case '+':
      return hull(a[0] + b[0], a[1] + b[1]);
    case '-':
      return hull(a[0] - b[1], a[1] - b[0]);
    case '*':
      return corners(a, b, (x, y) => x * y);
    case '/':
      if (b[0] > 0n) return corners(a, b, (x, y) => x / y);
      return b[0] === 0n ? hull(0n, ...a) : hull(-magnitudeOf(a), magnitudeOf(a));
    case '%': {
      const most = greatest(magnitudeOf(b) - 1n, 0n);
      return hull(0n, least(greatest(a[0], -most), 0n), greatest(least(a[1], most), 0n));
    }
    case '<<':
      return corners(a, b, (x, y) => x << shift(y));
    case '>>':
      return corners(a, b, (x, y) => x >> shift(y));
    case 'asIntN':
    case 'asUintN': {
      const bits = Number(b[0]);
      const all = name === 'asIntN' && bits > 0 ? ofBits(bits - 1, true) : ofBits(bits, false);
      return a[0] >= all[0] && a[1] <= all[1] && magnitudeOf(a) < INFINITE ? a : all;
    }
    default: {
      const unsigned = [a, b].filter(([min]) => min >= 0n);
      if (name === '&' && unsigned.length > 0) return hull(0n, least(...unsigned.map(([, max]) => max)));
      return ofBits(Math.max(bitsOf(a), bitsOf(b)), unsigned.length < 2);
    }
  }
}

function refined({ relation, holds }: NodeOf<'refine'>, a: BigRange, b: BigRange): BigRange {
  const gap = (relation.length === 1) === holds ? 1n : 0n;
  // Where no value is left the code is never reached, and any range will do.
  if (relation.startsWith('<') === holds) return hull(a[0], greatest(a[0], least(a[1], b[1] - gap)));
  return hull(least(a[1], greatest(a[0], b[0] + gap)), a[1]);
}

class Ranges {
  readonly all = new Map<Node, BigRange>();
  readonly #typeOf: TypeOf;
  #nodesLeft = 0;

  constructor(program: Program, typeOf: TypeOf) {
    this.#typeOf = typeOf;
    const nodes = nodesOf(program).filter(({ isBig }) => isBig);
    const carried = new Set(program.blocks.flatMap((block) => (block.isLoop ? block.nodes : [])));
    for (let pass = 0, hasChanged = true; hasChanged; pass++) {
      hasChanged = pass === 0 && nodes.length > 0;
      for (const node of nodes) {
        const before = this.all.get(node);
        const isCarried = before && node.op === 'phi' && carried.has(node);
        const after = isCarried ? this.#nextOf(node, before, pass) : this.#compute(node);
        hasChanged ||= Boolean(isCarried && (after[0] !== before[0] || after[1] !== before[1]));
        this.all.set(node, after);
      }
    }
  }

  #nextOf(phi: Node, before: BigRange, pass: number): BigRange {
    const [min, max] = hull(...before, ...this.#compute(phi));
    if (pass <= EXACT_PASSES) return [min, max];
    this.#nodesLeft = MOST_NODES;
    const change = phi.inputs.length === 2 ? this.#change(phi.inputs[1], phi) : undefined;
    const sum =
      change && corners(this.all.get(phi.inputs[0]) as BigRange, hull(0n, ...change), (a, b) => a + b * MOST_ROUNDS);
    if (sum && sum[0] >= before[0] && sum[1] <= before[1]) return before;
    if (sum && pass > STEPPED_PASSES && pass <= SUMMED_PASSES) return hull(...before, ...sum);
    const steps = pass <= STEPPED_PASSES ? STEPS : [];
    const [low, high] = [
      min < before[0] ? -(steps.find((step) => -step <= min) ?? INFINITE) : min,
      max > before[1] ? (steps.find((step) => step > max) ?? INFINITE + 1n) - 1n : max,
    ];
    return sum && pass <= STEPPED_PASSES ? hull(...before, greatest(low, sum[0]), least(high, sum[1])) : [low, high];
  }

  /** By how much a node differs from a loop's phi after one pass through each of the statements between them. */
  #change(given: Node, phi: Node, inner: readonly Node[] = []): BigRange | undefined {
    const node = unrefined(given);
    if (node === phi || inner.includes(node)) return [0n, 0n];
    if (this.#nodesLeft-- <= 0 || node.depth < phi.depth) return undefined;
    if (node.op === 'phi') {
      const all = node.inputs.map((input) => this.#change(input, phi, [...inner, node]));
      return all.includes(undefined) ? undefined : hull(...(all as BigRange[]).flat());
    }
    if (node.op !== 'big' || (node.name !== '+' && node.name !== '-')) return undefined;
    const change = this.#change(node.inputs[0], phi, inner);
    return (
      change && rangeOfOperation(node, hull(0n, ...change), hull(0n, ...(this.all.get(node.inputs[1]) as BigRange)))
    );
  }

  #compute(node: Node): BigRange {
    const { inputs } = node;
    const [a, b] = inputs.map((input) => this.all.get(input) as BigRange);
    switch (node.op) {
      case 'constant':
        return hull(node.value as bigint);
      case 'phi':
      case 'select':
        return hull(...inputs.flatMap((input) => this.all.get(input) ?? []));
      case 'refine':
        return refined(node, a, b);
      case 'big':
        return node.name === 'from' ? this.#ofNumber(inputs[0]) : rangeOfOperation(node, a, b);
      default:
        return (node.op === 'argument' ? node : inputs[0].array)?.element === 'int64'
          ? ofBits(63, true)
          : ofBits(64, false);
    }
  }

  #ofNumber(node: Node): BigRange {
    const type = this.#typeOf(node);
    if (isEmpty(type)) return [0n, 0n];
    const largest = type.isSingle ? (1n << 128n) - 1n : INFINITE;
    const ends = [type.min, type.max].map((end) =>
      Number.isFinite(end) ? BigInt(Math.trunc(end)) : end < 0 ? -largest : largest,
    );
    return hull(...ends, type.nan || !Number.isFinite(type.max - type.min) ? 0n : ends[0]);
  }
}

export const rangesOf = (program: Program, typeOf: TypeOf): ReadonlyMap<Node, BigRange> =>
  new Ranges(program, typeOf).all;
