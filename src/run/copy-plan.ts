// From two layouts of one shape to the launches of native/kernels/strided.cu that copy between them.
import * as kernels from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { bytesOf, type Plan } from './plan.js';

/** The steps are in bytes. */
export interface Axis {
  readonly size: number;
  readonly source: number;
  readonly target: number;
}

type Side = 'source' | 'target';

type Sides<T> = Readonly<Record<Side, T>>;

interface StridedCopy {
  readonly plan: Plan;
  readonly parts: Sides<Part>;
  /** The bytes of an element are one of them. None is empty. */
  readonly axes: readonly Axis[];
  /** Where every index is 0, in bytes from the start of each part. */
  readonly origin: Sides<number>;
}

const INT_MAX = 2 ** 31 - 1;

const countOf = (axes: readonly Axis[]): number => axes.reduce((count, { size }) => count * size, 1);

/** Moves the origin some steps along an axis. */
function advance(copy: StridedCopy, { source, target }: Axis, steps: number): StridedCopy {
  return {
    ...copy,
    origin: { source: copy.origin.source + steps * source, target: copy.origin.target + steps * target },
  };
}

/** Makes the target's steps positive and rising, and joins the axes that continue each other on both sides. */
function simplify(given: StridedCopy): StridedCopy {
  let copy = given;
  const forwards = given.axes
    .filter(({ size }) => size > 1)
    .map((axis) => {
      if (axis.target >= 0) return axis;
      copy = advance(copy, axis, axis.size - 1);
      return { size: axis.size, source: -axis.source, target: -axis.target };
    });
  const axes: Axis[] = [];
  for (const outer of forwards.sort((a, b) => a.target - b.target)) {
    const inner = axes.at(-1);
    const continues = inner && outer.source === inner.size * inner.source && outer.target === inner.size * inner.target;
    if (continues) axes[axes.length - 1] = { ...inner, size: inner.size * outer.size };
    else axes.push(outer);
  }
  return { ...copy, axes: axes.length > 0 ? axes : [{ size: 1, source: 1, target: 1 }] };
}

/** The low bits of one side's first address and of its steps along the axes from `first` on, joined by OR. */
function addressBits({ plan, parts, axes, origin }: StridedCopy, side: Side, first: number): number {
  return axes.slice(first).reduce((bits, axis) => bits | axis[side], plan.phaseOf(parts[side]) + origin[side]);
}

/** Counts the first axis in the widest words that sizes and alignment allow, and gives their size too. */
function widen(copy: StridedCopy): [StridedCopy, word: number] {
  const [first, ...rest] = copy.axes;
  if (first.source !== 1 || first.target !== 1) return [copy, 1];
  const bits = 16 | first.size | addressBits(copy, 'source', 1) | addressBits(copy, 'target', 1);
  const word = bits & -bits;
  const words = { size: first.size / word, source: word, target: word };
  return [{ ...copy, axes: words.size === 1 && rest.length > 0 ? rest : [words, ...rest] }, word];
}

/** The multiplier with which a kernel divides by `size`. It is worked out in two halves, which doubles hold exactly. */
function magicOf(size: number, shift: number): number {
  const excess = (2 ** shift - size) * 65536;
  return Math.floor(excess / size) * 65536 + Math.floor(((excess % size) * 65536) / size) + 1;
}

function paramsOf(
  { parts, axes, origin }: StridedCopy,
  wordBytes: number,
  revisitsLines: boolean,
): kernels.StridedParams {
  const steps = axes.map(({ size, source, target }) => {
    const shift = 32 - Math.clz32(size - 1);
    return { sourceStep: source, targetStep: target, size, magic: magicOf(size, shift), shift };
  });
  const places = { targetOffset: origin.target, sourceOffset: origin.source, count: countOf(axes), rank: axes.length };
  return {
    target: parts.target,
    source: { ...parts.source, isOnlyRead: true },
    ...places,
    wordBytes,
    revisitsLines,
    axes: steps,
  };
}

function launchDirect(copy: StridedCopy, word: number): void {
  const { plan, axes } = copy;
  const goesBack = axes.some(({ source }, i) => i > 0 && Math.abs(source) < Math.abs(axes[i - 1].source));
  const params = paramsOf(copy, word, axes[0].source === 0 || goesBack);
  plan.launch(
    `strided_${word}`,
    kernels.StridedParams,
    params,
    countOf(axes) / (kernels.STRIDED_THREADS * kernels.DIRECT_ACCESSES),
    kernels.STRIDED_THREADS,
  );
}

/** A tile is near a square of `capacity` words. What a short axis leaves goes to the other, in whole warps. */
function tileLengths({ size: first }: Axis, { size: second }: Axis, capacity: number): [number, number] {
  const side = 2 ** Math.floor(Math.log2(capacity) / 2);
  const shorter = Math.min(first, second, side);
  const longer = Math.min(Math.max(first, second), Math.floor(capacity / shorter / side) * side);
  return first < second ? [shorter, longer] : [longer, shorter];
}

/** Whether, on one side of the copy, the walk of every tile falls into aligned runs of four bytes. */
function packsWords(copy: StridedCopy, word: number, side: Side, tileLength: number): boolean {
  const [inner, outer] = side === 'target' ? copy.axes : [copy.axes[1], copy.axes[0]];
  const rowsAdjoin = tileLength === inner.size && outer[side] === inner.size * word;
  const bits = rowsAdjoin ? inner.size * outer.size * word : (inner.size * word) | outer[side];
  return inner[side] === word && ((bits | addressBits(copy, side, 2)) & 3) === 0;
}

/** False if the fastest axes of the two sides agree, or if tiles would not pay. */
function launchTiled(given: StridedCopy, word: number): boolean {
  const [written] = given.axes;
  const readStep = ({ source }: Axis): number => Math.abs(source) || Infinity;
  const read = given.axes.reduce((fastest, axis) => (readStep(axis) < readStep(fastest) ? axis : fastest));
  if (read === written || written.source === 0) return false;
  if (Math.max(Math.abs(written.source), read.target) > INT_MAX) return false;
  const others = given.axes.filter((axis) => axis !== written && axis !== read);
  const copy = { ...given, axes: [written, read, ...others] };

  const widest = tileLengths(written, read, kernels.TILE_BYTES / word);
  const packed = word < 4 && packsWords(copy, word, 'target', widest[0]) && packsWords(copy, word, 'source', widest[1]);
  const capacity = kernels.TILE_BYTES / (packed ? word : Math.max(word, 4));
  const lengths = tileLengths(written, read, capacity);
  // In a smaller tile most threads would idle, and the cache holds such a tile anyway.
  if (lengths[0] * lengths[1] < capacity / 8) return false;

  const tiles = lengths.map((length, index): Axis => {
    const { size, source, target } = copy.axes[index];
    return { size: Math.ceil(size / length), source: source * length, target: target * length };
  });
  const axes = [...tiles, ...others];
  const sideOf = ({ source, target, size }: Axis, length: number): kernels.TileSide => ({
    sourceStep: source,
    targetStep: target,
    size,
    length,
    magic: Math.floor((2 ** 32 - 1) / length) + 1,
  });
  const params = {
    tiles: paramsOf({ ...copy, axes }, word, false),
    written: sideOf(written, lengths[0]),
    read: sideOf(read, lengths[1]),
  };
  const sharedBytes = (capacity + Math.floor(capacity / lengths[1]) + 1) * word; // each row has one word of padding
  copy.plan.launch(
    `tiled_${packed ? 'packed_' : ''}${word}`,
    kernels.TileParams,
    params,
    countOf(axes),
    kernels.STRIDED_THREADS,
    sharedBytes,
  );
  return true;
}

/** One launch, unless there are 2³¹ words or more. */
export function planCopy(given: StridedCopy): void {
  const copy = simplify(given);
  const [inWords, word] = widen(copy);
  if (countOf(inWords.axes) <= INT_MAX) {
    if (!launchTiled(inWords, word)) launchDirect(inWords, word);
    return;
  }
  const longest = copy.axes.reduce((a, b) => (b.size > a.size ? b : a));
  const head = 2 ** ((longest.size - 1).toString(2).length - 1); // a power of two keeps the alignment
  const cutTo = (size: number): Axis[] => copy.axes.map((axis) => (axis === longest ? { ...axis, size } : axis));
  planCopy({ ...copy, axes: cutTo(head) });
  planCopy({ ...advance(copy, longest, head), axes: cutTo(longest.size - head) });
}

/** A plain copy between two parts of one size that do not overlap. Gives the target. */
export function planFlatCopy(plan: Plan, target: Part, source: Part): Part {
  const axes = [{ size: bytesOf(source), source: 1, target: 1 }];
  if (axes[0].size > 0) planCopy({ plan, parts: { source, target }, axes, origin: { source: 0, target: 0 } });
  return target;
}

/** Gives a copy of a part in scratch memory. */
export function planScratchCopy(plan: Plan, source: Part): Part {
  return planFlatCopy(plan, plan.scratch(bytesOf(source)), source);
}
