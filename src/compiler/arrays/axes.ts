// Turns a job's shape into the few axes that a kernel goes through: in the order of memory, and joined where they can be.
import { bytesOf } from '../ir/ir.js';
import { type Elements, type Numbering, type Shape, type Source, sourcesIn } from './job.js';

export type Operand = Elements | Numbering;

export interface Axis {
  readonly size: number;
  /** One for each operand. */
  readonly strides: readonly number[];
}

/** Each list has the slowest axis first. */
export interface Axes {
  /** Each place along these has a team of its own. */
  readonly kept: readonly Axis[];
  /** A team walks along these. There is at least one. */
  readonly walked: readonly Axis[];
  /** Whether neighbours in the leader's memory are neighbours along the walk. */
  readonly isAlongWalk: boolean;
  /** With tiles, the last operands are coordinates that a place must keep below these. */
  readonly bounds: readonly number[];
}

export const continues = (outer: Axis, inner: Axis, operand: number): boolean =>
  outer.strides[operand] === inner.strides[operand] * inner.size;

function joined(axes: readonly Axis[]): Axis[] {
  const all: Axis[] = [];
  for (const axis of axes) {
    const outer = all.at(-1);
    if (outer?.strides.every((_, operand) => continues(outer, axis, operand)))
      all[all.length - 1] = { ...axis, size: outer.size * axis.size };
    else all.push(axis);
  }
  return all;
}

export const isOperand = (source: Source): source is Operand =>
  source.kind === 'elements' || source.kind === 'numbering';

/** Of the operands in some sources, the one with the most bytes. */
export function leaderOf(shape: Shape, ...sources: Source[]): Operand {
  const bytesIn = (operand: Operand): number =>
    operand.kind === 'numbering'
      ? 0
      : shape.reduce((bytes, size, axis) => (operand.strides[axis] ? bytes * size : bytes), bytesOf(operand.dtype));
  return [...sourcesIn(sources)]
    .filter(isOperand)
    .reduce((best, operand) => (bytesIn(operand) > bytesIn(best) ? operand : best));
}

/** Without a `leader`, whose strides give the order, the axes keep theirs. */
export function arrange(
  shape: Shape,
  operands: readonly Operand[],
  isWalked: (axis: number) => boolean,
  leader?: Operand,
): Axes {
  const distanceOf = (axis: number): number => Math.abs(leader?.strides[axis] ?? 0) || Number.MAX_VALUE;
  const order = [...shape.keys()].filter((axis) => shape[axis] !== 1).sort((a, b) => distanceOf(b) - distanceOf(a));
  const axesOf = (chosen: readonly number[]): Axis[] =>
    joined(chosen.map((axis) => ({ size: shape[axis], strides: operands.map(({ strides }) => strides[axis] ?? 0) })));
  const walked = axesOf(order.filter(isWalked));
  return {
    kept: axesOf(order.filter((axis) => !isWalked(axis))),
    walked: walked.length > 0 ? walked : [{ size: 1, strides: operands.map(() => 1) }],
    isAlongWalk: order.length === 0 || isWalked(order[order.length - 1]),
    bounds: [],
  };
}

/** From this stride on, neighbours along an axis share no sector of the cache. */
const FAR = 8;

/**
 * If an operand is transposed, the walk goes through tiles of `width` places along the last axis and about `area` in
 * all, so that it uses whole lines of the cache for that operand too. Tiles may reach past the ends.
 */
export function inTiles(axes: Axes, operands: readonly Operand[], width: number, area: number): Axes {
  const inner = axes.walked[axes.walked.length - 1];
  const isNear = ({ strides }: Axis): boolean =>
    operands.some(
      ({ kind }, at) =>
        kind === 'elements' && Math.abs(inner.strides[at]) >= FAR && strides[at] !== 0 && Math.abs(strides[at]) < FAR,
    );
  const across = axes.walked.findLast((axis) => axis !== inner && isNear(axis));
  if (!across) return axes;
  const others = axes.walked.filter((axis) => axis !== across && axis !== inner);
  const height = Math.ceil(across.size / Math.ceil((across.size * width) / area));
  const wanted = width * Math.floor(area / height / width);
  if (inner.size <= 2 * wanted) return { ...axes, walked: [...others, across, inner] };
  const [[rowsOfTiles, rows], [columnsOfTiles, columns]] = [height, wanted].map((part, which) => {
    const { size, strides } = which === 0 ? across : inner;
    const all = [...strides, 1 - which, which];
    return [
      { size: Math.ceil(size / part), strides: all.map((stride) => stride * part) },
      { size: part, strides: all },
    ];
  });
  const outer = others.map(({ size, strides }) => ({ size, strides: [...strides, 0, 0] }));
  return { ...axes, walked: [...outer, rowsOfTiles, columnsOfTiles, rows, columns], bounds: [across.size, inner.size] };
}
