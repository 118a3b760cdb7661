// An operation's inputs and outputs, as the compiler's jobs describe them.

import type { jobs } from '../compiler/compiler.js';
import { FIRST_CUDA } from '../device/devices.js';
import type { Part } from '../native/struct.js';
import type { Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { countOf } from '../types/counting.js';
import type { ScalarType } from '../types/dtypes.js';
import type { Layout } from '../types/layout.js';
import { SCALARS } from '../types/scalars.js';
import { callItself, type Stages } from './debugged.js';
import { indexAmong } from './formula.js';
import { constantsIn, type Input, type Shape } from './operands.js';

/** An array under its lease, or a result that is yet to be made. */
export interface Placed {
  readonly layout: Layout;
  readonly shape: Shape;
  readonly geometry?: Geometry | undefined;
  /** Its index among the claims. A new result has none. */
  readonly claim?: number;
  /** For an `out`: the claims of inputs that it overlaps, each with how many bytes after that claim its own begins. */
  readonly overlaps?: ReadonlyMap<number, number>;
}

export interface PlacedInput {
  readonly input: Input;
  /** One for each of its arrays. */
  readonly arrays: readonly Placed[];
  /** For a formula, its shape and those of the formulas in it. */
  readonly shapes: ReadonlyMap<Input, Shape> | undefined;
  /** The index of its first constant among the command's. */
  readonly firstConstant: number;
}

/** `part` is the span of the geometry. For records the type is meaningless, and `inWords` must follow. */
export const elementsIn = (part: Part, { dtype }: Layout, { offset, begin, strides }: Geometry): jobs.Elements => ({
  ...{ kind: 'elements', part, strides },
  ...{ dtype: dtype as ScalarType, origin: offset - begin },
});

/** A stride for each of so many axes. It is 0 along those that the shape `own` lacks, or that have size 1. */
export const broadcastStrides = (own: Shape, strides: readonly number[], rank: number): number[] =>
  Array.from({ length: rank }, (_, axis) =>
    (own.at(axis - rank) ?? 1) === 1 ? 0 : (strides.at(axis - rank) as number),
  );

/**
 * An input broadcasts to `shape`. One that is no tensor may instead have an element for each place of that shape, in
 * row-major order.
 */
export function valuesOf(
  plan: Plan & Stages,
  { input, arrays, shapes, firstConstant }: PlacedInput,
  shape: Shape,
): jobs.Values {
  const spread = (own: Shape, strides: readonly number[]): readonly number[] => {
    if (!input.isTensor && shape.length > 1)
      return new Geometry(shape).strides.map((stride) => (own[0] === 1 ? 0 : stride));
    return broadcastStrides(own, strides, shape.length);
  };
  const stored = arrays.map(({ claim, layout, shape: own, geometry = new Geometry(own) }) => ({
    ...elementsIn(plan.whole(claim as number), layout, geometry),
    strides: spread(own, geometry.strides),
  }));
  const calls = new Map<Input, jobs.Values>();
  const find = (each: Input): jobs.Values => {
    if (each.kind === 'elements') return stored[input.kind === 'formula' ? indexAmong(input.arrays, each) : 0];
    const dtype = each.layout.dtype as ScalarType;
    if (each.kind === 'constant')
      return { kind: 'given', dtype, index: firstConstant + constantsIn(input).indexOf(each) };
    if (!calls.has(each)) {
      const own = shapes?.get(each) as Shape;
      const index = { kind: 'numbering', origin: 0, strides: spread(own, new Geometry(own).strides) } as const;
      const [{ fn }, inputs] = [each, each.inputs.map(find)];
      const call = { kind: 'call', dtype, fn, inputs: fn.usesIndex ? [...inputs, index] : inputs } as const;
      calls.set(
        each,
        fn.isBeingDebugged && plan.device < FIRST_CUDA ? callItself(plan, shape, each, inputs, index) : call,
      );
    }
    return calls.get(each) as jobs.Values;
  };
  return find(input);
}

const sizeOf = ({ dtype }: jobs.Elements): number => SCALARS.get(dtype)?.size as number;

/** Whether each place reads, of the target's memory, at most the element that it writes. */
export function isInPlace(
  shape: Shape,
  target: jobs.Elements,
  overlaps: ReadonlyMap<number, number>,
  values: jobs.Values,
): boolean {
  const all = new Set<jobs.Source>([values]);
  for (const source of all) if ('inputs' in source) for (const input of source.inputs) all.add(input);
  return [...all].every((source) => {
    if (source.kind !== 'elements' || !overlaps.has(source.part.operand)) return true;
    const isAlike = shape.every((size, axis) => size === 1 || source.strides[axis] === target.strides[axis]);
    const distance = (source.origin - target.origin) * sizeOf(target);
    return isAlike && sizeOf(source) === sizeOf(target) && overlaps.get(source.part.operand) === distance;
  });
}

export interface InWords {
  readonly shape: Shape;
  readonly operands: readonly jobs.Elements[];
  /** In words. */
  readonly stride: number;
}

/**
 * For moving elements of `size` bytes unchanged: the same operands as the widest unsigned integers that they allow. The
 * axes from `rank` on may be joined for that, and the words of a row are a new last axis. An index moves the first
 * operand by multiples of `stride` elements.
 */
export function inWords(
  plan: Plan,
  shape: Shape,
  rank: number,
  size: number,
  operands: readonly jobs.Elements[],
  stride: number,
): InWords {
  let kept = shape.length;
  const follows = (axis: number): boolean =>
    shape[axis] === 1 || operands.every(({ strides }) => strides[axis] === countOf(shape.slice(axis + 1)));
  while (kept > rank && follows(kept - 1)) kept--;
  const runBytes = countOf(shape.slice(kept)) * size;
  const steps = [stride, ...operands.flatMap(({ origin, strides }) => [origin, ...strides.slice(0, kept)])];
  const distances = [runBytes, ...steps.map((step) => step * size), ...operands.map(({ part }) => plan.phaseOf(part))];
  const word = [8, 4, 2].find((bytes) => distances.every((distance) => distance % bytes === 0)) ?? 1;
  const scaled = (count: number): number => (count * size) / word;
  const restated = ({ part, origin, strides }: jobs.Elements): jobs.Elements => ({
    ...{ kind: 'elements', dtype: `uint${8 * word}` as ScalarType, origin: scaled(origin) },
    part: { ...part, end: part.end - ((part.end - part.begin) % word) },
    strides: [...strides.slice(0, kept).map(scaled), 1],
  });
  return {
    shape: [...shape.slice(0, kept), runBytes / word],
    operands: operands.map(restated),
    stride: scaled(stride),
  };
}
