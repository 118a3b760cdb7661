// From two layouts of one shape to the launches of native/kernels/strided.cu that copy between them.
import { native } from '../native/calls.js';
import type { ByteRange } from '../residency/extents.js';
import type { BuiltinLaunch } from './builtin.js';

/** The steps are in bytes. */
export interface Axis {
  readonly size: number;
  readonly source: number;
  readonly target: number;
}

type Side = 'source' | 'target';

export interface StridedCopy {
  /** The bytes of an element are one of them. None is empty. */
  readonly axes: readonly Axis[];
  /** Where every index is 0, in bytes from the start of each operand. */
  readonly origin: Readonly<Record<Side, number>>;
  /** The address of each operand, modulo 16. */
  readonly phase: Readonly<Record<Side, number>>;
}

// As in native/kernels/strided_params.h.
const WORDS_PER_BLOCK = 256 * 4;
const TILE_BYTES = 16384;
const WALK_BYTES = 32 + 9 * 32;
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
function addressBits({ axes, origin, phase }: StridedCopy, side: Side, first: number): number {
  return axes.slice(first).reduce((bits, axis) => bits | axis[side], phase[side] + origin[side]);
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

/** The scalars of StridedParams, followed by those of the `sides` of a tile. */
function encode({ axes, origin }: StridedCopy, word: number, revisitsLines: boolean, sides: number[] = []): Buffer {
  // From Buffer's pool, which is far quicker than a buffer of its own.
  const scalars = Buffer.allocUnsafe(WALK_BYTES + 4 * sides.length).fill(0);
  const words = new Int32Array(scalars.buffer, scalars.byteOffset, scalars.length / 4);
  let at = 0;
  const add = (value: number): void => {
    words[at++] = value;
  };
  const addInt64 = (value: number): void => {
    add(value);
    add(Math.floor(value / 2 ** 32));
  };
  [origin.target, origin.source].forEach(addInt64);
  [countOf(axes), word, axes.length, Number(revisitsLines)].forEach(add);
  for (const { size, source, target } of axes) {
    const shift = 32 - Math.clz32(size - 1);
    [source, target].forEach(addInt64);
    [size, magicOf(size, shift), shift, 0].forEach(add);
  }
  at = WALK_BYTES / 4;
  sides.forEach(add);
  return scalars;
}

function directLaunch(copy: StridedCopy, word: number): BuiltinLaunch {
  const { axes } = copy;

  const goesBack = axes.some(({ source }, i) => i > 0 && Math.abs(source) < Math.abs(axes[i - 1].source));
  const scalars = encode(copy, word, axes[0].source === 0 || goesBack);
  return { kernel: `uvec_strided_${word}`, scalars, blocks: Math.ceil(countOf(axes) / WORDS_PER_BLOCK) };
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

/** Undefined if the fastest axes of the two sides agree, or if tiles would not pay. */
function tiledLaunch(given: StridedCopy, word: number): BuiltinLaunch | undefined {
  const [written] = given.axes;
  const readStep = ({ source }: Axis): number => Math.abs(source) || Infinity;
  const read = given.axes.reduce((fastest, axis) => (readStep(axis) < readStep(fastest) ? axis : fastest));
  if (read === written || written.source === 0) return undefined;
  if (Math.max(Math.abs(written.source), read.target) > INT_MAX) return undefined;
  const others = given.axes.filter((axis) => axis !== written && axis !== read);
  const copy = { ...given, axes: [written, read, ...others] };

  const widest = tileLengths(written, read, TILE_BYTES / word);
  const packed = word < 4 && packsWords(copy, word, 'target', widest[0]) && packsWords(copy, word, 'source', widest[1]);
  const capacity = TILE_BYTES / (packed ? word : Math.max(word, 4));
  const lengths = tileLengths(written, read, capacity);
  // In a smaller tile most threads would idle, and the cache holds such a tile anyway.
  if (lengths[0] * lengths[1] < capacity / 8) return undefined;

  const tiles = lengths.map((length, index): Axis => {
    const { size, source, target } = copy.axes[index];
    return { size: Math.ceil(size / length), source: source * length, target: target * length };
  });
  const axes = [...tiles, ...others];
  const sideOf = ({ source, target, size }: Axis, length: number): number[] => [
    source,
    target,
    size,
    length,
    Math.floor((2 ** 32 - 1) / length) + 1,
  ];
  const scalars = encode({ ...copy, axes }, word, false, sideOf(written, lengths[0]).concat(sideOf(read, lengths[1])));
  const sharedBytes = (capacity + Math.floor(capacity / lengths[1]) + 1) * word; // each row has one word of padding
  return { kernel: `uvec_tiled_${packed ? 'packed_' : ''}${word}`, scalars, blocks: countOf(axes), sharedBytes };
}

/** One launch, unless there are 2³¹ words or more. */
export function planCopy(given: StridedCopy): BuiltinLaunch[] {
  const copy = simplify(given);
  const [inWords, word] = widen(copy);
  if (countOf(inWords.axes) <= INT_MAX) return [tiledLaunch(inWords, word) ?? directLaunch(inWords, word)];
  const longest = copy.axes.reduce((a, b) => (b.size > a.size ? b : a));
  const head = 2 ** ((longest.size - 1).toString(2).length - 1); // a power of two keeps the alignment
  const cutTo = (size: number): Axis[] => copy.axes.map((axis) => (axis === longest ? { ...axis, size } : axis));
  const tail = { ...advance(copy, longest, head), axes: cutTo(longest.size - head) };
  return [...planCopy({ ...copy, axes: cutTo(head) }), ...planCopy(tail)];
}

/** The address of a range on a device, modulo 16. A mirror that is still to be made will be aligned. */
export function phaseOf({ storage, begin }: ByteRange, device: number): number {
  return (Number(native.residency.mirrorAddress(storage.id, device) & 15n) + begin) % 16;
}

/** A plain copy between two ranges of one size that do not overlap. */
export function planFlatCopy(target: ByteRange, source: ByteRange, device: number): BuiltinLaunch[] {
  const axes = [{ size: target.end - target.begin, source: 1, target: 1 }];
  const phase = { source: phaseOf(source, device), target: phaseOf(target, device) };
  return axes[0].size === 0 ? [] : planCopy({ axes, origin: { source: 0, target: 0 }, phase });
}
